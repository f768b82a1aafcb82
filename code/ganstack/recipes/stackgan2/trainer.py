"""The StackGAN++ step, without text and with it."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from ganstack.config import Config
from ganstack.data.loader import Batch, Field, normal
from ganstack.data.pairs import other_records, other_rows
from ganstack.data.pictures import Pictures, PictureStore, View
from ganstack.engine.contest import Contest
from ganstack.engine.context import Context
from ganstack.engine.fine_tuning import read_start
from ganstack.engine.recipe import Losses, Trainer, network_pass, under
from ganstack.engine.sentences import Sentences, needs_captions, settle_condition
from ganstack.engine.weights import Original, load_original, load_state
from ganstack.monitor.events import Preview
from ganstack.nn.initialise import init_normal, init_orthogonal
from ganstack.nn.losses import kl_to_normal
from ganstack.nn.reconstruction import NoiseEncoder
from ganstack.recipes.stackgan2.keys import sizes
from ganstack.recipes.stackgan2.losses import colour_consistency
from ganstack.recipes.stackgan2.networks import discriminator
from ganstack.recipes.stackgan2.sampler import (
    StackGAN2Sampler,
    make_generator,
    noise_shapes,
    run_generator,
)
from ganstack.sheets import grid

log = logging.getLogger(__name__)


class GANTrainer(Trainer):
    """Unconditional. Each discriminator learns to tell real from fake at its own scale."""

    replayable = True

    def __init__(self, cfg: Config, ctx: Context) -> None:
        super().__init__(cfg, ctx)
        self.start = read_start(ctx, originals=True)
        [store] = ctx.pictures(View(sizes(cfg)[-1]), needs_captions=self.needs_captions())
        self.inputs = self.generator_fields()
        self.fields = self.inputs | self.discriminator_fields(store)

        self.netG = ctx.network("G", make_generator(cfg))
        code_dim = cfg.GAN.EMBEDDING_DIM if cfg.GAN.B_CONDITION else None
        self.netsD = [
            ctx.network(f"D{i}", discriminator(size, cfg.GAN.DF_DIM, code_dim))
            for i, size in enumerate(sizes(cfg))
        ]
        self.encoder = None
        if cfg.TRAIN.COEFF.RECONSTRUCTION:
            share = cfg.TRAIN.RECONSTRUCTED_SHARE
            encoder = NoiseEncoder(sizes(cfg)[0], cfg.GAN.DF_DIM, cfg.GAN.Z_DIM, share)
            self.encoder = ctx.network("E", encoder)
        for network in ctx.networks.values():
            (init_normal if cfg.GAN.INIT == "normal" else init_orthogonal)(network)

        drawing = [*self.netG.parameters(), *(self.encoder.parameters() if self.encoder else ())]
        ctx.optimise("G", drawing, cfg.TRAIN.GENERATOR_LR)
        self.contest = Contest(ctx)
        for i, network in enumerate(self.netsD):
            ctx.optimise(f"D{i}", network.parameters(), cfg.TRAIN.DISCRIMINATOR_LR)
            self.contest.constrain(network)
        self.average = ctx.average("G")

    def needs_captions(self) -> bool:
        return False

    def generator_fields(self) -> dict[str, Field]:
        return {name: normal(*shape) for name, shape in noise_shapes(self.cfg).items()}

    def discriminator_fields(self, store: PictureStore) -> dict[str, Field]:
        return {"real": Pictures(store, sizes(self.cfg), flip=self.cfg.DATA.FLIP)}

    def step(self, batch: Batch) -> Losses:
        fakes, mu, logvar, nats = self.draw(batch)
        reals = [batch[f"real.{i}"] for i in range(len(fakes))]
        code = [] if mu is None else [mu.detach()]
        scales = range(len(fakes))
        losses: Losses = {}

        for i, D in enumerate(self.netsD):
            with self.ctx.update(f"D{i}") as update:
                losses |= self.discriminator_losses(i, batch, fakes[i].detach(), *code)
                update.backward(losses[f"D_loss{i}"])
                losses |= self.contest.penalise(update, f"D{i}", D, reals[i], fakes[i], *code)
        losses["D_loss"] = _total([losses[f"D_loss{i}"] for i in scales])

        def redraw(z: Tensor) -> Tensor:
            return run_generator(self.netG, {**batch, "z": z}, last_only=True)[0][-1]

        with self.ctx.update("G") as update:
            for i in scales:
                losses |= self.generator_losses(i, fakes[i], reals[i], mu)
            penalties = self.penalties(fakes, mu, logvar)
            penalties |= self.contest.diversity(redraw, batch["z"], fakes[-1], reals[-1])
            if self.encoder and nats is not None:
                error = self.encoder.loss(fakes, reals, nats)
                penalties["G_reconstruction"] = self.cfg.TRAIN.COEFF.RECONSTRUCTION * error
            losses |= penalties
            losses["G_loss"] = _total(
                [*(losses[f"G_loss{i}"] for i in scales), *penalties.values()]
            )
            update.backward(losses["G_loss"])
        return self.contest.adapt(losses)

    @network_pass
    def draw(self, batch: Batch) -> tuple[list[Tensor], Tensor, Tensor, Tensor | None]:
        z, nats = self.encoder(batch["real.0"], batch["z"]) if self.encoder else (batch["z"], None)
        return *run_generator(self.netG, {**batch, "z": z}), nats

    @network_pass
    def discriminator_losses(self, i: int, batch: Batch, fake: Tensor, *code: Tensor) -> Losses:
        D, contest = self.netsD[i], self.contest
        seen = D.features_of(*map(contest.augment, (batch[f"real.{i}"], fake)))
        on_real, on_fake = map(D.unconditional, seen)
        terms = {
            "real_uncond": contest.objective.as_real(on_real, on_fake),
            "fake_uncond": contest.objective.as_fake(on_fake, on_real),
        }
        total = terms["real_uncond"] + terms["fake_uncond"]
        return {f"D_loss{i}": total, **under(f"D{i}", terms), **contest.watch(on_real)}

    @network_pass
    def generator_losses(self, i: int, fake: Tensor, real: Tensor, mu: Tensor) -> Losses:
        return {f"G_loss{i}": self.contest.fooling(self.netsD[i], fake, real)[0]}

    def penalties(self, fakes: list[Tensor], mu: Tensor, logvar: Tensor) -> Losses:
        weight = self.cfg.TRAIN.COEFF.COLOR_LOSS
        return colour_consistency(fakes, weight) if weight else {}

    def trained(self) -> StackGAN2Sampler:
        generator = self.ctx.settled(self.average, self.inputs, run_generator)
        return StackGAN2Sampler(self.cfg, {}, generator).eval()

    def originals(self, trained: StackGAN2Sampler) -> dict[str, Original]:
        files = {
            f"netD{i}.pth": Original(network.state_dict(), prefix="module.")
            for i, network in enumerate(self.netsD)
        }
        state = trained.generator.state_dict()
        return {f"netG_{self.ctx.step}.pth": Original(state, trained.assets, "module."), **files}

    @torch.no_grad()
    def previews(self, trained: StackGAN2Sampler) -> list[Preview]:
        batch = self.ctx.loader(self.fields, "preview").batch(0)
        batch = {name: tensor[: self.cfg.TRAIN.VIS_COUNT] for name, tensor in batch.items()}
        name = f"count_{self.ctx.step:09d}_fake_samples"
        fakes = [
            Preview(f"fake_img{i}", f"{name}{i}.png", grid(images))
            for i, images in enumerate(trained.stages(self.as_sampler_inputs(batch)))
        ]
        return [Preview("real_img", "real_samples.png", grid(batch["real"])), *fakes]

    def as_sampler_inputs(self, batch: Batch) -> Batch:
        return batch

    def load_originals(self) -> int:
        start, net_d = self.start, self.cfg.TRAIN.NET_D
        for i, network in enumerate(self.netsD if net_d else []):
            load_original(network, Path(f"{net_d}{i}.pth"))
        if start is None:
            return 0
        load_state(self.netG, start.state, start.path)
        self.start = None
        if not net_d:
            log.info("TRAIN.NET_D is empty, so the discriminators start afresh.")
        return start.step


class condGANTrainer(GANTrainer):
    """Conditioned on text. The discriminators also learn whether a picture matches its code."""

    def needs_captions(self) -> bool:
        return needs_captions(self.ctx)

    def generator_fields(self) -> dict[str, Field]:
        self.sentences = Sentences(self.ctx, self.start.encoder if self.start else None)
        return {**super().generator_fields(), "embedding": self.sentences}

    def discriminator_fields(self, store: PictureStore) -> dict[str, Field]:
        fields, cfg = super().discriminator_fields(store), self.cfg
        if cfg.TRAIN.WRONG_PAIRS == "captions":
            return {**fields, "other": other_rows(self.ctx.split)}
        partner = other_records(self.ctx.split)
        return {**fields, "wrong": Pictures(store, sizes(cfg), flip=cfg.DATA.FLIP, partner=partner)}

    @network_pass
    def discriminator_losses(self, i: int, batch: Batch, fake: Tensor, *code: Tensor) -> Losses:
        D, [mu], weight = self.netsD[i], code, self.cfg.TRAIN.COEFF.UNCOND_LOSS
        augment, game = self.contest.augment, self.contest.objective
        if "other" in batch:
            real, fake = D.features_of(augment(batch[f"real.{i}"]), augment(fake))
            wrong, wrong_mu = real, mu[batch["other"]]
        else:
            pictures = batch[f"real.{i}"], batch[f"wrong.{i}"], fake
            real, wrong, fake = D.features_of(*map(augment, pictures))
            wrong_mu = mu
        on_real, on_wrong, on_fake = D.conditional_of((real, mu), (wrong, wrong_mu), (fake, mu))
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
            total = _total([*terms.values()]) + weight * _total([*plain.values()])
            terms |= plain
        else:
            total = terms["real_cond"] + (terms["wrong_cond"] + terms["fake_cond"]) / 2
        return {f"D_loss{i}": total, **under(f"D{i}", terms), **self.contest.watch(on_real)}

    @network_pass
    def generator_losses(self, i: int, fake: Tensor, real: Tensor, mu: Tensor) -> Losses:
        code = mu.detach() if self.cfg.TRAIN.DETACH_CONDITION else mu
        cond, uncond = self.contest.fooling(self.netsD[i], fake, real, code)
        total = cond + self.cfg.TRAIN.COEFF.UNCOND_LOSS * uncond
        return {f"G_loss{i}": total, **under(f"G{i}", {"cond": cond, "uncond": uncond})}

    def penalties(self, fakes: list[Tensor], mu: Tensor, logvar: Tensor) -> Losses:
        kl = self.cfg.TRAIN.COEFF.KL * kl_to_normal(mu, logvar)
        return {**super().penalties(fakes, mu, logvar), "KL_loss": kl}

    def trained(self) -> StackGAN2Sampler:
        generator = self.ctx.settled(self.average, self.inputs, run_generator)
        self.sentences.fold_into(generator.get_submodule("ca_net.fc"))
        assets = {"encoder": self.sentences.encoder_state}
        return StackGAN2Sampler(self.cfg, assets, generator).eval()

    def as_sampler_inputs(self, batch: Batch) -> Batch:
        return {**batch, "embedding": self.sentences.raw(batch["embedding"])}

    def load_originals(self) -> int:
        step = super().load_originals()
        if self.cfg.TRAIN.NET_G:
            self.sentences.unfold_from(self.netG.get_submodule("ca_net.fc"))
        return step


def make_trainer(cfg: Config, ctx: Context) -> Trainer:
    settle_condition(ctx, read_start(ctx, originals=True))
    return (condGANTrainer if cfg.GAN.B_CONDITION else GANTrainer)(cfg, ctx)


def _total(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).sum()
