"""The StackGAN++ step: a discriminator for each picture of a generator that draws several."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ganstack.recipes.stackgan2.networks import discriminator
from ganstack.recipes.stackgan2.settings import Settings
from ganstack.toolkit import Batch, Losses, Trainer, network_pass, total, under
from ganstack.toolkit.data import Field, Pictures, PictureStore, other_records, other_rows
from ganstack.toolkit.files import Original, load_original
from ganstack.toolkit.losses import AdversarialLoss, ReconstructionLoss
from ganstack.toolkit.nn import init_normal, init_orthogonal
from ganstack.toolkit.sheets import Preview, grid
from ganstack.toolkit.text import mismatches


class Drawn(NamedTuple):
    """One pass of the generator."""

    fakes: list[Tensor]
    codes: list[Tensor]
    """What each of those should match. Empty without a condition."""
    penalties: Losses
    """Terms that are added to the generator's loss."""


class StackTrainer(Trainer[Settings]):
    """A subclass says what draws, and from what."""

    replayable = True

    def set_up(self, store: PictureStore, generator: nn.Module, code_dims: Sequence[int]) -> None:
        """For a subclass's constructor. `code_dims` are the sizes of the codes of `draw`."""
        ctx, cfg, sizes = self.ctx, self.cfg, self.cfg.sizes
        pictures = partial(Pictures, store, sizes, flip=cfg.DATA.FLIP)
        self.fields: dict[str, Field] = {"real": pictures()}
        if code_dims and cfg.TRAIN.WRONG_PAIRS == "captions":
            self.fields["other"] = other_rows(ctx.split)
        elif code_dims:
            self.fields["wrong"] = pictures(partner=other_records(ctx.split))

        self.netG = ctx.network("G", generator)
        self.netsD = [
            ctx.network(f"D{i}", discriminator(size, cfg.GAN.DF_DIM, *code_dims[i : i + 1]))
            for i, size in enumerate(sizes)
        ]
        self.reconstruction = ReconstructionLoss(ctx, sizes[0], cfg.GAN.DF_DIM, cfg.GAN.Z_DIM)
        for network in filter(None, (self.netG, *self.netsD, self.reconstruction.encoder)):
            self.initialise(network)

        drawing = [*self.netG.parameters(), *self.reconstruction.parameters()]
        ctx.optimise("G", drawing, cfg.TRAIN.GENERATOR_LR)
        self.adversarial = AdversarialLoss(ctx)
        for i, network in enumerate(self.netsD):
            ctx.optimise(f"D{i}", network.parameters(), cfg.TRAIN.DISCRIMINATOR_LR)
            self.adversarial.constrain(network)
        self.average = ctx.average("G")

    def initialise(self, network: nn.Module) -> None:
        (init_normal if self.cfg.GAN.INIT == "normal" else init_orthogonal)(network)

    @abstractmethod
    def draw(self, batch: Batch) -> Drawn: ...

    @abstractmethod
    def redraw(self, batch: Batch, z: Tensor) -> Tensor:
        """The last picture of `draw`, from other noise."""

    def step(self, batch: Batch) -> Losses:
        drawn = self.draw(batch)
        losses = self.update_discriminators(batch, drawn) | self.update_generator(batch, drawn)
        return self.adversarial.adapt(losses)

    def update_discriminators(self, batch: Batch, drawn: Drawn) -> Losses:
        losses: Losses = {}
        for i, (D, fake) in enumerate(zip(self.netsD, drawn.fakes, strict=True)):
            code = [each.detach() for each in drawn.codes[i : i + 1]]
            losses_of = self.matching_losses if code else self.realness_losses
            with self.ctx.update(f"D{i}") as update:
                losses |= losses_of(i, batch, fake.detach(), *code)
                update.backward(losses[f"D_loss{i}"])
                losses |= self.adversarial.penalise(
                    update, f"D{i}", D, batch[f"real.{i}"], fake, *code
                )
        return losses | {"D_loss": total(losses[f"D_loss{i}"] for i in range(len(self.netsD)))}

    def update_generator(
        self, batch: Batch, drawn: Drawn, more: Callable[[], Losses] = dict
    ) -> Losses:
        """`more` gives further terms, and runs while every other network is frozen."""
        losses: Losses = {}
        with self.ctx.update("G") as update:
            for i, fake in enumerate(drawn.fakes):
                losses |= self.generator_losses(
                    i, fake, batch[f"real.{i}"], *drawn.codes[i : i + 1]
                )
            redraw = partial(self.redraw, batch)
            sameness = self.adversarial.diversity(
                redraw, batch["z"], drawn.fakes[-1], batch["real"]
            )
            extras = drawn.penalties | sameness | more()
            fooling = (losses[f"G_loss{i}"] for i in range(len(self.netsD)))
            losses |= {**extras, "G_loss": total([*fooling, *extras.values()])}
            update.backward(losses["G_loss"])
        return losses

    @network_pass
    def realness_losses(self, i: int, batch: Batch, fake: Tensor) -> Losses:
        D, adversarial = self.netsD[i], self.adversarial
        seen = D.features_of(*map(adversarial.augment, (batch[f"real.{i}"], fake)))
        on_real, on_fake = map(D.unconditional, seen)
        terms = {
            "real_uncond": adversarial.objective.as_real(on_real, on_fake),
            "fake_uncond": adversarial.objective.as_fake(on_fake, on_real),
        }
        return {
            f"D_loss{i}": total(terms.values()),
            **under(f"D{i}", terms),
            **adversarial.watch(on_real),
        }

    @network_pass
    def matching_losses(self, i: int, batch: Batch, fake: Tensor, mu: Tensor) -> Losses:
        D, weight = self.netsD[i], self.cfg.TRAIN.COEFF.UNCOND_LOSS
        augment, game = self.adversarial.augment, self.adversarial.objective
        if "other" in batch:
            real, fake = D.features_of(augment(batch[f"real.{i}"]), augment(fake))
            wrong, wrong_mu = real, mu[batch["other"]]
        else:
            pictures = batch[f"real.{i}"], batch[f"wrong.{i}"], fake
            real, wrong, fake = D.features_of(*map(augment, pictures))
            wrong_mu = mu
        on_real, on_wrong, on_fake = D.conditional_of((real, mu), (wrong, wrong_mu), (fake, mu))
        on_wrong = mismatches(batch, on_wrong, on_fake, batch.get("other", slice(None)))
        terms = {
            "real_cond": game.as_real(on_real, on_fake),
            "wrong_cond": game.as_fake(on_wrong, on_real),
            "fake_cond": game.as_fake(on_fake, on_real),
        }
        if weight:
            on_real, on_wrong, on_fake = map(D.unconditional, (real, wrong, fake))
            plain = {
                "real_uncond": game.as_real(on_real, on_fake),
                "wrong_uncond": game.as_real(on_wrong, on_fake),  # Mismatched, but real.
                "fake_uncond": game.as_fake(on_fake, on_real),
            }
            loss = total(terms.values()) + weight * total(plain.values())
            terms |= plain
        else:
            loss = terms["real_cond"] + (terms["wrong_cond"] + terms["fake_cond"]) / 2
        return {f"D_loss{i}": loss, **under(f"D{i}", terms), **self.adversarial.watch(on_real)}

    @network_pass
    def generator_losses(self, i: int, fake: Tensor, real: Tensor, *code: Tensor) -> Losses:
        if self.cfg.TRAIN.DETACH_CONDITION:
            code = tuple(each.detach() for each in code)
        first, *others = self.adversarial.fooling(self.netsD[i], fake, real, *code)
        if not code:
            return {f"G_loss{i}": first}
        loss = first + self.cfg.TRAIN.COEFF.UNCOND_LOSS * others[0]
        return {f"G_loss{i}": loss, **under(f"G{i}", {"cond": first, "uncond": others[0]})}

    def reals(self, batch: Batch) -> list[Tensor]:
        return [batch[f"real.{i}"] for i in range(len(self.netsD))]

    def discriminator_files(self) -> dict[str, Original]:
        states = (network.state_dict() for network in self.netsD)
        return {f"netD{i}.pth": Original(state, prefix="module.") for i, state in enumerate(states)}

    def load_discriminators(self) -> None:
        for i, network in enumerate(self.netsD if self.cfg.TRAIN.NET_D else []):
            load_original(network, Path(f"{self.cfg.TRAIN.NET_D}{i}.pth"))

    @torch.no_grad()
    def grids(self, stages: Callable[[Batch], list[Tensor]]) -> list[Preview]:
        """The original's previews, of what `stages` draws for one fixed batch."""
        batch = self.ctx.preview_batch(self.fields, self.cfg.TRAIN.VIS_COUNT)
        name = f"count_{self.ctx.step:09d}_fake_samples"
        fakes = [
            Preview(f"fake_img{i}", f"{name}{i}.png", grid(images))
            for i, images in enumerate(stages(batch))
        ]
        return [Preview("real_img", "real_samples.png", grid(batch["real"])), *fakes]
