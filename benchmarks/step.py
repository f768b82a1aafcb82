"""Time a preset's training step on the CPU, beside what the original does.

python -m benchmarks.step birds_3stages
"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.race import Job, main
from ganstack.config import Config
from ganstack.data.record import Dataset
from ganstack.data.sources import open_dataset
from ganstack.engine.allocator import keep_large_blocks
from ganstack.engine.context import Context
from ganstack.engine.recipe import Trainer
from ganstack.engine.snapshots import model_file
from ganstack.engine.step import take_step
from ganstack.recipes import recipe_named


def ours(cfg: Config) -> Job:
    """The real trainer, with its updates and moving average, on one batch that is ready."""
    keep_large_blocks()
    trainer = new_trainer(cfg)
    ctx, phase = trainer.ctx, trainer.phases()[0]
    batch = ctx.loader(phase.fields, phase.name).batch(0)
    return lambda: take_step(ctx, phase, batch)


def new_trainer(cfg: Config) -> Trainer:
    """A prerequisite stays untrained: its weights do not change the time."""
    recipe, earlier = recipe_named(cfg.RECIPE), None
    with TemporaryDirectory() as folder:
        if first := recipe.prerequisite(cfg):
            earlier = Path(folder) / "earlier.safetensors"
            model_file(first.recipe, new_trainer(first.cfg).trained()).write(earlier)
        ctx = Context(cfg, drawn_birds(cfg), torch.device("cpu"), earlier=earlier)
        return recipe.trainer(cfg, ctx)


def plain(cfg: Config) -> Job:
    return import_module(f"benchmarks.plain.{cfg.RECIPE}").make_step(cfg)


def drawn_birds(cfg: Config) -> Dataset:
    """Enough for a batch, with random embeddings of the preset's size beside the captions."""
    data = open_dataset(f"builtin:birds:{4 * cfg.TRAIN.BATCH_SIZE}")
    train = data.splits["train"]
    rows, size = 1 + max(r.row for r in train.records), cfg.get("TEXT", {}).get("DIMENSION", 1)
    table = np.random.default_rng(0).standard_normal((rows, 1, size), np.float32)
    return replace(
        data, splits={**data.splits, "train": replace(train, embeddings=lambda _: table)}
    )


if __name__ == "__main__":
    main(__doc__.splitlines()[0], ours, plain)
