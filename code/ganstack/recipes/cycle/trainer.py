"""One forward pass through both autoencoders, then the two discriminators, then all the rest."""

import logging
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, smooth_l1_loss

from ganstack.recipes.cycle.networks import Encoded, LatentD
from ganstack.recipes.cycle.sampler import FILE_KEYS, CycleSampler, read_stored, words_of
from ganstack.recipes.cycle.settings import Settings
from ganstack.recipes.cycle.words import choose_words
from ganstack.recipes.stackgan1.networks import STAGE2_D, Sketcher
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
from ganstack.toolkit.files import Original, load_original
from ganstack.toolkit.losses import (
    AdversarialLoss,
    ReconstructionLoss,
    as_fake,
    as_real,
    consistency,
)
from ganstack.toolkit.nn import init_normal
from ganstack.toolkit.sheets import Preview, grid
from ganstack.toolkit.text import check_coverage, require_captions

log = logging.getLogger(__name__)

_IMAGE_OPTIMISERS: dict[str, Method] = {"sgd": partial(torch.optim.SGD, fused=True), "adam": adam}
_DECAY = 0.75
_SHARPNESS = 10


class CycleTrainer(Trainer[Settings]):
    replayable = True

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        require_captions(ctx, ctx.split.has_captions)
        self.model = model = self._first_model()
        [store] = ctx.pictures(model.view, needs_captions=True)
        cfg = model.cfg = self.cfg  # The batch may have shrunk to fit the pictures.
        code, train = cfg.GAN.CONDITION_DIM, cfg.TRAIN
        self.inputs = {
            "tokens": Column(self._tokens),
            "z": normal(2, cfg.Z_DIM),
            "eps": normal(3, code),
        }
        real = Pictures(store, flip=cfg.DATA.FLIP)
        self.fields = {**self.inputs, "real": real, "other": other_rows(ctx.split)}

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

    def step(self, batch: Batch) -> Losses:
        model, weights = self.model, self.cfg.TRAIN.COEFF
        real, tokens = batch["real"], batch["tokens"]
        text = model.txt_enc(tokens, batch["eps"][:, 0])
        fake, of_real, of_fake, terms = self.draw(batch, text)
        sentence = text.state.detach()

        with self.ctx.update("D") as update:
            losses = self.discriminator_losses(
                batch, fake.detach(), sentence, of_real.state.detach()
            )
            update.backward(losses["D_loss"])
            losses |= self.adversarial.penalise(update, "D", self.heads, real, fake, sentence)

        with self.ctx.update("G") as update:
            terms |= self.fooling(fake, real, text.state, of_real.state)
            terms["autotxt"] = model.txt_gen.error(tokens, text)
            terms["cycltxt"] = model.txt_gen.error(tokens, of_fake)
            if weights.REALTXT:
                terms["realtxt"] = weights.REALTXT * model.txt_gen.error(tokens, of_real)
            redraw = partial(model.img_gen.sketch, code=text.code)
            sameness = self.adversarial.diversity(redraw, batch["z"][:, 0], fake, real)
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
        again = model.img_gen.sketch(batch["z"][:, 1], of_real.code)
        # Cosines alone would be happiest with one code for everything, so they compete.
        groups = same_captions(batch["tokens"])
        legs = (consistency(each.mu, text.mu, groups, _SHARPNESS) for each in (of_real, of_fake))
        terms = {
            "autoimg": weights.AUTOIMG * smooth_l1_loss(again.float(), real),
            "cyclimg": weights.CYCLIMG * total(legs) / 4,
        }
        for loss in self.reconstruction.losses([fake], [real], nats).values():
            terms["reconstruction"] = loss
        return fake, of_real, of_fake, terms

    @network_pass
    def discriminator_losses(
        self, batch: Batch, fake: Tensor, text: Tensor, image: Tensor
    ) -> Losses:
        D, game = self.netD, self.adversarial.objective
        seen, drawn = D.features(*map(self.adversarial.augment, (batch["real"], fake)))
        on_real, on_wrong, on_fake = D.scores(
            [seen, seen, drawn], [text, text[batch["other"]], text]
        )
        real = {head: game.as_real(on_real[head], on_fake[head]) for head in on_real}
        faked = {head: game.as_fake(on_fake[head], on_real[head]) for head in on_fake}
        wrong = game.as_fake(on_wrong["cond"], on_real["cond"])
        terms = {
            "uncond": (real["uncond"] + faked["uncond"]) / 2,
            "cond": real["cond"] + (wrong + faked["cond"]) / 2,
            "latent": as_real(self.latentD(image)) + as_fake(self.latentD(text)),
        }
        return plot("D_loss", "errD", terms) | self.adversarial.watch(on_real["uncond"])

    @network_pass
    def fooling(self, fake: Tensor, real: Tensor, text: Tensor, image: Tensor) -> Losses:
        """The unconditional head counts twice, as in the original."""
        cond, uncond = self.adversarial.fooling(self.heads, fake, real, text.detach())
        latent = as_fake(self.latentD(image)) + as_real(self.latentD(text))
        return {"uncond": uncond, "cond": cond + uncond, "latent": latent}

    def heads(self, images: Tensor, sentence: Tensor) -> list[Tensor]:
        return [*self.netD(images, sentence).values()]

    def snapshot_due(self, steps: int) -> bool:
        return self.ctx.epoch_ended(self.cfg.TRAIN.SNAPSHOT_INTERVAL)

    def trained(self) -> CycleSampler:
        model = deepcopy(self.model)

        def run(generator: Sketcher, batch: Batch) -> None:
            generator.sketch(
                batch["z"][:, 0], model.txt_enc(batch["tokens"], batch["eps"][:, 0]).code
            )

        model.img_gen = self.ctx.calibrated(self.average, self.inputs, run)
        return model.eval()

    def originals(self, trained: CycleSampler) -> dict[str, Original]:
        epoch, networks = self.ctx.epochs_begun, self.ctx.networks
        states = {f"{name}_epoch_{epoch}": trained.get_submodule(name) for name in FILE_KEYS}
        states |= {f"{name}_epoch_last": networks[name] for name in ("disc_image", "disc_latent")}
        return {
            f"{name}.pth": Original(each.state_dict(), trained.assets)
            for name, each in states.items()
        }

    @torch.no_grad()
    def previews(self, trained: CycleSampler) -> list[Preview]:
        batch = self.ctx.preview_batch(self.fields, self.cfg.VIS_COUNT)
        code = trained.txt_enc(batch["tokens"], batch["eps"][:, 0]).code
        fake = trained.img_gen.sketch(batch["z"][:, 0], code)
        given = [*map(trained.txt_enc.vocabulary.decode, batch["tokens"].tolist())]
        name = f"fake_samples_epoch_{self.ctx.epochs_begun:03d}.png"
        reals, written = grid(batch["real"]), trained.caption(fake)
        return [
            Preview("real_img", "real_samples.png", reals, given, ("real_im", "real_captions")),
            Preview("fake_img", name, grid(fake), written, ("fake_im", "genr_captions")),
        ]

    def load_originals(self) -> int:
        """The constructor has read the other four, since their files hold the vocabulary."""
        if self.cfg.NET_D:
            load_original(self.netD, path := Path(self.cfg.NET_D))
            latent = path.with_name(path.name.replace("disc_image", "disc_latent"))
            if latent != path and latent.exists():
                load_original(self.latentD, latent)
        return 0

    def _first_model(self) -> CycleSampler:
        ctx = self.ctx
        stored = {} if ctx.resumed else read_stored(self.cfg)
        words, vectors = ctx.memory.get("words") or words_of(stored), None
        if words is None:
            words, vectors = choose_words(ctx)
        elif stored:
            log.info("Text: the earlier weights bring their words, so TEXT.VECTORS is not read.")
            check_coverage(ctx, set(words["words"]).__contains__)
        model = CycleSampler(self.cfg, {"words": ctx.remember("words", lambda: words)})
        for network in (model.img_gen, model.img_enc):
            init_normal(network)
        model.load(stored)
        if words["frozen"]:  # The two share them, whichever of the two or a file has brought them.
            source = model.txt_enc if "txt_enc" in stored else model.txt_gen
            for reader in (model.txt_enc, model.txt_gen):
                reader.embedding.weight.copy_(
                    source.embedding.weight if vectors is None else vectors
                )
        return model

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
