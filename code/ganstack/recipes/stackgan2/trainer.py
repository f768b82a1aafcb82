"""StackGAN++ as published, without text and with it."""

import logging

from torch import Tensor

from ganstack.recipes.stackgan2.losses import colour_consistency
from ganstack.recipes.stackgan2.networks import G_NET
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler, noise_shapes, run_generator
from ganstack.recipes.stackgan2.settings import Settings
from ganstack.recipes.stackgan2.step import Drawn, StackTrainer
from ganstack.toolkit import Batch, Context, Trainer, network_pass
from ganstack.toolkit.data import Field, View, normals
from ganstack.toolkit.files import Original, read_start
from ganstack.toolkit.losses import kl_to_normal
from ganstack.toolkit.sheets import Preview
from ganstack.toolkit.text import Sentences, require_text, resolve_condition

log = logging.getLogger(__name__)


class GANTrainer(StackTrainer):
    """Unconditional. Each discriminator learns to tell real from fake at its own scale."""

    sampler: type[StackGAN2Sampler] = StackGAN2Sampler
    netG: G_NET

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        self.start, conditional = read_start(ctx, originals=True), self.cfg.GAN.B_CONDITION
        if conditional:
            require_text(ctx)
        [self.store] = ctx.pictures(View(self.cfg.sizes[-1]))
        self.inputs = self.generator_fields(ctx)
        code_dims = [self.cfg.GAN.EMBEDDING_DIM] * self.cfg.stages if conditional else []
        self.set_up(self.store, self.sampler.make_generator(self.cfg), code_dims)
        self.fields |= self.inputs

    def generator_fields(self, ctx: Context[Settings]) -> dict[str, Field]:
        return normals(noise_shapes(ctx.cfg))

    @network_pass
    def draw(self, batch: Batch) -> Drawn:
        weights = self.cfg.TRAIN.COEFF
        z, nats = self.reconstruction.describe(batch["real.0"], batch["z"])
        fakes, mu, logvar = run_generator(self.netG, {**batch, "z": z})
        penalties = colour_consistency(fakes, weights.COLOR_LOSS) if weights.COLOR_LOSS else {}
        penalties |= self.reconstruction.losses(fakes, self.reals(batch), nats)
        if mu is None:
            return Drawn(fakes, [], penalties)
        penalties["KL_loss"] = weights.KL * kl_to_normal(mu, logvar)
        return Drawn(fakes, [mu] * len(fakes), penalties)

    def redraw(self, batch: Batch, z: Tensor) -> Tensor:
        return run_generator(self.netG, {**batch, "z": z}, last_only=True)[0][-1]

    def trained(self) -> StackGAN2Sampler:
        generator = self.ctx.calibrated(self.average, self.inputs, run_generator)
        return self.sampler(self.cfg, {}, generator).eval()

    def originals(self, trained: StackGAN2Sampler) -> dict[str, Original]:
        generator = Original(trained.generator.state_dict(), trained.assets, "module.")
        return {f"netG_{self.file_number}.pth": generator, **self.discriminator_files()}

    @property
    def file_number(self) -> int:
        return self.ctx.step

    def previews(self, trained: StackGAN2Sampler) -> list[Preview]:
        return self.grids(lambda batch: trained.stages(self.as_sampler_inputs(batch)))

    def as_sampler_inputs(self, batch: Batch) -> Batch:
        return batch

    def load_originals(self) -> int:
        self.load_discriminators()
        if (start := self.start) is None:
            return 0
        start.load(self.netG)
        self.start = None
        if not self.cfg.TRAIN.NET_D:
            log.info("TRAIN.NET_D is empty, so the discriminators start afresh.")
        return start.step


class condGANTrainer(GANTrainer):
    """Conditioned on text. The discriminators also learn whether a picture matches its code."""

    def generator_fields(self, ctx: Context[Settings]) -> dict[str, Field]:
        self.sentences = Sentences(ctx, self.start.encoder if self.start else None)
        return {**super().generator_fields(ctx), "embedding": self.sentences}

    def trained(self) -> StackGAN2Sampler:
        generator = self.ctx.calibrated(self.average, self.inputs, run_generator)
        self.sentences.fold_into(generator.get_submodule("ca_net.fc"))
        assets = {"encoder": self.sentences.encoder_state}
        return self.sampler(self.cfg, assets, generator).eval()

    def as_sampler_inputs(self, batch: Batch) -> Batch:
        return {**batch, "embedding": self.sentences.raw(batch["embedding"])}

    def load_originals(self) -> int:
        step = super().load_originals()
        if self.cfg.TRAIN.NET_G:
            self.sentences.unfold_from(self.netG.get_submodule("ca_net.fc"))
        return step


def make_trainer(
    ctx: Context[Settings],
    without_text: type[GANTrainer] = GANTrainer,
    with_text: type[condGANTrainer] = condGANTrainer,
) -> Trainer:
    """The data may decide whether there is text. A variant passes its own two classes."""
    resolve_condition(ctx, read_start(ctx, originals=True))
    return (with_text if ctx.cfg.GAN.B_CONDITION else without_text)(ctx)
