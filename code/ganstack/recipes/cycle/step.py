"""One forward pass through both autoencoders, then the two discriminators, then all the rest."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, smooth_l1_loss

from ganstack.recipes.cycle.networks import Encoded, LatentD
from ganstack.recipes.cycle.redrawing import Redrawing
from ganstack.recipes.cycle.sampler import FILE_KEYS, CycleSampler
from ganstack.recipes.cycle.settings import Settings
from ganstack.recipes.stackgan1.networks import STAGE2_D
from ganstack.recipes.stackgan1.trainer import decaying
from ganstack.toolkit import (
    Batch,
    Context,
    Losses,
    Method,
    Trainer,
    adam,
    network_pass,
    total,
    under,
)
from ganstack.toolkit.data import Column, Pictures, normal, other_rows
from ganstack.toolkit.losses import (
    AdversarialLoss,
    ReconstructionLoss,
    as_fake,
    as_real,
    consistency,
)
from ganstack.toolkit.nn import init_normal

_IMAGE_OPTIMISERS: dict[str, Method] = {"sgd": partial(torch.optim.SGD, fused=True), "adam": adam}
_DECAY = 0.75
_SHARPNESS = 10


class AutoencodersTrainer(Trainer[Settings]):
    replayable = True

    def __init__(self, ctx: Context[Settings], model: CycleSampler) -> None:
        super().__init__(ctx)
        self.model = model
        [store] = ctx.pictures(model.view, needs_captions=True)
        cfg = model.cfg = self.cfg  # The batch may have shrunk to fit the pictures.
        code, train = cfg.GAN.CONDITION_DIM, cfg.TRAIN
        self.inputs = {
            "tokens": Column(self._tokens),
            "z": normal(2, cfg.Z_DIM),
            "eps": normal(3, code),
        }
        self.real = Pictures(store, flip=cfg.DATA.FLIP)
        self.fields = {**self.inputs, "real": self.real, "other": other_rows(ctx.split)}

        for name in FILE_KEYS:
            ctx.network(name, model.get_submodule(name))
        self.netD = ctx.network("disc_image", STAGE2_D(cfg.IMSIZE, cfg.GAN.DF_DIM, code))
        self.latentD = ctx.network("disc_latent", LatentD(code, cfg.GAN.LATENT_DF_DIM))
        self.reconstruction = ReconstructionLoss(ctx, cfg.IMSIZE, cfg.GAN.DF_DIM, cfg.Z_DIM)
        for network in filter(None, (self.netD, self.latentD, self.reconstruction.encoder)):
            init_normal(network)

        ctx.optimise("D", self.netD.parameters(), decaying(ctx, train.DISCRIMINATOR_LR, _DECAY))
        ctx.optimise("latent", self.latentD.parameters(), train.DISCRIMINATOR_LR, within="D")
        drawing = [*model.img_gen.parameters(), *self.reconstruction.parameters()]
        ctx.optimise("G", drawing, decaying(ctx, train.GENERATOR_LR, _DECAY))
        text = [*model.txt_enc.parameters(), *model.txt_gen.parameters()]
        ctx.optimise("text", text, train.TEXT_LR, partial(adam, betas=(0.9, 0.999)), within="G")
        method = _IMAGE_OPTIMISERS[train.IMAGE_OPTIMISER]
        ctx.optimise(
            "image", model.img_enc.parameters(), train.DISCRIMINATOR_LR, method, within="G"
        )
        self.average = ctx.average("img_gen")
        self.adversarial = AdversarialLoss(ctx)
        self.adversarial.constrain(self.netD)
        self.redrawing = Redrawing(ctx, model, store) if train.REDRAW else None
        if self.redrawing:
            self.fields |= self.redrawing.fields

    def step(self, batch: Batch) -> Losses:
        model, weights = self.model, self.cfg.TRAIN.COEFF
        real, tokens = batch["real"], batch["tokens"]
        text = model.txt_enc(tokens, batch["eps"][:, 0])
        fake, of_real, of_fake, terms = self.draw(batch, text)
        sentence, redrawn = text.state.detach(), []
        if self.redrawing:
            picture, distance = self.redraw(batch, of_real.memory.detach())
            terms["cosine"], redrawn = weights.COSINE * distance, [picture]

        with self.ctx.update("D") as update:
            judged = fake, sentence, of_real.state, *redrawn
            losses = self.discriminator_losses(batch, *(each.detach() for each in judged))
            update.backward(losses["D_loss"])
            losses |= self.adversarial.penalise(update, "D", self.heads, real, fake, sentence)

        with self.ctx.update("G") as update:
            terms |= self.fooling(fake, real, text.state, of_real.state, *redrawn)
            terms["autotxt"] = model.txt_gen.error(tokens, text)
            terms["cycltxt"] = model.txt_gen.error(tokens, of_fake)
            if weights.REALTXT:
                terms["realtxt"] = weights.REALTXT * model.txt_gen.error(tokens, of_real)
            sketch = partial(model.img_gen.sketch, code=text.code)
            sameness = self.adversarial.diversity(sketch, batch["z"][:, 0], fake, real)
            kls = {"img": of_real.kl(), "txt": text.kl(), "fakeimg": of_fake.kl()}
            losses |= plot("G_loss", "errG", terms | sameness) | plot("KL_loss", "kl", kls)
            update.backward(losses["G_loss"] + weights.KL * losses["KL_loss"])

        losses["r_precision"] = r_precision(of_fake.mu.detach(), text.mu.detach(), tokens)
        return self.adversarial.adapt(losses)

    @network_pass
    def draw(self, batch: Batch, text: Encoded) -> tuple[Tensor, Encoded, Encoded, Losses]:
        """A picture for each caption, what the image encoder makes of both, and their losses."""
        model, weights, real = self.model, self.cfg.TRAIN.COEFF, batch["real"]
        z, nats = self.reconstruction.describe(real, batch["z"][:, 0])
        fake = model.img_gen.sketch(z, text.code)
        of_real, of_fake = (
            model.img_enc(x, batch["eps"][:, n]) for n, x in enumerate((real, fake), 1)
        )
        terms = {}
        if weights.AUTOIMG:
            again = model.img_gen.sketch(batch["z"][:, 1], of_real.code)
            terms["autoimg"] = weights.AUTOIMG * smooth_l1_loss(again.float(), real)
        # Cosines alone would be happiest with one code for everything, so they compete.
        groups = same_captions(batch["tokens"])
        legs = (consistency(each.mu, text.mu, groups, _SHARPNESS) for each in (of_real, of_fake))
        terms["cyclimg"] = weights.CYCLIMG * total(legs) / 4
        if weights.SUPERVISED:
            terms["supervised"] = weights.SUPERVISED * smooth_l1_loss(fake.float(), real)
        for loss in self.reconstruction.losses([fake], [real], nats).values():
            terms["reconstruction"] = loss
        return fake, of_real, of_fake, terms

    @network_pass
    def redraw(self, batch: Batch, features: Tensor) -> tuple[Tensor, Tensor]:
        assert self.redrawing
        return self.redrawing(batch, features)

    @network_pass
    def discriminator_losses(
        self, batch: Batch, fake: Tensor, text: Tensor, image: Tensor, *redrawn: Tensor
    ) -> Losses:
        """A redrawing is judged beside the true caption: a written one would give it away."""
        D, game = self.netD, self.adversarial.objective
        seen, *drawn = D.features(*map(self.adversarial.augment, (batch["real"], fake, *redrawn)))
        on_real, on_wrong, on_fake, *on_redrawn = D.scores(
            [seen, seen, *drawn], [text, text[batch["other"]], *[text] * len(drawn)]
        )
        real = {head: game.as_real(on_real[head], on_fake[head]) for head in on_real}
        faked = {head: game.as_fake(on_fake[head], on_real[head]) for head in on_fake}
        wrong = game.as_fake(on_wrong["cond"], on_real["cond"])
        terms = {
            "uncond": (real["uncond"] + faked["uncond"]) / 2,
            "cond": real["cond"] + (wrong + faked["cond"]) / 2,
            "latent": as_real(self.latentD(image)) + as_fake(self.latentD(text)),
        }
        for scores in on_redrawn:
            terms["redrawn"] = game.as_fake(scores["cond"], on_real["cond"])
        return plot("D_loss", "errD", terms) | self.adversarial.watch(on_real["uncond"])

    @network_pass
    def fooling(
        self, fake: Tensor, real: Tensor, text: Tensor, image: Tensor, *redrawn: Tensor
    ) -> Losses:
        """The unconditional head counts twice, as in the original."""
        cond, uncond = self.adversarial.fooling(self.heads, fake, real, text.detach())
        latent = as_fake(self.latentD(image)) + as_real(self.latentD(text))
        terms = {"uncond": uncond, "cond": cond + uncond, "latent": latent}
        for picture in redrawn:
            terms["redrawn"], _ = self.adversarial.fooling(self.heads, picture, real, text.detach())
        return terms

    def heads(self, images: Tensor, sentence: Tensor) -> list[Tensor]:
        return [*self.netD(images, sentence).values()]

    def _tokens(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        each = (self.ctx.split.records[index].captions for index in indices)
        return self.model.txt_enc.vocabulary.encode([own[rng.integers(len(own))] for own in each])


def plot(tag: str, first_series: str, terms: Losses) -> Losses:
    """The sum of `terms` as `tag`, and the series of the original's plot of that name."""
    loss = total(terms.values())
    return {tag: loss, **under(tag, {first_series: loss, **terms})}


def same_captions(tokens: Tensor) -> Tensor:
    """A number for each row, which it shares with the rows that have its very words."""
    return (tokens[:, None] == tokens).all(2).float().argmax(1)


def r_precision(pictures: Tensor, texts: Tensor, tokens: Tensor) -> Tensor:
    """The share of pictures whose nearest code in the batch is that of their own caption."""
    nearest = (normalize(pictures) @ normalize(texts).T).argmax(1)
    return (tokens[nearest] == tokens).all(1).float().mean()
