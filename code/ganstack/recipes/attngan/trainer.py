"""The AttnGAN step."""

from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor

from ganstack.recipes.attngan.networks import D_NET, G_NET, Drawing
from ganstack.recipes.attngan.sampler import (
    ENCODER_FILE,
    AttnGANSampler,
    make_generator,
    noise_shapes,
)
from ganstack.recipes.attngan.settings import Settings
from ganstack.recipes.damsm import encoders
from ganstack.recipes.damsm.attention_pictures import attention_sheet, captions_of
from ganstack.recipes.damsm.captions import Captions
from ganstack.recipes.damsm.encoders import IMAGE, TEXT, as_original
from ganstack.recipes.damsm.epochs import EpochTrainer
from ganstack.recipes.damsm.losses import matching_losses, summed
from ganstack.recipes.damsm.model import DAMSM, SHEET_SAMPLES, encode_captions, gammas
from ganstack.recipes.damsm.text import Text
from ganstack.toolkit import (
    Batch,
    Context,
    GanstackError,
    Losses,
    network_pass,
    total,
    under,
)
from ganstack.toolkit.data import Field, Pictures, View, classes, normals
from ganstack.toolkit.files import Original, load_original, read_start
from ganstack.toolkit.losses import AdversarialLoss, kl_to_normal
from ganstack.toolkit.nn import build_image_encoder, init_orthogonal
from ganstack.toolkit.sheets import Preview
from ganstack.toolkit.text import check_coverage, require_captions


