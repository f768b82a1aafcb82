"""Time a preset's training step on the CPU, beside what the original does.

python -m benchmarks.step birds_3stages
"""

from importlib import import_module

import torch

from benchmarks.race import Job, main
from ganstack.config import Config
from ganstack.recipes.dry_run import DryRun
from ganstack.runtime.allocator import keep_large_blocks


def ours(cfg: Config) -> Job:
    """The real trainer, with its updates and moving average, on one batch that is ready."""
    keep_large_blocks()
    dry_run = DryRun(cfg, torch.device("cpu"))
    with dry_run.batches() as batches:
        ready = next(batches)
    return lambda: dry_run.step(ready)


def plain(cfg: Config) -> Job:
    return import_module(f"benchmarks.plain.{cfg.RECIPE}").make_step(cfg)


if __name__ == "__main__":
    main(__doc__.splitlines()[0], ours, plain)
