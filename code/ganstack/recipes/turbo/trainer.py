"""The turbo step. The backbone sees the fakes once, and both players learn from that pass."""

import logging
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ganstack.config import Config
from ganstack.data.loader import Batch, normals
from ganstack.data.pictures import Pictures, View
from ganstack.engine.contest import Contest
from ganstack.engine.context import Context
from ganstack.engine.fine_tuning import read_start
from ganstack.engine.numerics import frozen_type
from ganstack.engine.recipe import Losses, Trainer, network_pass, total, under
from ganstack.engine.sentences import Sentences, needs_captions, settle_condition
from ganstack.engine.updates import adam
from ganstack.engine.weights import load_state
from ganstack.errors import GanstackError
from ganstack.nn.backbone import Backbone
from ganstack.nn.dice import Dice
from ganstack.nn.penalties import sameness, squared_gradient
from ganstack.recipes.turbo.heads import Head, contrastive
from ganstack.recipes.turbo.sampler import (
    TurboSampler,
    make_generator,
    noise_shapes,
    run_generator,
    text_dim,
)

log = logging.getLogger(__name__)

Maps = list[Tensor]

_CALIBRATION_BATCHES = 8


class TurboTrainer(Trainer):
    replayable = True

    def __init__(self, cfg: Config, ctx: Context) -> None:
        super().__init__(cfg, ctx)
        if cfg.TRAIN.BATCH_SIZE % 2:
            raise GanstackError(
                f"TRAIN.BATCH_SIZE is {cfg.TRAIN.BATCH_SIZE}, but turbo draws its pictures in "
                "pairs. Choose an even number."
            )
        self.start = read_start(ctx)
        settle_condition(ctx, self.start)
        own = cfg.BACKBONE
        self.backbone = Backbone(
            own.NETWORK, own.STAGES, cfg.IMSIZE, pretrained=own.PRETRAINED, stride=own.STRIDE
        )
        self.backbone.settle(ctx.device, frozen_type(cfg.TRAIN.PRECISION, ctx.device))

        captioned = cfg.GAN.B_CONDITION and needs_captions(ctx)
        [store] = ctx.pictures(View.zoomed(cfg.IMSIZE, cfg.DATA.ZOOM), needs_captions=captioned)
        cfg.TRAIN.BATCH_SIZE -= cfg.TRAIN.BATCH_SIZE % 2  # It has shrunk to fit a few pictures.
        self.inputs = normals(noise_shapes(cfg))
        self.sentences = None
        if cfg.GAN.B_CONDITION:
            self.sentences = Sentences(ctx, self.start.encoder if self.start else None)
            self.inputs["embedding"] = self.sentences
        pictures = {"real": Pictures(store, flip=cfg.DATA.FLIP)}
        self.fields = self.inputs | pictures

        self.G = ctx.network("G", make_generator(cfg))
        self.heads = [Head(*shape, cfg.GAN.DF_DIM, text_dim(cfg)) for shape in self.backbone.shapes]
        self.D = ctx.network("D", nn.ModuleList(self.heads))
        batches = map(ctx.loader(pictures, "calibrate").batch, range(_CALIBRATION_BATCHES))
        seen = zip(*(self.backbone(batch["real"]) for batch in batches), strict=True)
        for head, maps in zip(self.heads, seen, strict=True):
            head.calibrate(maps)

        method = partial(adam, betas=(0.0, 0.99))
        ctx.optimise("G", self.G.parameters(), cfg.TRAIN.GENERATOR_LR, method)
        ctx.optimise("D", self.D.parameters(), cfg.TRAIN.DISCRIMINATOR_LR, method)
        self.contest = Contest(ctx)
        self.contest.constrain(self.D)
        if self.contest.penalties:
            self._try_second_derivative()
        self.average = ctx.average("G")

        # The fakes draw the first half of a batch's captions twice, for the diversity loss.
        self.half = cfg.TRAIN.BATCH_SIZE // 2
        self.rows = torch.arange(cfg.TRAIN.BATCH_SIZE, device=ctx.device)
        self.drawn_rows = self.rows % self.half

    def step(self, batch: Batch) -> Losses:
        ctx, contest = self.ctx, self.contest
        text = [batch["embedding"]] if self.sentences else []
        fake, of_real, of_fake = self.draw_and_look(batch)
        with ctx.update("D") as update:
            detached = [maps.detach() for maps in of_fake]
            losses, rivals = self.discriminator_losses(of_real, detached, *text)
            update.backward(losses["D_loss"])
            losses |= contest.penalise(update, "D", self.judge, batch["real"], fake, *text)
        with ctx.update("G") as update:
            losses |= self.generator_losses(of_real, of_fake, rivals, *text)
            update.backward(losses["G_loss"])
        return contest.adapt(losses)

    @network_pass
    def draw_and_look(self, batch: Batch) -> tuple[Tensor, Maps, Maps]:
        augment = self.contest.augment
        dice, inputs = Dice(augment.strength), dict(batch)
        of_real = self.look(augment(batch["real"], dice))
        if self.sentences:
            inputs["embedding"] = batch["embedding"][self.drawn_rows]
        fake = run_generator(self.G, inputs)[-1]
        # A caption's photo and its two fakes are augmented alike. Otherwise equal twins would pass
        # for different.
        return fake, of_real, self.look(augment(fake, dice.again(self.drawn_rows)))

    @network_pass
    def discriminator_losses(
        self, of_real: Maps, of_fake: Maps, *text: Tensor
    ) -> tuple[Losses, list[Tensor]]:
        """Also gives each head's logits for the real pictures whose captions the fakes have."""
        game, terms, rivals = self.contest.objective, [], []
        for head, real, fake in zip(self.heads, of_real, of_fake, strict=True):
            keys = head.keys(*text)
            on_real, on_fake = head(real, keys), head(fake, self._drawn(keys))
            rivals.append(on_real.logits.detach()[self.drawn_rows])
            logits = on_real.logits[self.drawn_rows] if game.relativistic else on_real.logits
            own = {
                "real": game.as_real(logits, on_fake.logits),
                "fake": game.as_fake(on_fake.logits, logits),
            }
            if keys is not None:
                own["contrastive"] = contrastive(on_real.content, keys, self.rows)
            terms.append(own)
        sums = _summed(terms)
        loss = sums["real"] + sums["fake"] + self._weighted_contrast(sums)
        watched = self.contest.watch(torch.cat(rivals, 1))
        return {"D_loss": loss, **under("D", sums), **watched}, rivals

    @network_pass
    def generator_losses(
        self, of_real: Maps, of_fake: Maps, rivals: list[Tensor], *text: Tensor
    ) -> Losses:
        terms = []
        for head, fake, rival in zip(self.heads, of_fake, rivals, strict=True):
            keys = head.keys(*text)
            verdict = head(fake, self._drawn(keys))
            own = {"fooling": self.contest.objective.fooling(verdict.logits, rival)}
            if keys is not None:
                own["contrastive"] = contrastive(verdict.content, keys, self.drawn_rows)
            terms.append(own)
        sums = _summed(terms)
        penalties = {}
        if weight := self.cfg.TRAIN.COEFF.DIVERSITY:
            pairs = zip(of_real, of_fake, strict=True)
            each = [sameness(fake[: self.half], fake[self.half :], real) for real, fake in pairs]
            penalties["G_sameness"] = weight * total(each)
        loss = sums["fooling"] + self._weighted_contrast(sums) + sum(penalties.values())
        return {"G_loss": loss, **under("G", sums), **penalties}

    def look(self, images: Tensor) -> Maps:
        seen = self.backbone(images)
        return [head.standardise(maps) for head, maps in zip(self.heads, seen, strict=True)]

    def judge(self, images: Tensor, *text: Tensor) -> list[Tensor]:
        seen = zip(self.heads, self._look_plainly(images), strict=True)
        return [head(maps, head.keys(*text)).logits for head, maps in seen]

    def trained(self) -> TurboSampler:
        generator = self.ctx.settled(self.average, self.inputs, run_generator)
        if self.sentences:
            self.sentences.fold_into(generator.get_submodule("text"))
        assets = {"encoder": self.sentences.encoder_state if self.sentences else None}
        return TurboSampler(self.cfg, assets, generator).eval()

    def load_originals(self) -> int:
        if start := self.start:
            load_state(self.G, start.state, start.path)
            if self.sentences:
                self.sentences.unfold_from(self.G.get_submodule("text"))
            log.info("The generator starts from %s, and the discriminator afresh.", start.path)
        return 0

    def _try_second_derivative(self) -> None:
        size = self.cfg.IMSIZE
        images = torch.zeros(2, 3, size, size, device=self.ctx.device)
        try:
            slopes = squared_gradient(lambda x: self._look_plainly(x)[-1].square(), images)
            slopes.sum().backward()
        except RuntimeError as error:
            if "not implemented" not in str(error):
                raise
            raise GanstackError(
                f"TRAIN.COEFF.{next(iter(self.contest.penalties))} needs second derivatives, which "
                f"PyTorch lacks for {self.cfg.BACKBONE.NETWORK}. Turn it off, or choose another "
                "BACKBONE.NETWORK."
            ) from error

    def _look_plainly(self, images: Tensor) -> Maps:
        with sdpa_kernel(SDPBackend.MATH):  # Fused attention has no second derivative.
            return self.look(images)

    def _drawn(self, keys: Tensor | None) -> Tensor | None:
        return None if keys is None else keys[self.drawn_rows]

    def _weighted_contrast(self, sums: Losses) -> Tensor | float:
        return self.cfg.TRAIN.COEFF.CONTRASTIVE * sums.get("contrastive", 0)


def _summed(terms: list[Losses]) -> Losses:
    return {name: total(own[name] for own in terms) for name in terms[0]}
