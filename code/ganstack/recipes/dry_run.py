"""A preset's real trainer without a run, for measuring."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from ganstack.config import Config, Entry, entries_of
from ganstack.config.shared import Embeddings
from ganstack.data.loader import Batch
from ganstack.data.record import Dataset, Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import hold_out
from ganstack.inference.capabilities import OwnData
from ganstack.recipes import configure, recipe_named
from ganstack.runtime.devices import seed_torch
from ganstack.runtime.memory import short_of_memory_for_networks
from ganstack.runtime.numerics import tuned_backends
from ganstack.text import DEFAULT_DIMENSION
from ganstack.text.tokens import words
from ganstack.training.acceleration import accelerate
from ganstack.training.context import Context
from ganstack.training.loop import own_batches
from ganstack.training.recipe import Losses, Recipe, Trainer
from ganstack.training.run import check_before_training
from ganstack.training.snapshots import model_file
from ganstack.training.step import take_step

_MINIATURE = 256
_WORDS_IN_A_CAPTION = 8


def self_contained(entries: Mapping[str, Entry], keep: Collection[str] = ()) -> Config:
    """The config without pretrained weights, and without its files but for the keys to `keep`."""
    cfg = configure(entries)
    keys = [key for key in cfg.declared() if key.name not in keep]
    changes: dict[str, object] = {key.name: "" for key in keys if key.form == "path"}
    changes |= {key.name: key.default for key in keys if key.form == "name or path"}
    changes |= {key.name: False for key in keys if key.name.endswith(".PRETRAINED")}
    sentences = set(Embeddings.declared()) - set(Config.declared()) <= set(keys)
    if sentences and not {"TEXT.DIMENSION", "SPEECH.DIMENSION"} & set(entries):
        changes["TEXT.DIMENSION"] = DEFAULT_DIMENSION
    return configure({**entries, **entries_of(changes | {"SEED": 0}, "the benchmark")})


class DryRun:
    def __init__(self, cfg: Config, device: torch.device, data: Dataset | None = None) -> None:
        """It trains on a small part of `data`, or else on drawn birds if it takes pictures."""
        check_before_training(cfg)
        if not data and issubclass(kind := recipe_named(cfg.RECIPE).trained, OwnData):
            data = kind.read(cfg.DATA_DIR)
        size = len(hold_out(data)[0]) if data else math.inf
        data = _miniature(data, 4 * cfg.TRAIN.BATCH_SIZE) if data else _drawn_birds(cfg)
        with short_of_memory_for_networks(cfg):
            self.trainer = _trainer(recipe_named(cfg.RECIPE), cfg, data, size, device)
            accelerate(self.trainer)
        self.trainer.skip_ahead()
        self.ctx, self.phase = self.trainer.ctx, self.trainer.phases()[0]

    @contextmanager
    def batches(self) -> Iterator[Iterator[list[Batch]]]:
        """Those of each step, from the loader that training uses."""
        with closing(own_batches(self.ctx, self.phase)) as batches:
            yield map(list, zip(*[batches] * self.ctx.cfg.TRAIN.ACCUMULATE, strict=True))

    def step(self, batches: list[Batch]) -> Losses:
        with tuned_backends(self.ctx.precision, deterministic=self.ctx.cfg.TRAIN.DETERMINISTIC):
            return take_step(self.ctx, self.phase, *batches)


def _trainer(
    recipe: Recipe, cfg: Config, data: Dataset, size: float, device: torch.device
) -> Trainer:
    """A prerequisite stays untrained."""
    prerequisite_model = None
    with TemporaryDirectory() as folder:
        if first := recipe.prerequisite(cfg):
            prerequisite_model = Path(folder) / "prerequisite.safetensors"
            trained = _trainer(first.recipe, first.cfg, data, size, device).trained()
            model_file(trained).write(prerequisite_model)
        seed_torch(cfg.SEED, device)
        ctx = Context(cfg, data, device, prerequisite_model=prerequisite_model)
        ctx.full_size = size
        return recipe.trainer(ctx)


def _miniature(data: Dataset, least: int) -> Dataset:
    """Few pictures, but every class and every word, since those shape the networks."""
    train = hold_out(data)[0]
    spread = train.records[:: max(1, len(train) // max(least, _MINIATURE))]
    of_each_class = {record.label: record for record in train.records}.values()
    records = list({record.key: record for record in (*spread, *of_each_class)}.values())

    every, kept = (
        {word for record in each for caption in record.captions for word in words(caption)}
        for each in (train.records, records)
    )
    rest = sorted(every - kept)
    for number, first in enumerate(range(0, len(rest), _WORDS_IN_A_CAPTION)):
        row, caption = number % len(records), " ".join(rest[first : first + _WORDS_IN_A_CAPTION])
        records[row] = replace(records[row], captions=(*records[row].captions, caption))
    # With a validation split, no more is held out.
    splits = {"train": replace(train, records=records), "validation": Split("validation", [])}
    return replace(data, splits=splits)


def _drawn_birds(cfg: Config) -> Dataset:
    """Enough for a few batches. Beside the captions are random embeddings of the preset's size,
    which also pass for counts of words."""
    data = open_dataset(f"builtin:birds:{4 * cfg.TRAIN.BATCH_SIZE}")
    train = data.splits["train"]
    rows, size = 1 + max(r.row for r in train.records), cfg.get("TEXT.DIMENSION", 1)
    table = np.random.default_rng(0).poisson(0.2, (rows, 1, size)).astype(np.float32)
    return replace(
        data, splits={**data.splits, "train": replace(train, embeddings=lambda _: table)}
    )