class condGANTrainer(EpochTrainer[Settings]):
    """The discriminators judge each size by the sentence, and DAMSM the largest by the words."""

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        require_captions(ctx, ctx.split.has_captions)
        self._add_encoders(ctx.prerequisite_model or Path(self.cfg.TRAIN.NET_E))
        if self.cfg.TRAIN.NET_E:
            check_coverage(ctx, self.text_encoder.knows)
        [store] = ctx.pictures(View(self.cfg.sizes[-1]), needs_captions=True)

        cfg = self.cfg
        self.inputs: dict[str, Field] = {
            "tokens": Captions(ctx.split, self.text_encoder.tokenise, cfg.TEXT.WORDS_NUM),
            **normals(noise_shapes(cfg)),
        }
        self.fields = self.inputs | {
            "real": Pictures(store, cfg.sizes, flip=cfg.DATA.FLIP),
            "classes": classes(ctx.split, cfg.TRAIN.CLASS_MASK),
        }

        self.netG = ctx.network("G", make_generator(cfg))
        shape = cfg.GAN.DF_DIM, cfg.TEXT.EMBEDDING_DIM, not cfg.GAN.B_DCGAN
        self.netsD = [ctx.network(f"D{i}", D_NET(size, *shape)) for i, size in enumerate(cfg.sizes)]
        for name in ("G", *(f"D{i}" for i in range(len(self.netsD)))):
            init_orthogonal(ctx.networks[name])
            rate = cfg.TRAIN.GENERATOR_LR if name == "G" else cfg.TRAIN.DISCRIMINATOR_LR
            ctx.optimise(name, ctx.networks[name].parameters(), rate)
        self.average = ctx.average("G")
        self.adversarial = AdversarialLoss(ctx)
        for network in self.netsD:
            self.adversarial.constrain(network)
        self.replayable = self.text_encoder.replayable

    def step(self, batch: Batch) -> Losses:
        text = encode_captions(self.text_encoder, batch)
        fakes, mu, logvar = self.draw_fakes(batch, text)
        reals = [batch[f"real.{i}"] for i in range(len(fakes))]
        scales = range(len(fakes))
        losses: Losses = {}

        for i, D in enumerate(self.netsD):
            with self.ctx.update(f"D{i}") as update:
                pair = reals[i], fakes[i].detach()
                losses |= self.discriminator_losses(i, *pair, text.sentence)
                update.backward(losses[f"errD{i}"])
                losses |= self.adversarial.penalise(update, f"D{i}", D, *pair, text.sentence)
        losses["D_loss"] = total(losses[f"errD{i}"] for i in scales)

        def redraw(z: Tensor) -> Tensor:
            return self.draw(self.netG, batch | {"z": z}, text).images[-1]

        with self.ctx.update("G") as update:
            for i in scales:
                losses |= self.generator_losses(i, fakes[i], reals[i], text.sentence)
            losses["kl_loss"] = kl_to_normal(mu, logvar)
            losses |= (
                sameness := self.adversarial.diversity(redraw, batch["z"], fakes[-1], reals[-1])
            )
            parts = [*(f"g_loss{i}" for i in scales), "kl_loss", *sameness]
            if weight := self.cfg.TRAIN.SMOOTH.LAMBDA:
                losses |= summed(self.matching_losses(fakes[-1], text, batch["classes"]), weight)
                parts += ["w_loss", "s_loss"]
            losses["G_loss"] = total(losses[part] for part in parts)
            update.backward(losses["G_loss"])
        return self.adversarial.adapt(losses)

    def draw(self, generator: G_NET, batch: Batch, text: Text | None = None) -> Drawing:
        text = text or encode_captions(self.text_encoder, batch)
        return generator(batch["z"], text, batch["eps"], self.cfg.GAN.TILED_MASK)

    @network_pass
    def draw_fakes(self, batch: Batch, text: Text) -> tuple[list[Tensor], Tensor, Tensor]:
        drawing = self.draw(self.netG, batch, text)
        return drawing.images, drawing.mu, drawing.logvar

    @network_pass
    def discriminator_losses(self, i: int, real: Tensor, fake: Tensor, sentence: Tensor) -> Losses:
        D, game = self.netsD[i], self.adversarial.objective
        real, fake = D.features_of(*map(self.adversarial.augment, (real, fake)))
        on_real, on_fake = D.COND_DNET(real, sentence), D.COND_DNET(fake, sentence)
        positive = {"real_cond": game.as_real(on_real, on_fake)}
        negative = {
            "fake_cond": game.as_fake(on_fake, on_real),
            "wrong_cond": game.as_fake(D.COND_DNET(real[:-1], sentence[1:]), on_real),
        }
        if D.UNCOND_DNET is not None:
            on_real, on_fake = D.UNCOND_DNET(real), D.UNCOND_DNET(fake)
            positive["real_uncond"] = game.as_real(on_real, on_fake)
            negative["fake_uncond"] = game.as_fake(on_fake, on_real)
        loss = _stack(positive).mean() + _stack(negative).mean()
        terms = under(f"D{i}", positive | negative)
        return {f"errD{i}": loss, **terms, **self.adversarial.watch(on_real)}

    @network_pass
    def generator_losses(self, i: int, fake: Tensor, real: Tensor, sentence: Tensor) -> Losses:
        heads = self.adversarial.fooling(self.netsD[i], fake, real, sentence)
        terms = dict(zip(("cond", "uncond"), heads, strict=False))
        return {f"g_loss{i}": total(terms.values()), **under(f"G{i}", terms)}

    @network_pass
    def matching_losses(self, fake: Tensor, text: Text, classes: Tensor) -> Losses:
        return matching_losses(self.image_encoder(fake), text, classes, gammas(self.cfg))

    def trained(self) -> AttnGANSampler:
        generator = self.ctx.calibrated(self.average, self.inputs, self.draw)
        encoder = deepcopy(self.text_encoder)
        return AttnGANSampler(self.cfg, {TEXT: encoder.spec}, encoder, generator).eval()

    @property
    def epoch_name(self) -> int:
        """The original numbers its last files by the count of epochs, not by the last one."""
        return self.ctx.epoch if self.ctx.epoch == self.cfg.TRAIN.MAX_EPOCH else self.last_epoch

    def originals(self, trained: AttnGANSampler) -> dict[str, Original]:
        generator = Original(trained.generator.state_dict(), {"encoder_file": ENCODER_FILE})
        return {
            ENCODER_FILE: as_original(TEXT, trained.text_encoder),
            f"netG_epoch_{self.epoch_name}.pth": generator,
            **{f"netD{i}.pth": Original(D.state_dict()) for i, D in enumerate(self.netsD)},
        }

    @torch.no_grad()
    def previews(self, trained: AttnGANSampler) -> list[Preview]:
        batch = self.ctx.preview_batch(self.inputs, SHEET_SAMPLES)
        drawing, name = self.draw(trained.generator, batch), f"average_{self.epoch_name}"
        captions = captions_of(self.text_encoder, batch)
        previews = [
            Preview(f"attention{k}", f"G_{name}_{k}.png", attention_sheet(images, maps, captions))
            for k, (images, maps) in enumerate(drawing.attended())
        ]
        if self.cfg.TRAIN.SMOOTH.LAMBDA:
            damsm = DAMSM.of(self.cfg, self.text_encoder, self.image_encoder)
            sheet = damsm.attention_sheet(drawing.images[-1], batch)
            previews.append(Preview("regions", f"D_{name}.png", sheet))
        return previews

    def load_originals(self) -> int:
        if not (start := read_start(self.ctx, originals=True)):
            return 0
        start.load(self.netG)
        for i, network in enumerate(self.netsD if self.cfg.TRAIN.B_NET_D else []):
            if not (file := start.path.with_name(f"netD{i}.pth")).is_file():
                raise GanstackError(
                    f"{file} is missing. Put it there, or start the discriminators afresh with "
                    "--set TRAIN.B_NET_D=false."
                )
            load_original(network, file)
        return self.step_after(start.path)

    def _add_encoders(self, source: Path) -> None:
        """Both stay frozen. With LAMBDA 0 from the start, no image encoder is needed."""
        ctx = self.ctx
        self.text_encoder = ctx.lasting_network(
            TEXT, encoders.build_text_encoder, lambda: encoders.read_text_encoder(ctx.cfg, source)
        )
        ctx.resolve({"TEXT.EMBEDDING_DIM": self.text_encoder.dimension})
        cfg = ctx.cfg
        if cfg.TRAIN.SMOOTH.LAMBDA or IMAGE in ctx.memory:
            self.image_encoder = ctx.lasting_network(
                IMAGE,
                build_image_encoder,
                lambda: encoders.read_image_encoder(cfg, source),
            )
        for encoder in ctx.networks.values():
            encoder.eval().requires_grad_(False)


def _stack(terms: Losses) -> Tensor:
    return torch.stack(list(terms.values()))
