"""Whether memory stays flat over a long run of the real command, snapshots and scores included.

python -m benchmarks.long_run demo --steps 5000
"""

import argparse
import resource
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

import ganstack
from ganstack.config import assignments
from ganstack.runtime.allocator import keep_large_blocks
from ganstack.training import loop
from ganstack.training.context import Context


def in_use(device: torch.device) -> str:
    """Linux only."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    text = f"{resident / 1e6:,.0f} MB resident"
    if device.type == "cuda":
        text += f", {torch.cuda.memory_reserved(device) / 1e6:,.0f} MB reserved on the GPU"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("preset")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    flags = parser.parse_args()
    take_step, lines = loop.take_step, []

    def watched(ctx: Context, *inputs: object) -> object:
        if (ctx.step + 1) % max(1, flags.steps // 10) == 0:
            lines.append(f"step {ctx.step + 1:6}: {in_use(ctx.device)}")
        return take_step(ctx, *inputs)

    keep_large_blocks()
    limits = {"TRAIN.MAX_STEPS": flags.steps, "TRAIN.MAX_MINUTES": 0, "TRAIN.MAX_EPOCH": 10**9}
    settings = limits | assignments(flags.set)
    with (
        TemporaryDirectory() as run,
        patch.object(loop, "take_step", watched),
        redirect_stdout(StringIO()),
    ):
        ganstack.train(flags.preset, output_dir=flags.keep or run, seed=1, overrides=settings)
    print("\n".join(lines))


if __name__ == "__main__":
    main()
