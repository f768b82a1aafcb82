"""Sets up a turbo run, and leads it through its schedule."""

import logging
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from ganstack.recipes.turbo import growth
from ganstack.recipes.turbo.codes import CodeExamples, description_size
from ganstack.recipes.turbo.generator import Generator
from ganstack.recipes.turbo.heads import Head
from ganstack.recipes.turbo.sampler import (
    TurboSampler,
    make_coder,
    make_generator,
    make_prior,
    noise_shapes,
    style_of,
)
from ganstack.recipes.turbo.settings import Settings
from ganstack.recipes.turbo.step import TurboStep
from ganstack.recipes.turbo.views import Backbones, crop_count
from ganstack.toolkit import (
    Batch,
    Context,
    GanstackError,
    Phase,
    Position,
    adam,
    frozen_type,
    shares_used,
)
from ganstack.toolkit.data import Column, Field, Pictures, PictureStore, follow_data, normals
from ganstack.toolkit.files import read_start
from ganstack.toolkit.losses import AdversarialLoss, squared_gradient
from ganstack.toolkit.nn import merged, resized
from ganstack.toolkit.text import (
    Sentences,
    is_precomputed,
    rare_shades,
    require_text,
    resolve_condition,
    words,
)
from ganstack.toolkit.tuning import fits, restrict

log = logging.getLogger(__name__)

_CALIBRATION_BATCHES = 8
_LAST_RATE = 0.1
_PRIOR_RATE = 2e-3


