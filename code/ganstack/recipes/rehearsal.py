"""A preset's real trainer on stand-in data, for measuring. It reads and downloads nothing."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from ganstack.config import Config, Entry, entries_of
from ganstack.data.loader import Batch
from ganstack.data.record import Dataset
from ganstack.data.sources import open_dataset
from ganstack.engine.acceleration import accelerate
from ganstack.engine.context import Context
from ganstack.engine.devices import seed_torch
from ganstack.engine.loop import own_batches
from ganstack.engine.numerics import tuned_backends
from ganstack.engine.recipe import Losses, Recipe, Trainer
from ganstack.engine.snapshots import model_file
from ganstack.engine.step import take_step
from ganstack.engine.training import check_before_training
from ganstack.recipes import configure, recipe_named


def self_contained(entries: Mapping[str, Entry]) -> Config:
    """The config without its files and pretrained weights, which do not change a step's time."""
    keys = recipe_named(configure(entries).RECIPE).keys
    changes: dict[str, object] = {key.name: "" for key in keys if key.form == "path"}
    changes |= {key.name: key.default for key in keys if key.form == "name or path"}
    changes |= {key.name: False for key in keys if key.name.endswith(".PRETRAINED")}
    return configure({**entries, **entries_of(changes | {"SEED": 0}, "the benchmark")})


class Rehearsal:
    def __init__(self, cfg: Config, device: torch.device) -> None:
        check_before_training(cfg)
        self.trainer = _trainer(recipe_named(cfg.RECIPE), cfg, _drawn_birds(cfg), device)
        accelerate(self.trainer)
        self.ctx, self.phase = self.trainer.ctx, self.trainer.phases()[0]

    @contextmanager
    def batches(self) -> Iterator[Iterator[list[Batch]]]:
        """Those of each step, from the loader that training uses."""
        with closing(own_batches(self.ctx, self.phase)) as batches:
            yield map(list, zip(*[batches] * self.ctx.cfg.TRAIN.ACCUMULATE, strict=True))

    def step(self, batches: list[Batch]) -> Losses:
        with tuned_backends(self.ctx.precision, deterministic=self.ctx.cfg.TRAIN.DETERMINISTIC):
            return take_step(self.ctx, self.phase, *batches)


def _trainer(recipe: Recipe, cfg: Config, data: Dataset, device: torch.device) -> Trainer:
    """A prerequisite stays untrained."""
    earlier = None
    with TemporaryDirectory() as folder:
        if first := recipe.prerequisite(cfg):
            earlier = Path(folder) / "earlier.safetensors"
            trained = _trainer(first.recipe, first.cfg, data, device).trained()
            model_file(first.recipe, trained).write(earlier)
        seed_torch(cfg.SEED, device)
        return recipe.trainer(cfg, Context(cfg, data, device, earlier=earlier))


def _drawn_birds(cfg: Config) -> Dataset:
    """Enough for a few batches. Beside the captions are random embeddings of the preset's size,
    which also pass for counts of words."""
    data = open_dataset(f"builtin:birds:{4 * cfg.TRAIN.BATCH_SIZE}")
    train = data.splits["train"]
    rows, size = 1 + max(r.row for r in train.records), cfg.get("TEXT", {}).get("DIMENSION", 1)
    table = np.random.default_rng(0).poisson(0.2, (rows, 1, size)).astype(np.float32)
    return replace(
        data, splits={**data.splits, "train": replace(train, embeddings=lambda _: table)}
    )
