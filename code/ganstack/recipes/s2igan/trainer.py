"""StackGAN++'s step, with a relation classifier and three more terms for the generator."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ganstack.recipes.s2igan import matching
from ganstack.recipes.s2igan.matching import MATCHER, read_matcher, require_classes
from ganstack.recipes.s2igan.networks import (
    IDENTICAL,
    OTHER_CLASS,
    SAME_CLASS,
    Matcher,
    RelationClassifier,
)
from ganstack.recipes.s2igan.sampler import S2IGANSampler
from ganstack.recipes.s2igan.settings import Settings
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler
from ganstack.recipes.stackgan2.trainer import condGANTrainer
from ganstack.toolkit import Batch, Context, Losses, network_pass, total, under
from ganstack.toolkit.data import Pictures, classes, other_rows, sibling_records
from ganstack.toolkit.files import Original, load_original
from ganstack.toolkit.losses import consistency


class S2IGANTrainer(condGANTrainer):
    """The classifier is no adversary: it, too, learns that a fake has its picture's class."""

    cfg: Settings
    ctx: Context[Settings]
    sampler = S2IGANSampler

    def __init__(self, ctx: Context[Settings]) -> None:
        require_classes(ctx)
        super().__init__(ctx)
        cfg = self.cfg
        self.weights = cfg.TRAIN.COEFF
        if cfg.is_supervised:
            source = ctx.prerequisite_model or Path(cfg.TRAIN.NET_E)
            self.matcher = ctx.lasting_network(MATCHER, Matcher, lambda: read_matcher(cfg, source))
            self.matcher.eval().requires_grad_(False)
            self.fields["classes"] = classes(ctx.split)
        if self.weights.MD_LOSS:
            self.netMD = ctx.network("MD", RelationClassifier(cfg.TEXT.DIMENSION))
            self.initialise(self.netMD)
            ctx.optimise("MD", self.netMD.parameters(), cfg.TRAIN.DISCRIMINATOR_LR)
            siblings = sibling_records(ctx.split)
            self.fields["sibling"] = Pictures(self.store, flip=cfg.DATA.FLIP, partner=siblings)
            self.fields["stranger"] = other_rows(ctx.split)

    def step(self, batch: Batch) -> Losses:
        if not self.cfg.is_supervised:
            return super().step(batch)
        drawn = self.draw(batch)
        losses = self.update_discriminators(batch, drawn)
        seen, fakes = self.see(batch, drawn.fakes)
        if self.weights.MD_LOSS:
            with self.ctx.update("MD") as update:
                terms = self.relations(batch | seen, fakes[-1].detach())
                losses["MD_loss"] = self.weights.MD_LOSS * total(terms.values())
                update.backward(losses["MD_loss"])
            losses |= {"D_loss": losses["D_loss"] + losses["MD_loss"], **under("MD", terms)}
        losses |= self.update_generator(batch, drawn, lambda: self.supervision(batch | seen, fakes))
        return self.adversarial.adapt(losses)

    @network_pass
    def see(self, batch: Batch, fakes: list[Tensor]) -> tuple[Batch, list[Tensor]]:
        """The real pictures as vectors, and the fakes of the scales that some loss reads."""
        reals: Batch = {
            name: self.matcher(batch[name]) for name in ("real", "sibling") if name in batch
        }
        every_scale = self.weights.CONTENTCONSIST_LOSS or self.weights.SEMANTICONSIST_LOSS
        return reals, [self.matcher(fake) for fake in (fakes if every_scale else fakes[-1:])]

    def relations(self, seen: Batch, fake: Tensor) -> Losses:
        """The classifier's error on each kind of pair."""
        real, own = seen["real"], seen["classes"]
        # A batch of one class has no stranger to offer.
        strange = torch.where(own[seen["stranger"]] != own, OTHER_CLASS, SAME_CLASS)
        pairs = {
            "identical": (real, torch.full_like(own, IDENTICAL)),
            "sibling": (seen["sibling"], torch.full_like(own, SAME_CLASS)),
            "fake": (fake, torch.full_like(own, SAME_CLASS)),
            "stranger": (real[seen["stranger"]], strange),
        }
        others, answers = zip(*pairs.values(), strict=True)
        errors = map(cross_entropy, self.netMD.of(real, *others), answers)
        return dict(zip(pairs, errors, strict=True))

    @network_pass
    def supervision(self, seen: Batch, fakes: list[Tensor]) -> Losses:
        weights, gamma, terms = self.weights, self.cfg.TRAIN.SMOOTH.GAMMA3, {}
        captioned = seen.get("embedding.known")
        if weights.MD_LOSS:
            terms["G_relation"] = weights.MD_LOSS * self.relations(seen, fakes[-1])["fake"]
        for tag, weight, anchor, known in (
            ("G_content", weights.CONTENTCONSIST_LOSS, seen["real"], None),
            ("G_semantic", weights.SEMANTICONSIST_LOSS, seen["embedding"], captioned),
        ):
            if weight:
                each = [consistency(anchor, fake, seen["classes"], gamma, known) for fake in fakes]
                terms[tag] = weight * total(each)
        return terms

    def snapshot_due(self, steps: int) -> bool:
        return matching.snapshot_due(self.ctx, steps)

    @property
    def file_number(self) -> int:
        return self.ctx.epochs_begun

    def originals(self, trained: StackGAN2Sampler) -> dict[str, Original]:
        ctx, train = self.ctx, self.cfg.TRAIN
        saving = ctx.ending or ctx.epoch_ended(train.SAVE_EPOCH)
        if not saving and ctx.epoch_ended(train.SNAPSHOT_EPOCH):
            return {}
        files = super().originals(trained)
        if self.weights.MD_LOSS:
            files["netMD.pth"] = Original(self.netMD.state_dict(), prefix="module.")
        return files

    def load_originals(self) -> int:
        if self.weights.MD_LOSS and self.cfg.TRAIN.NET_MD:
            load_original(self.netMD, Path(self.cfg.TRAIN.NET_MD))
        return self.ctx.steps_for_epochs(super().load_originals())
