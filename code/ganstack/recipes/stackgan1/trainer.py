"""The StackGAN step, which is the same in both stages, and its Wasserstein form."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, mse_loss
from torch.optim import Optimizer

from ganstack.recipes.stackgan1.losses import balanced, mean, pooled
from ganstack.recipes.stackgan1.networks import STAGE1_D, STAGE2_D, Scores
from ganstack.recipes.stackgan1.sampler import (
    StackGAN1Sampler,
    make_generator,
    noise_shapes,
    run_generator,
)
from ganstack.recipes.stackgan1.settings import Settings
from ganstack.recipes.stackgan1.stored import find_start
from ganstack.toolkit import (
    Average,
    Batch,
    Context,
    GanstackError,
    Losses,
    Rate,
    Trainer,
    adam,
    network_pass,
    total,
    under,
)
from ganstack.toolkit.data import Field, Pictures, View, normals, other_rows
from ganstack.toolkit.files import Original, load_original
from ganstack.toolkit.losses import AdversarialLoss, ReconstructionLoss, kl_to_normal
from ganstack.toolkit.nn import Conditioning, init_normal
from ganstack.toolkit.sheets import Preview, grid
from ganstack.toolkit.text import Sentences, is_precomputed, mismatches, require_text


class GANTrainer(Trainer[Settings]):
    """D learns to tell true pairs from mismatched and fake ones, and G to pass for true."""

    replayable = True

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        self.start = None if ctx.resumed else find_start(self.cfg, ctx.prerequisite_model)
        encoder = self._inherited_encoder()
        view = View(self.cfg.IMSIZE, stretch=True)
        require_text(ctx)
        [store] = ctx.pictures(view)
        self.sentences = Sentences(ctx, encoder)
        cfg = self.cfg
        self.inputs: dict[str, Field] = {"embedding": self.sentences}
        self.inputs |= normals(noise_shapes(cfg))
        self.fields = self.inputs | {"real": Pictures(store, flip=cfg.DATA.FLIP)}
        if cfg.TRAIN.WRONG_PAIRS == "captions":
            self.fields["other"] = other_rows(ctx.split)

        kind = STAGE2_D if cfg.STAGE == 2 or cfg.GAN.UNCOND_HEAD else STAGE1_D
        self.netG = ctx.network("G", make_generator(cfg))
        self.netD = ctx.network("D", kind(cfg.IMSIZE, cfg.GAN.DF_DIM, cfg.GAN.CONDITION_DIM))
        z_dim = cfg.Z_DIM if cfg.STAGE == 1 else 0  # Stage II reads no noise.
        self.reconstruction = ReconstructionLoss(ctx, cfg.IMSIZE, cfg.GAN.DF_DIM, z_dim)
        self._optimise("G", cfg.TRAIN.GENERATOR_LR, self.netG, self.reconstruction.encoder)
        self._optimise("D", cfg.TRAIN.DISCRIMINATOR_LR, self.netD)
        ema = cfg.TRAIN.EMA
        self.average = ctx.average("G") if ema.DECAY or ema.HALF_LIFE else None
        loss = "wasserstein" if cfg.TRAIN.WASSERSTEIN else cfg.TRAIN.LOSS
        self.total = balanced if loss == "wasserstein" else pooled
        self.adversarial = AdversarialLoss(ctx, loss)
        self.adversarial.constrain(self.netD)

    def step(self, batch: Batch) -> Losses:
        [*sketches, fake], mu, logvar, nats = self.draw(batch)
        real, code = batch["real"], mu.detach()

        with self.ctx.update("D") as update:
            losses = self.discriminator_losses(batch, fake.detach(), code)
            update.backward(losses["D_loss"])
            losses |= self.adversarial.penalise(update, "D", self.heads, real, fake, code)
        self.constrain_discriminator()

        def redraw(z: Tensor) -> Tensor:
            return run_generator(self.netG, {**batch, "z": z})[0][-1]

        with self.ctx.update("G") as update:
            terms = self.generator_losses(batch, fake, code)
            adversarial = total(terms.values())
            kl = kl_to_normal(mu, logvar)
            extras = self.adversarial.diversity(redraw, batch["z"], fake, real)
            extras |= self.reconstruction.losses([fake], [real], nats)
            if sketches and (weight := self.cfg.TRAIN.COEFF.RECONSTRUCTION):
                extras["G_reconstruction"] = weight * mse_loss(avg_pool2d(fake, 4), sketches[0])
            loss = sum(extras.values(), adversarial + self.cfg.TRAIN.COEFF.KL * kl)
            update.backward(loss)
        losses |= {**extras, "G_loss": adversarial, "KL_loss": kl, "G/total": loss}
        return self.adversarial.adapt(losses | under("G", terms))

    @network_pass
    def draw(self, batch: Batch) -> tuple[list[Tensor], Tensor, Tensor, Tensor | None]:
        z, nats = self.reconstruction.describe(batch["real"], batch["z"])
        return *run_generator(self.netG, {**batch, "z": z}), nats

    @network_pass
    def discriminator_losses(self, batch: Batch, fakes: Tensor, code: Tensor) -> Losses:
        game = self.adversarial.objective
        on_real, on_wrong, on_fake = self.discriminate(batch, fakes, code)
        real = {head: game.as_real(on_real[head], on_fake[head]) for head in on_real}
        rows = batch.get("other", slice(1, None))
        mismatched = mismatches(batch, on_wrong["cond"], on_fake["cond"], rows)
        wrong = game.as_fake(mismatched, on_real["cond"])
        fake = {head: game.as_fake(on_fake[head], on_real[head]) for head in on_fake}
        return {
            "D_loss": self.total(real, wrong, fake),
            "D_loss_real": mean(*real.values()),
            "D_loss_wrong": wrong,
            "D_loss_fake": mean(*fake.values()),
            **{f"D/real_{head}": term for head, term in real.items()},
            **{f"D/fake_{head}": term for head, term in fake.items()},
            **self.adversarial.watch(on_real["cond"]),
        }

    @network_pass
    def generator_losses(self, batch: Batch, fakes: Tensor, code: Tensor) -> Losses:
        if not self.cfg.TRAIN.JOINT_NORM:
            terms = self.adversarial.fooling(self.heads, fakes, batch["real"], code)
            return dict(zip(("cond", "uncond"), terms, strict=False))
        # Through the shared statistics, the fakes move the real pairs' scores too.
        game, (on_real, _, on_fake) = (
            self.adversarial.objective,
            self.discriminate(batch, fakes, code),
        )
        return {
            head: game.fooling(scores, on_real[head]) + game.as_fake(on_real[head], scores)
            for head, scores in on_fake.items()
        }

    def heads(self, images: Tensor, code: Tensor) -> list[Tensor]:
        return [*self.netD(images, code).values()]

    def discriminate(self, batch: Batch, fakes: Tensor, code: Tensor) -> list[Scores]:
        """The scores of the real, the mismatched and the fake pairs."""
        D, joint = self.netD, self.cfg.TRAIN.JOINT_NORM
        reals, fakes = map(self.adversarial.augment, (batch["real"], fakes))
        if joint:
            seen, drawn = D.encode_img(torch.cat([reals, fakes])).chunk(2)
        else:
            seen, drawn = D.features(reals, fakes)
        if "other" in batch:
            features, codes = [seen, seen, drawn], [code, code[batch["other"]], code]
        else:
            features, codes = [seen, seen[:-1], drawn], [code, code[1:], code]
        return D.joint_scores(features, codes) if joint else D.scores(features, codes)

    def constrain_discriminator(self) -> None:
        """Runs whenever its weights have changed."""

    def optimiser(self, parameters: Sequence[nn.Parameter]) -> Optimizer:
        return adam(parameters)

    def snapshot_due(self, steps: int) -> bool:
        return self.ctx.epoch_ended(self.cfg.TRAIN.SNAPSHOT_INTERVAL)

    def trained(self) -> StackGAN1Sampler:
        average = self.average or Average(self.netG)
        generator = self.ctx.calibrated(average, self.inputs, run_generator)
        for layer in _text_layers(generator):
            self.sentences.fold_into(layer)
        assets = {"encoder": self.sentences.encoder_state}
        return StackGAN1Sampler(self.cfg, assets, generator).eval()

    def originals(self, trained: StackGAN1Sampler) -> dict[str, Original]:
        generator = Original(trained.generator.state_dict(), trained.assets)
        return {
            f"netG_epoch_{self.ctx.epochs_begun}.pth": generator,
            "netD_epoch_last.pth": Original(self.netD.state_dict()),
        }

    @torch.no_grad()
    def previews(self, trained: StackGAN1Sampler) -> list[Preview]:
        batch = self.ctx.preview_batch(self.fields, self.cfg.VIS_COUNT)
        stages = trained.stages(batch | {"embedding": self.sentences.raw(batch["embedding"])})
        fakes = [
            Preview(
                f"{kind}_img", f"{kind}_samples_epoch_{self.ctx.epochs_begun:03d}.png", grid(images)
            )
            for kind, images in zip(("fake", "lr_fake"), reversed(stages), strict=False)
        ]
        return [Preview("real_img", "real_samples.png", grid(batch["real"])), *fakes]

    def load_originals(self) -> int:
        """Only weights are taken over: as in the original, the schedule starts at epoch 0."""
        if start := self.start:
            start.load(part := self.netG.get_submodule("" if self.cfg.NET_G else "STAGE1_G"))
            for layer in _text_layers(part):
                self.sentences.unfold_from(layer)
            self.start = None
        if self.cfg.NET_D:
            load_original(self.netD, Path(self.cfg.NET_D))
        self.constrain_discriminator()
        return 0

    def _optimise(self, name: str, first_rate: float, *networks: nn.Module | None) -> None:
        rate = decaying(self.ctx, first_rate, 0.5)
        together = nn.ModuleList(network for network in networks if network is not None)
        init_normal(together)
        self.ctx.optimise(name, together.parameters(), rate, self.optimiser)

    def _inherited_encoder(self) -> Mapping[str, Any] | None:
        """Weights that are taken over understand only the embeddings that they learned from."""
        if self.start is None:
            return None
        encoder = self.start.encoder
        named = self.cfg.TEXT.ENCODER.lower() not in ("auto", "words")
        if not (encoder or named or is_precomputed(self.cfg, self.ctx.split)):
            raise GanstackError(
                f"{self.start.path} was trained on precomputed embeddings, and understands no "
                f"others. Put the {self.cfg.EMBEDDING_TYPE} pickle in the data's train/ "
                "folder and set TEXT.ENCODER=auto, or train without this file."
            )
        return encoder


class WGANTrainer(GANTrainer):
    """D becomes a critic, which is held Lipschitz by clipping its weights."""

    def optimiser(self, parameters: Sequence[nn.Parameter]) -> Optimizer:
        return torch.optim.RMSprop(parameters, foreach=True)

    @torch.no_grad()
    def constrain_discriminator(self) -> None:
        bound = self.cfg.TRAIN.WEIGHT_CLIP
        for parameter in self.netD.parameters():
            parameter.clamp_(-bound, bound)


def make_trainer(ctx: Context[Settings]) -> Trainer:
    return (WGANTrainer if ctx.cfg.TRAIN.WASSERSTEIN else GANTrainer)(ctx)


def decaying(ctx: Context[Settings], first: float, factor: float) -> Rate:
    return lambda: first * factor ** (ctx.epoch // ctx.cfg.TRAIN.LR_DECAY_EPOCH)


def _text_layers(generator: nn.Module) -> list[nn.Module]:
    """The layers that read the embedding: one in each stage."""
    return [part.fc for part in generator.modules() if isinstance(part, Conditioning)]
