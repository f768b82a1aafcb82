"""What a run draws from: nothing, classes or sentences, also those of a model that it continues."""

import logging
from collections import Counter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ganstack.recipes.stylegan2.networks import Generator
from ganstack.recipes.stylegan2.settings import Settings
from ganstack.toolkit import Context, GanstackError
from ganstack.toolkit.data import Column, Field
from ganstack.toolkit.files import Start
from ganstack.toolkit.text import Sentences, is_precomputed, require_text

log = logging.getLogger(__name__)


class Conditions:
    """Resolves GAN.CONDITION and GAN.CLAMP. `prepare` follows once unusable pictures are out."""

    def __init__(self, ctx: Context[Settings], start: Start | None) -> None:
        self._ctx, cfg, split = ctx, ctx.cfg, ctx.split
        self.fields: dict[str, Field] = {}
        self.assets: dict[str, Any] = {}
        self.dim = 0
        self._sentences: Sentences | None = None
        self._start = start
        # A generator that has learned under the clamp needs it wherever it trains or draws.
        inherited = bool(self._start and self._start.config["GAN"].get("CLAMP"))
        clamp = cfg.GAN.CLAMP or inherited or ctx.precision == "float16"

        labels, kind = {record.label for record in split.records}, cfg.GAN.CONDITION
        if start and start.assets.get("nvidia") and not cfg.TUNE.PARTIAL:
            kind = self._follow_snapshot(start, len(labels - {None}))
        elif start and kind == "auto" and not cfg.TUNE.PARTIAL:
            kind = start.config["GAN"]["CONDITION"]
        if kind == "auto":
            kind = "class" if len(labels) > 1 and None not in labels else "none"
            if split.has_captions or is_precomputed(cfg, split):
                kind = "text"
            log.info("GAN.CONDITION is %s, to suit the data.", kind)
        ctx.resolve({"GAN.CONDITION": kind, "GAN.CLAMP": clamp})
        if kind == "class" and None in labels:
            lacking = [record.key for record in split.records if record.label is None]
            raise GanstackError(
                f"{ctx.data.location}: GAN.CONDITION is class, but {len(lacking):,} pictures have "
                f"none, such as {lacking[0]}. Put each class in a folder of its own, or set "
                "GAN.CONDITION=none."
            )
        if kind == "text":
            require_text(ctx)

    def prepare(self) -> None:
        ctx = self._ctx
        if ctx.cfg.GAN.CONDITION == "text":
            inherited = self._start.encoder if self._start else None
            self.fields["embedding"] = self._sentences = Sentences(ctx, inherited)
            self.assets, self.dim = (
                {"encoder": self._sentences.encoder_state},
                ctx.cfg.TEXT.DIMENSION,
            )
        elif ctx.cfg.GAN.CONDITION == "class":
            self._prepare_classes()

    def some(self, count: int, rng: np.random.Generator) -> Tensor | None:
        """The conditions of random training pictures, as the generator that trains takes them."""
        for field in self.fields.values():
            rows = field.read(rng.integers(len(self._ctx.split), size=count), rng)[""]
            return field.finish({"": torch.from_numpy(rows).to(self._ctx.device)})[""]
        return None

    def fold_into(self, generator: Generator) -> None:
        """Make it take embeddings as the encoder gives them."""
        if self._sentences:
            self._sentences.fold_into(generator.get_submodule("mapping.embedding"))

    def unfold_from(self, generator: Generator) -> None:
        """The reverse, for one that has a model's weights."""
        if self._sentences and self._start and self._start.encoder:
            self._sentences.unfold_from(generator.get_submodule("mapping.embedding"))

    def _follow_snapshot(self, start: Start, classes: int) -> str:
        """The condition of NVIDIA's networks, which no config has."""
        theirs, wanted = start.config["GAN"], len(start.assets.get("classes", ()))
        kind, asked = theirs["CONDITION"], self._ctx.cfg.GAN.CONDITION
        if asked not in (kind, "auto"):
            raise GanstackError(
                f"GAN.CONDITION is {asked}, but {start.path} draws from "
                f"{'classes' if wanted else 'noise alone'}. Set GAN.CONDITION={kind}."
            )
        if wanted and classes != wanted:
            raise GanstackError(
                f"{start.path} draws {wanted:,} classes, and {self._ctx.data.location} has "
                f"{classes:,}. Give data with as many, or start from a snapshot without classes."
            )
        return kind

    def _prepare_classes(self) -> None:
        data, records = self._ctx.data, self._ctx.split.records
        labels = [record.label for record in records if record.label is not None]
        counts = Counter(sorted(labels))
        names = [data.class_names.get(label, str(label)) for label in counts]
        if self._ctx.remember("classes", lambda: names) != names:
            raise GanstackError(
                f"{data.location}: the classes have changed since the checkpoint. Resume with the "
                "same classes, or start a new run."
            )
        numbers = np.searchsorted(list(counts), labels)

        def one_hot(indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            return (numbers[indices, None] == np.arange(len(names))).astype(np.float32)

        self.fields["class"] = Column(one_hot)
        self.assets, self.dim = {"classes": names, "counts": list(counts.values())}, len(names)
