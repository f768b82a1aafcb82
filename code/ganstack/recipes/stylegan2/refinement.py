"""Refinement: a trained generator learns to draw a given picture from each given latent."""

from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganstack.recipes.stylegan2.pairs import read_latents
from ganstack.recipes.stylegan2.sampler import StyleGAN2Sampler, measure_mean_style
from ganstack.recipes.stylegan2.schedule import CountsPictures
from ganstack.recipes.stylegan2.settings import Settings
from ganstack.toolkit import Batch, Context, GanstackError, Losses, adam, network_pass
from ganstack.toolkit.data import (
    Arrays,
    Canvas,
    Field,
    Loader,
    PictureStore,
    centre_crops,
    picture_options,
    prepare,
    stream,
)
from ganstack.toolkit.files import Start, read_start
from ganstack.toolkit.nn import merged
from ganstack.toolkit.settings import FRAMING_KEYS, flatten
from ganstack.toolkit.sheets import Preview, sheet, to_picture
from ganstack.toolkit.tuning import restrict

_OF_MODEL = ("IMSIZE", "GAN.", "TEXT.", "EMBEDDING_TYPE", "DATA.SHAPE", "DATA.CHANNELS")
_OF_FRAMING = ("DATA.ZOOM", *FRAMING_KEYS)
_SHOWN, _MOST_VALIDATED = 8, 256


class Pairs(Field):
    """A picture, with the parts of its latent. A random crop or a flip would break the pair."""

    def __init__(self, store: PictureStore, latents: Arrays) -> None:
        self._store, self._latents = store, latents

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        own = {name: rows[indices] for name, rows in self._latents.items()}
        return {"": centre_crops(self._store, indices).numpy(), **own}

    def finish(self, tensors: Batch) -> Batch:
        return tensors | {"": tensors[""] / 127.5 - 1}


class RefineTrainer(CountsPictures):
    replayable = True
    scored = False  # It aims at its pairs, and not at the look of a whole set.

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        self.model = self._model(read_start(ctx))
        self.G, self.canvas = ctx.network("G", self.model.generator), Canvas.of(self.cfg)
        [store] = ctx.pictures(self.canvas.view(self.cfg.DATA.ZOOM))
        self._latents_of = partial(read_latents, Path(self.cfg.REFINE.LATENTS), ctx.data, self.G)
        latents = self._latents_of(ctx.split)
        self.fields = {"pair": Pairs(store, latents)}
        self._held_out = self._held_out_batches()
        restrict(ctx, [] if "z" in latents else ["mapping"])
        method = partial(adam, betas=(0.9, 0.99))
        ctx.optimise("G", self.G.parameters(), self.cfg.TRAIN.GENERATOR_LR, method)
        self.average = ctx.average("G")

    def step(self, batch: Batch) -> Losses:
        with self.ctx.update("G") as update:
            update.backward(loss := self.error(batch))
        return {"G_loss": loss, "Progress/loss_per_px": loss}

    @network_pass
    def error(self, batch: Batch) -> Tensor:
        return self._error(self.model, batch)

    @torch.no_grad()
    def trained(self) -> StyleGAN2Sampler:
        model = deepcopy(self.model)
        model.generator = merged(deepcopy(self.average.network))
        if any(each.requires_grad for each in self.G.mapping.parameters()):
            measure_mean_style(model.generator, stream(self.cfg.SEED, "mean style"))
        return model.eval()

    @torch.no_grad()
    def validate(self, trained: StyleGAN2Sampler) -> dict[str, float]:
        errors = [self._error(trained, batch) for batch in self._held_out]
        return {"error/held_out": float(torch.stack(errors).mean())} if errors else {}

    @torch.no_grad()
    def previews(self, trained: StyleGAN2Sampler) -> list[Preview]:
        batch = self._held_out[0] if self._held_out else self.ctx.preview_batch(self.fields, _SHOWN)
        rows = {"Wanted": batch["pair"], "Drawn": self.canvas.picture(_drawn(trained, batch))}
        page = sheet([(name, [*map(to_picture, row[:_SHOWN])]) for name, row in rows.items()])
        return [Preview("pairs", "panel_pairs.png", page, real=True)]

    def _error(self, model: StyleGAN2Sampler, batch: Batch) -> Tensor:
        drawn = self.canvas.shown(_drawn(model, batch))
        return F.mse_loss(drawn.float(), self.canvas.spread(batch["pair"]))

    def _held_out_batches(self) -> list[Batch]:
        ctx, view = self.ctx, self.canvas.view(self.cfg.DATA.ZOOM)
        if not ctx.validation:
            return []
        split, [store] = prepare(ctx.validation, [view], picture_options(self.cfg))
        fields, size = {"pair": Pairs(store, self._latents_of(split))}, min(len(split), _SHOWN)
        loader = Loader(fields, len(split), size, self.cfg.SEED, ctx.device, "held out")
        return [*map(loader.batch, range(min(len(split), _MOST_VALIDATED) // size))]

    def _model(self, start: Start | None) -> StyleGAN2Sampler:
        """That of TRAIN.NET_G, with its sizes and its framing."""
        ctx = self.ctx
        if start:
            theirs = Settings(flatten(start.config))
            ctx.resolve({k: v for k, v in theirs.items() if k.startswith(_OF_MODEL + _OF_FRAMING)})
            fixed = "fixed_noise" in start.state or not self.cfg.REFINE.RANDOM_NOISE
            ctx.memory["assets"] = {**start.assets, "fixed_noise": fixed}
        elif "assets" not in ctx.memory:
            raise GanstackError(
                "REFINE.LATENTS refines a trained model, in a run of its own. Start a new run with "
                "--set TRAIN.NET_G=MODEL."
            )
        clamp = self.cfg.GAN.CLAMP or ctx.precision == "float16"
        ctx.resolve({"GAN.CLAMP": clamp, "TUNE.MAX_COPIES": 1.0})  # To copy is its aim.
        model = StyleGAN2Sampler(self.cfg, ctx.memory["assets"])
        if start:
            start.load(model.generator)
        if (noise := model.fixed_noise) is not None:
            own = start.state if start else {}
            noise.copy_(
                ctx.remember("noise", lambda: own.get("fixed_noise", torch.randn_like(noise)))
            )
        return model.to(ctx.device)


def _drawn(model: StyleGAN2Sampler, batch: Batch) -> Tensor:
    G = model.generator
    styles = model.styles({name.removeprefix("pair."): each for name, each in batch.items()})
    if (noise := batch.get("pair.noise", model.fixed_noise)) is None:
        noise = torch.randn(len(styles), G.noise_dim, device=styles.device)
    return G.synthesis(styles, G.noise_maps(noise.view(-1, G.noise_dim)))[-1]