class TurboTrainer(TurboStep):
    replayable = True

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        if (batch := self.cfg.TRAIN.BATCH_SIZE) % 2:
            raise GanstackError(
                f"TRAIN.BATCH_SIZE is {batch}, but turbo works on halves of a batch. "
                "Choose an even number."
            )
        self.start = read_start(ctx)
        if self.start:
            growth.inherit(ctx, self.start)
        # Only a prior reads text, and it can do without. A generator that reads it cannot.
        captionless = self.cfg.has_codes and not (
            ctx.split.has_captions or is_precomputed(self.cfg, ctx.split)
        )
        resolve_condition(ctx, None if captionless else self.start)
        self.canvas = follow_data(ctx, self.start)
        dtype = frozen_type(self.cfg.TRAIN.PRECISION, ctx.device)
        self.backbones = Backbones(self.cfg, ctx.device, dtype)
        if dtype == torch.bfloat16:  # On a CPU too, all of this recipe gains from it.
            ctx.precision = "bfloat16"

        store = self._pictures()
        self.inputs = normals(noise_shapes(self.cfg))
        self.sentences = None
        if self.cfg.GAN.B_CONDITION:
            self.sentences = Sentences(ctx, self.start.encoder if self.start else None)
            self.inputs["embedding"] = self.sentences
            ctx.remember("shades", self._shades)

        cfg = self.cfg
        pictures: dict[str, Field] = {"real": Pictures(store, flip=cfg.DATA.FLIP)}
        self.fields = self.inputs | pictures

        self.G = ctx.network("G", make_generator(cfg))
        self.G.to(memory_format=torch.channels_last)
        self._add_heads(pictures)
        self.prior = self.coder = None
        if cfg.has_codes:
            self._add_codes(store)
        self.adversarial = AdversarialLoss(ctx)
        # A spectral norm reorders them, and checkpoints hold Adam's moments in this order.
        judging = [*self.D.parameters()]
        self.adversarial.constrain(self.D)
        if self.adversarial.penalties:
            self._try_second_derivative()
        if self.start:
            growth.load(ctx, self.start)
            if self.sentences:
                self.sentences.unfold_from((self.prior or self.G).get_submodule("text"))
        restrict(ctx)
        self.progress = 0.0
        self._optimise("G", self.G.parameters(), cfg.TRAIN.GENERATOR_LR, 0.0)
        judging = [*dict.fromkeys([*judging, *self.D.parameters()])]
        self._optimise("D", judging, cfg.TRAIN.DISCRIMINATOR_LR, 0.0)
        if self.prior:
            self._optimise("prior", self.prior.parameters(), _PRIOR_RATE, 0.9)
        self.average = ctx.average("G")

        batch = cfg.TRAIN.BATCH_SIZE
        rows = torch.arange(batch, device=ctx.device)
        self.drawn_rows = rows if cfg.has_codes else rows % (batch // 2)
        first = growth.refiners_at_work(cfg, self.start) if self.start else 0
        self.refiners = ctx.stage = ctx.remember("refiners", lambda: first)

    def phases(self) -> list[Phase]:
        [phase] = super().phases()
        return [replace(phase, prepare=partial(self._follow_schedule, phase))]

    def skip_ahead(self) -> None:
        self.refiners = len(self.G.refiners)

    def trained(self) -> TurboSampler:
        sampler = TurboSampler(self.cfg, self._assets())
        sampler.prior = self.prior and merged(deepcopy(self.prior))
        sampler.coder = deepcopy(self.coder)
        sampler.generator = merged(self.ctx.calibrated(self.average, self.inputs, self._sketch))
        sampler.generator.settle()
        if self.sentences:
            self.sentences.fold_into((sampler.prior or sampler.generator).get_submodule("text"))
        return sampler.eval()

    def _pictures(self) -> PictureStore:
        ctx, cfg = self.ctx, self.cfg
        if cfg.GAN.B_CONDITION:
            require_text(ctx)
        [store] = ctx.pictures(self.canvas.view(cfg.DATA.ZOOM))
        ctx.resolve({"TRAIN.BATCH_SIZE": ctx.batch_size // 2 * 2})  # It may have shrunk to fit.
        few = (ctx.full_size or len(store)) < cfg.CODES.LEAST_PICTURES
        if few and not (self.start or ctx.resumed):  # It would learn their codes by heart.
            log.info("With so few pictures, the generator learns without picture codes.")
            ctx.resolve({"CODES.LEAST_PICTURES": 0})
        return store

    def _follow_schedule(self, phase: Phase, position: Position) -> None:
        """By the nearest limit. A refiner that has joined stays, also if that limit is raised."""
        ctx, interval = self.ctx, self.cfg.TRAIN.REFINE_AFTER
        self.progress = min(1.0, max(shares_used(ctx, phase).values()))
        levels = range(1, len(self.G.refiners) + 1)
        if (due := sum(self.progress >= interval * level for level in levels)) > self.refiners:
            self.refiners = ctx.stage = ctx.memory["refiners"] = due
            ctx.graphs = ctx.graphs and type(ctx.graphs)()  # The step has other operations now.

    def _optimise(
        self, name: str, weights: Iterable[nn.Parameter], rate: float, momentum: float
    ) -> None:
        def scheduled() -> float:
            left = (1 - self.progress) / decay if (decay := self.cfg.TRAIN.LR_DECAY) else 1
            return rate * min(1, _LAST_RATE + (1 - _LAST_RATE) * left)

        method = partial(adam, betas=(momentum, 0.99))
        self.ctx.optimise(name, weights, scheduled, method)

    def _add_heads(self, pictures: dict[str, Field]) -> None:
        cfg, shapes, side = self.cfg, self.backbones.shapes, self.backbones.side
        given = cfg.code_dim if cfg.has_codes else cfg.text_dim
        loader = self.ctx.loader(pictures, "calibrate")
        real = [self.canvas.spread(loader.batch(n)["real"]) for n in range(_CALIBRATION_BATCHES)]
        self.heads = []
        for view in range(1 + crop_count(cfg.sketch_size, len(self.G.refiners), side)):
            middle = slice(first := ((side << view) - side) // 2, first + side)
            shown = (resized(each, side << view)[..., middle, middle] for each in real)
            maps = [
                self.backbones.look(each, whole=view == 0, behind=grey)
                for each, grey in zip(shown, np.linspace(-1, 1, len(real)).tolist(), strict=True)
            ]
            for shape, batches in zip(shapes, zip(*maps, strict=True), strict=True):
                self.heads.append(Head(*shape, cfg.GAN.DF_DIM, given))
                self.heads[-1].calibrate(batches)
        self.D = self.ctx.network("D", nn.ModuleList(self.heads))
        self.D.to(memory_format=torch.channels_last)

    def _add_codes(self, store: PictureStore) -> None:
        cfg, ctx = self.cfg, self.ctx
        self.prior = ctx.network("prior", make_prior(cfg))
        features = description_size([channels for channels, _ in self.backbones.first.shapes])
        self.coder = make_coder(cfg, features).to(ctx.device)
        known = ctx.memory.get("coder") or (self.start and self.start.part("coder"))
        if known and fits(self.coder, known):  # Under TUNE.PARTIAL it may not.
            self.coder.load_state_dict(known)
        # Half as large again as the heads see it, the backbone tells kinds apart far better.
        table = self.coder.table(store, self.backbones.first, 3 * self.backbones.side // 2)
        ctx.memory["coder"] = dict(self.coder.state_dict())
        content: np.ndarray = table[:, 0, : cfg.CODES.CONTENT].numpy()
        self.fields = {name: self.fields[name] for name in ("z", "real")} | {
            "content": Column(lambda indices, rng: content[indices]),
            "examples": CodeExamples(table, store, self.sentences, flip=cfg.DATA.FLIP),
        }

    def _sketch(self, generator: Generator, batch: Batch) -> object:
        """Without guidance, the styles are like those of training."""
        return generator.sketch(style_of(batch, generator, self.prior, 1))

    def _assets(self) -> dict[str, object]:
        assets: dict[str, object] = {"encoder": self.sentences and self.sentences.encoder_state}
        if self.coder is not None:
            assets["features"] = len(self.coder.content.mean)
        if assets["encoder"]:
            assets["shades"] = self.ctx.memory["shades"]
        return assets

    def _shades(self) -> dict[str, str]:
        captions = (text for record in self.ctx.split.records for text in record.captions)
        counts = Counter(word for text in captions for word in words(text))
        if self.start:  # What it has learnt holds, unless these captions teach it the word.
            known = self.start.assets.get("shades", {})
            return {shade: colour for shade, colour in known.items() if not counts[shade]}
        return rare_shades(counts)

    def _try_second_derivative(self) -> None:
        side = self.backbones.side
        images = torch.zeros(2, self.canvas.channels, side, side, device=self.ctx.device)
        try:
            slopes = squared_gradient(lambda x: self.look_plainly(x)[-1].square(), images)
            slopes.sum().backward()
        except RuntimeError as error:
            if "not implemented" not in str(error):
                raise
            raise GanstackError(
                f"TRAIN.COEFF.{next(iter(self.adversarial.penalties))} needs second derivatives, "
                f"which PyTorch lacks for {self.cfg.BACKBONE.NETWORK}. Turn it off, or choose "
                "another BACKBONE.NETWORK."
            ) from error
