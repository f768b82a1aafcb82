"""What TensorBoard and visdom cost the demo's step. Starts its own visdom server, on loopback.

python -m benchmarks.watching
"""

import argparse
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import torch

from ganstack.config import entries_of, find_config, read_entries
from ganstack.monitor.events import Broadcast, Preview, Progress, Sink
from ganstack.monitor.tensorboard import TensorBoard
from ganstack.monitor.visdom import SECONDS_BETWEEN_SENDS, Visdom, server_address
from ganstack.recipes import configure, recipe_named
from ganstack.runtime.allocator import keep_large_blocks
from ganstack.training.context import Context
from ganstack.training.run import open_data
from ganstack.training.step import take_step


@contextmanager
def visdom_server(folder: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    script = "from visdom.server.run_server import main; main()"
    flags = ["-port", str(port), "-bind_local", "-env_path", folder, "-logging_level", "ERROR"]
    with subprocess.Popen(
        [sys.executable, "-u", "-c", script, *flags], stdout=subprocess.PIPE
    ) as server:
        try:
            next(line for line in server.stdout if b"navigate" in line)
            yield server_address("127.0.0.1", port)
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=25, help="in a turn, which logs losses once")
    flags = parser.parse_args()

    keep_large_blocks()
    cfg = configure(read_entries(find_config("demo")) | entries_of({"SEED": 0}, "the benchmark"))
    ctx = Context(cfg, open_data(cfg), torch.device("cpu"))
    trainer = recipe_named(cfg.RECIPE).trainer(ctx)
    [phase] = trainer.phases()
    batches = ctx.loader(phase.fields, phase.name).batches(0, cfg.WORKERS)
    real, *fakes = trainer.previews(trainer.trained())
    previews = [real, *fakes, Preview("samples", "", fakes[-1].picture, ["a caption"] * 8)]

    def turn(sink: Sink, with_previews: bool) -> float:
        """The events come first, so that the threads which handle them run inside the timing."""
        started = time.perf_counter()
        if with_previews:
            sink.previews(ctx.step, previews)
        for step in range(flags.steps):
            losses = take_step(ctx, phase, next(batches))
            sink.progress(Progress(phase.name, ctx.step, 0, 0, 0))
            if step == 0:
                sink.scalars(ctx.step, {tag: float(value) for tag, value in losses.items()})
        return (time.perf_counter() - started) / flags.steps

    seconds: dict[str, list[float]] = {"neither": [], "both": []}
    turn(Sink(), False)
    with TemporaryDirectory() as folder, visdom_server(folder) as address:
        for number in range(flags.rounds):
            for side in sorted(seconds, reverse=number % 2 == 1):
                sinks = (
                    [TensorBoard(Path(folder)), Visdom(address, "benchmark", {})]
                    if side == "both"
                    else []
                )
                with closing(Broadcast(sinks)) as sink:
                    seconds[side].append(turn(sink, with_previews=number % 5 == 0))

        # That comparison is only as steady as the machine. So also do, in the foreground, all
        # that the sinks and the server do between two of the demo's snapshots, and time it.
        step_seconds, between = median(seconds["neither"]), cfg.TRAIN.SNAPSHOT_INTERVAL
        values = {tag: float(v) for tag, v in take_step(ctx, phase, next(batches)).items()}
        board, visdom = TensorBoard(Path(folder)), Visdom(address, "foreground", {})
        visdom.close()
        started, both = time.perf_counter(), Broadcast([board, visdom])
        for step in range(between):
            if step % cfg.TRAIN.LOG_INTERVAL == 0:
                both.scalars(step, values)
            if step % max(1, int(SECONDS_BETWEEN_SENDS / step_seconds)) == 0:
                visdom.send_changes()
        both.previews(between, previews)
        visdom.send_changes()
        board.close()
        work = time.perf_counter() - started

    print(f"all their work: {work:.2f} s, or {work / (between * step_seconds):.2%} of the steps'")
    for side, values in seconds.items():
        print(f"{side:8} {median(values) * 1000:.1f} ms a step")
    costs = [both / neither - 1 for neither, both in zip(*seconds.values(), strict=True)]
    low, _, high = quantiles(costs)
    total = sum(seconds["both"]) / sum(seconds["neither"]) - 1
    print(
        f"slower by {total:+.1%} in all; by round {median(costs):+.1%} "
        f"(quartiles {low:+.1%}, {high:+.1%})"
    )


if __name__ == "__main__":
    main()
