"""The StyleGAN2 step: one update for each player, and now and then one for each penalty."""

from copy import deepcopy
from functools import partial
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.recipes.stylegan2 import tuning
from ganstack.recipes.stylegan2.conditions import Conditions
from ganstack.recipes.stylegan2.layers import unscale_normalised
from ganstack.recipes.stylegan2.networks import Discriminator, Generator
from ganstack.recipes.stylegan2.sampler import (
    StyleGAN2Sampler,
    condition_in,
    make_generator,
    measure_mean_style,
)
from ganstack.recipes.stylegan2.schedule import CountsPictures
from ganstack.recipes.stylegan2.settings import Settings
from ganstack.toolkit import Batch, Context, Losses, Update, adam, network_pass, under
from ganstack.toolkit.data import Column, Field, Pictures, follow_data, normal, other_rows, stream
from ganstack.toolkit.files import read_start
from ganstack.toolkit.losses import AdversarialLoss, PathLength, ReconstructionLoss
from ganstack.toolkit.nn import init_normal, merged, resized
from ganstack.toolkit.tuning import restrict

_BETA_2 = 0.99
_DRIFT = 0.001  # Keeps a Wasserstein critic's scores near zero.
_ENCODED_SIZE, _ENCODER_WIDTH = 32, 8


class StyleGAN2Trainer(CountsPictures):
    replayable = True
    inherited: tuple[str, ...] = ()
    """A variant's sections of keys that shape its generator, and so follow TRAIN.NET_G."""

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        if start := read_start(ctx):
            tuning.inherit(ctx, start, self.inherited)
        self.conditions = Conditions(ctx, start)
        self.canvas = follow_data(ctx, start)
        [store] = ctx.pictures(self.canvas.view(self.cfg.DATA.ZOOM))
        self.conditions.prepare()

        cfg, dim = self.cfg, self.conditions.dim
        train, size, weights = cfg.TRAIN, cfg.IMSIZE, cfg.TRAIN.COEFF
        self.G = ctx.network("G", self.new_generator(dim))
        widths, bands = (cfg.GAN.DF_DIM, cfg.GAN.MAX_DIM), self.canvas.channels
        self.D = ctx.network("D", Discriminator(size, *widths, condition_dim=dim, bands=bands))
        self.path_length = ctx.network("path_length", PathLength())
        self.adversarial = AdversarialLoss(ctx)
        self.adversarial.constrain(self.D)
        unscale_normalised(self.D)
        if start:
            tuning.load(ctx, start)
            self.conditions.unfold_from(self.G)
        restrict(ctx, tuning.fine_levels(self.D) if cfg.TUNE.FREEZE_D else ())

        self._encoded = encoded = min(size, _ENCODED_SIZE)
        self.reconstruction = ReconstructionLoss(ctx, encoded, _ENCODER_WIDTH, cfg.GAN.Z_DIM)
        if self.reconstruction.encoder:
            init_normal(self.reconstruction.encoder)
        drawing = [*self.G.parameters(), *self.reconstruction.parameters()]

        self.fields: dict[str, Field] = {
            "real": Pictures(store, flip=cfg.DATA.FLIP),
            "z": normal(2, cfg.GAN.Z_DIM),
            "cut": Column(self._cuts),
            **self.conditions.fields,
        }
        if dim and weights.MISMATCH:
            self.fields["other"] = other_rows(ctx.split)
        self._d_interval = train.PENALTY_INTERVAL if self.adversarial.penalties else 1
        self._g_interval = train.PATH_LENGTH_INTERVAL if weights.PATH_LENGTH else 1
        self._optimise("D", list(self.D.parameters()), train.DISCRIMINATOR_LR, self._d_interval)
        self._optimise("G", drawing, train.GENERATOR_LR, self._g_interval)
        self.average = ctx.average("G")

    def step(self, batch: Batch) -> Losses:
        """Both players learn from one pass of the generator. A lazy penalty is an update apart."""
        ctx, adversarial = self.ctx, self.adversarial
        real, condition = self.canvas.spread(batch["real"]), _listed(condition_in(batch))
        batch = batch | {"real": real}
        fake, extras = self.draw(batch, noise := self._noise(real))

        with ctx.update("D") as update:
            losses = self.discriminator_losses(batch, fake.detach())
            update.backward(losses["D_loss"])
            if self._d_interval == 1:
                losses |= adversarial.penalise(
                    update, "D", self.discriminate, real, fake, *condition
                )
        with ctx.update("G") as update:
            extras |= adversarial.diversity(partial(self._redraw, batch), batch["z"], fake, real)
            extras |= self.more_terms(batch, fake, noise)
            losses["G/fooling"] = self.generator_loss(fake, real, *condition)
            losses |= {**extras, "G_loss": losses["G/fooling"] + sum(extras.values())}
            update.backward(losses["G_loss"])
            if self._g_interval == 1:
                losses |= self.penalise_paths(update, batch)

        if self._d_interval > 1 and ctx.every(self._d_interval):
            with ctx.update("D") as update:
                losses |= adversarial.penalise(
                    update, "D", self.discriminate, real, fake, *condition
                )
        if self._g_interval > 1 and ctx.every(self._g_interval):
            with ctx.update("G") as update:
                losses |= self.penalise_paths(update, batch)
        if "G/path_length" in losses:
            ctx.together(losses["G/path_length"], self.path_length.follow)
        return adversarial.adapt(losses)

    def new_generator(self, condition_dim: int) -> Generator:
        return make_generator(self.cfg, condition_dim)

    def more_terms(self, batch: Batch, fake: Tensor, noise: list[Tensor]) -> Losses:
        """A variant's own terms of the generator's loss, with their weights."""
        return {}

    def styles(self, batch: Batch) -> Tensor:
        """Each picture has two draws of z. The second fills the slots from its cut on."""
        condition = condition_in(batch)
        if condition is not None:
            condition = condition[:, None].expand(-1, 2, -1).flatten(0, 1)
        w = self.G.mapping(batch["z"].flatten(0, 1), condition).unflatten(0, (-1, 2))
        early = torch.arange(self.G.slots, device=w.device) < batch["cut"][:, None]
        return torch.where(early[:, :, None], w[:, :1], w[:, 1:])

    @network_pass
    def draw(self, batch: Batch, noise: list[Tensor]) -> tuple[Tensor, Losses]:
        first, second = batch["z"].unbind(1)
        real, nats = batch["real"], None
        if self.reconstruction.encoder:
            first, nats = self.reconstruction.describe(resized(real[:, :3], self._encoded), first)
        fake = self.shown(self.styles(batch | {"z": torch.stack([first, second], 1)}), noise)
        return fake, self.reconstruction.losses([fake], [real], nats)

    def discriminate(self, images: Tensor, *condition: Tensor) -> list[Tensor]:
        return [self.D(images, *condition)]

    @network_pass
    def discriminator_losses(self, batch: Batch, fake: Tensor) -> Losses:
        D, game, condition = self.D, self.adversarial.objective, condition_in(batch)
        seen = D.features_of(*self.adversarial.augment(torch.cat([batch["real"], fake])).chunk(2))
        on_real, on_fake = D.logits(seen[0], condition), D.logits(seen[1], condition)
        terms = {"real": game.as_real(on_real, on_fake), "fake": game.as_fake(on_fake, on_real)}
        against = terms["fake"]
        if condition is not None and "other" in batch:
            terms["wrong"] = game.as_fake(D.logits(seen[0], condition[batch["other"]]), on_real)
            weight = self.cfg.TRAIN.COEFF.MISMATCH
            against = (against + weight * terms["wrong"]) / (1 + weight)
        total = terms["real"] + against
        if self.cfg.TRAIN.LOSS == "wasserstein":
            terms["drift"] = on_real.square().mean()
            total = total + _DRIFT * terms["drift"]
        return {"D_loss": total, **under("D", terms), **self.adversarial.watch(on_real)}

    @network_pass
    def generator_loss(self, fake: Tensor, real: Tensor, *condition: Tensor) -> Tensor:
        return self.adversarial.fooling(self.discriminate, fake, real, *condition)[0]

    def penalise_paths(self, update: Update, batch: Batch) -> Losses:
        """On half of the batch, as in the paper."""
        if not (weight := self.cfg.TRAIN.COEFF.PATH_LENGTH):
            return {}
        half = {name: tensor[: len(batch["z"]) // 2] for name, tensor in batch.items()}
        styles = self.styles(half).requires_grad_()  # The mapping may be frozen.
        pictures = self.shown(styles, self._noise(styles))
        penalty, length = self.path_length(pictures, styles)
        update.backward(self._g_interval * weight * penalty)
        return {"G/path_penalty": weight * penalty, "G/path_length": length}

    @torch.no_grad()
    def trained(self) -> StyleGAN2Sampler:
        generator = merged(deepcopy(self.average.network))
        measure_mean_style(generator, stream(self.cfg.SEED, "mean style"), self.conditions.some)
        self.conditions.fold_into(generator)
        return StyleGAN2Sampler(self.cfg, self.conditions.assets, generator).eval()

    def _optimise(self, name: str, weights: list[nn.Parameter], rate: float, interval: int) -> None:
        """Adam takes `interval` + 1 steps in place of `interval`, so each counts for less."""
        share = interval / (interval + 1) if interval > 1 else 1
        self.ctx.optimise(name, weights, share * rate, partial(adam, betas=(0.0, _BETA_2**share)))

    def _cuts(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mixes = rng.random(len(indices)) < self.cfg.TRAIN.STYLE_MIXING
        if encoder := self.reconstruction.encoder:  # Redrawing a picture takes all its styles.
            mixes[: ceil(encoder.share * len(indices))] = False
        return np.where(mixes, rng.integers(1, self.G.slots, len(indices)), self.G.slots)

    def _noise(self, like: Tensor) -> list[Tensor]:
        return self.G.noise_maps(torch.randn(len(like), self.G.noise_dim, device=like.device))

    def _redraw(self, batch: Batch, z: Tensor) -> Tensor:
        return self.shown(self.styles(batch | {"z": z}), self._noise(z))

    def shown(self, styles: Tensor, noise: list[Tensor]) -> Tensor:
        return self.canvas.shown(self.G.synthesis(styles, noise)[-1])


def _listed(condition: Tensor | None) -> list[Tensor]:
    return [] if condition is None else [condition]
