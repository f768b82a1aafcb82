"""StyleGAN2's step, with heads that must read the codes back. They learn with the generator."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.recipes.infogan.heads import Head
from ganstack.recipes.infogan.sampler import CodeMapping, InfoSampler, make_coded_generator
from ganstack.recipes.infogan.settings import Settings
from ganstack.recipes.stylegan2.networks import Generator
from ganstack.recipes.stylegan2.sampler import condition_in
from ganstack.recipes.stylegan2.trainer import StyleGAN2Trainer
from ganstack.toolkit import Batch, Context, Losses, network_pass

_LEAST_VARIANCE = 0.05
"""A head that is surer than this would drown the discriminator."""


class InfoTrainer(StyleGAN2Trainer):
    cfg: Settings
    inherited = ("CODES",)

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        cfg, self._mapping = self.cfg, cast(CodeMapping, self.G.mapping)
        self.heads = nn.ModuleDict({"codes": Head(cfg, self.canvas.channels)})
        if cfg.TRAIN.COEFF.CLASSIFIER:
            self.heads["category"] = nn.Linear(self.D.out.in_features, cfg.CODES.DISCRETE)
        ctx.network("heads", self.heads)
        ctx.optimise("heads", self.heads.parameters(), cfg.TRAIN.HEAD_LR, within="G")

    def new_generator(self, condition_dim: int) -> Generator:
        return make_coded_generator(self.cfg, condition_dim)

    @network_pass
    def more_terms(self, batch: Batch, fake: Tensor, noise: list[Tensor]) -> Losses:
        weights, (c, d, rest) = self.cfg.TRAIN.COEFF, self._mapping.codes(batch["z"][:, 0])
        if self.cfg.HEAD.KIND == "info":
            terms = self._information(fake, c, d)
        else:
            change, answer = self._change(c)
            w = self._mapping.of_codes(c + change, d, rest, condition_in(batch))
            other = self.shown(w[:, None].expand(-1, self.G.slots, -1), noise)
            terms = {"codes_loss": weights.CONTINUOUS * self._variation(fake, other, answer)}
        if weights.CLASSIFIER:
            logits = self.heads["category"](self.D.features_of(fake)[0])
            terms["classifier_loss"] = weights.CLASSIFIER * F.cross_entropy(logits.float(), d)
        return terms

    def trained(self) -> InfoSampler:
        plain = super().trained()
        return InfoSampler(self.cfg, plain.assets, plain.generator).eval()

    def _information(self, fake: Tensor, c: Tensor, d: Tensor) -> Losses:
        weights, read = self.cfg.TRAIN.COEFF, self.heads["codes"](fake)
        logits, mean, spread = read.split([d.shape[1], c.shape[1], c.shape[1]], 1)
        variance = _LEAST_VARIANCE + F.softplus(spread)
        surprise = ((c - mean).square() / variance + variance.log()).sum(1).mean() / 2
        terms = {"codes_loss": weights.CONTINUOUS * surprise}
        if d.shape[1]:
            terms["category_loss"] = weights.DISCRETE * F.cross_entropy(logits, d)
        return terms

    def _change(self, c: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to the codes, and what the head must then say."""
        head, draws = self.cfg.HEAD, torch.rand_like(c)
        if head.KIND == "fulldim":
            return head.STEP * (draws - 0.5), draws
        which = (draws == draws.amax(1, keepdim=True)).to(c)
        scale = 2 * torch.randn_like(c) if head.RANDOM_STEP else 1
        return head.STEP * scale * which, which

    def _variation(self, fake: Tensor, other: Tensor, answer: Tensor) -> Tensor:
        logits = self.heads["codes"](fake, other)
        if self.cfg.HEAD.KIND == "fulldim":
            return (logits.sigmoid() - answer).square().sum(1).mean()
        return F.cross_entropy(logits, answer)
