"""StackGAN++'s step on the topics of real pictures, which must also explain their words."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from ganstack.recipes.stackgan2.step import Drawn, StackTrainer
from ganstack.recipes.vhe import stored
from ganstack.recipes.vhe.bags import Bags
from ganstack.recipes.vhe.inference import fit_gammas
from ganstack.recipes.vhe.networks import TopicEncoder, TopicGenerator, Weibull
from ganstack.recipes.vhe.sampler import VHESampler, as_inputs, make_generator, run_generator
from ganstack.recipes.vhe.settings import Settings
from ganstack.recipes.vhe.topics import log_likelihood
from ganstack.toolkit import Batch, Context, Losses, Writable, adam, network_pass, total
from ganstack.toolkit.data import Column, View, normal
from ganstack.toolkit.files import load_state, state_under
from ganstack.toolkit.nn import pretrain
from ganstack.toolkit.sheets import Preview
from ganstack.toolkit.text import needs_captions

_ENCODER = "topic_encoder"


class VHETrainer(StackTrainer):
    """With one layer the generator reads the mean of theta, and with three a sample of each."""

    cfg: Settings
    netG: TopicGenerator

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        self.start = None if ctx.resumed else stored.read_start(self.cfg)
        earlier = ctx.memory.get(_ENCODER) or (self.start.notes["encoder"] if self.start else None)
        counts, size = self.cfg.topic_counts, self.cfg.sizes[-1]
        [store] = ctx.pictures(View(size), needs_captions=needs_captions(ctx))
        bags = Bags(ctx, earlier["bags"] if earlier else None)

        cfg = self.cfg
        code_dims = [count for count in reversed(counts) for _ in range(cfg.stages)]
        self.set_up(store, make_generator(cfg, counts), code_dims)

        def new_encoder() -> TopicEncoder:
            image = earlier["image"] if earlier else {"backbone": cfg.IMAGE.ENCODER, "size": size}
            encoder = TopicEncoder({"image": image, "bags": bags.spec, "topics": counts})
            if not earlier:
                pretrain(encoder.backbone, cfg)
            return encoder

        self.encoder = ctx.lasting_network(_ENCODER, TopicEncoder, new_encoder)
        self.one_layer = len(counts) == 1
        method = adam if self.one_layer else partial(adam, betas=(0.9, 0.999))
        rate = cfg.TRAIN.ENCODER_LR or cfg.TRAIN.GENERATOR_LR
        ctx.optimise(_ENCODER, self.encoder.parameters(), rate, method, within="G")
        self.fields |= {"bag": bags, "z": normal(cfg.GAN.Z_DIM)}
        for layer, count in enumerate(counts):
            self.fields[f"uniform{layer}"] = _uniform(count, 0.1 if self.one_layer else 0)

    def step(self, batch: Batch) -> Losses:
        ctx, topics = self.ctx, self.encoder.topics
        thetas, inputs, terms = self.encode(batch)
        drawn = self.draw(batch | inputs)
        losses = self.update_discriminators(batch, drawn)
        losses |= self.update_generator(
            batch | inputs, drawn, lambda: {"En_loss": terms["En_loss"]}
        )
        losses |= {**terms, "G_loss": losses["G_loss"] - terms["En_loss"]}

        evidence = topics.evidence(batch["bag"], thetas, self.encoder.spec["bags"]["longest"])
        per_epoch = len(ctx.split) / ctx.batch_size
        ctx.together(evidence, lambda mean: topics.learn(mean, ctx.batches_per_step, per_epoch))
        return self.adversarial.adapt(losses)

    @network_pass
    def encode(self, batch: Batch) -> tuple[list[Tensor], Batch, Losses]:
        """A sample of each theta, the generator's inputs, and the bound, summed over the batch."""
        posteriors = self.encoder(batch["real"])
        thetas = _sample(posteriors, batch)
        rates, priors = self.encoder.topics.explain(thetas)
        likelihood = log_likelihood(batch["bag"], rates)
        kls = dict(enumerate(map(Weibull.kl_to_gamma, posteriors, priors), 1))
        weighted = (self.cfg[f"TRAIN.COEFF.KL_theta{n}_LOSS"] * kl for n, kl in kls.items())
        terms = {
            "En_loss": total(weighted) - likelihood,
            "En_lowerbound": likelihood - total(kls.values()),
            "En_likelihood": likelihood,
            **{f"En_kl{n}": -kl for n, kl in kls.items()},
        }
        read = self.read(posteriors, batch)
        inputs = as_inputs(read if self.cfg.TRAIN.JOINT else [theta.detach() for theta in read])
        return [theta.detach() for theta in thetas], inputs, terms

    def read(self, posteriors: list[Weibull], batch: Batch) -> list[Tensor]:
        """The thetas that the generator gets, in training and in previews alike."""
        return [posteriors[0].mean()] if self.one_layer else _sample(posteriors, batch)

    @network_pass
    def draw(self, batch: Batch) -> Drawn:
        z, nats = self.reconstruction.describe(batch["real.0"], batch["z"])
        fakes = run_generator(self.netG, batch | {"z": z})
        layers = range(len(self.netG), 0, -1)
        codes = [batch[f"topics{layer}"] for layer in layers for _ in range(self.cfg.stages)]
        return Drawn(fakes, codes, self.reconstruction.losses(fakes, self.reals(batch), nats))

    def redraw(self, batch: Batch, z: Tensor) -> Tensor:
        return run_generator(self.netG, batch | {"z": z})[-1]

    def trained(self) -> VHESampler:
        encoder, seen = deepcopy(self.encoder).eval(), []

        def run(generator: TopicGenerator, batch: Batch) -> None:
            thetas = self.read(encoder(batch["real"]), batch)
            seen.append([theta.cpu().double().numpy() for theta in thetas])
            run_generator(generator, batch | as_inputs(thetas))

        generator = self.ctx.calibrated(self.average, self.fields, run)
        layers = [np.concatenate(layer) for layer in zip(*seen, strict=True)]
        assets = {
            "encoder": encoder.spec,
            "totals": [float(layer.sum(1).mean()) for layer in layers],
            "prior": fit_gammas(layers[-1]).tolist(),
        }
        return VHESampler(self.cfg, assets, encoder, generator).eval()

    def originals(self, trained: VHESampler) -> Mapping[str, Writable]:
        return {**self.discriminator_files(), **stored.originals(self.ctx, trained)}

    def previews(self, trained: VHESampler) -> list[Preview]:
        def redrawn(batch: Batch) -> list[Tensor]:
            return trained.stages(
                batch | as_inputs(self.read(trained.encoder(batch["real"]), batch))
            )

        topics = Preview("topics", "panel_topics.png", trained.topic_sheet(self.cfg.SEED))
        return [*self.grids(redrawn), topics]

    def load_originals(self) -> int:
        self.load_discriminators()
        if self.start:
            train = self.cfg.TRAIN
            source = Path(train.NET_G or train.NET_MLP_IMG or train.NET_MLP_EN)
            for name, network in (("encoder", self.encoder), ("generator", self.netG)):
                if state := state_under(self.start.state, name):
                    load_state(network, state, source)
            self.start = None
        return 0


def _sample(posteriors: list[Weibull], batch: Batch) -> list[Tensor]:
    return [each.sample(batch[f"uniform{layer}"]) for layer, each in enumerate(posteriors)]


def _uniform(count: int, margin: float) -> Column:
    return Column(
        lambda rows, rng: margin + (1 - 2 * margin) * rng.random((len(rows), count), np.float32)
    )
