"""The turbo step. The backbone sees the fakes once, and both players learn from that pass."""

from abc import ABC
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from ganstack.recipes.turbo.codes import Coder, blended, thumbnails
from ganstack.recipes.turbo.generator import Generator
from ganstack.recipes.turbo.heads import Head, contrastive
from ganstack.recipes.turbo.prior import Prior
from ganstack.recipes.turbo.sampler import style_of, style_of_code
from ganstack.recipes.turbo.settings import Settings
from ganstack.recipes.turbo.views import Backbones, Pair, views
from ganstack.toolkit import Batch, Losses, Trainer, network_pass, total, under
from ganstack.toolkit.data import Canvas
from ganstack.toolkit.losses import AdversarialLoss, RandomDraws, sameness
from ganstack.toolkit.nn import resized

_CROP_WEIGHT = 0.5
_OUTLINE_SIDE = 32


class Seen(NamedTuple):
    """One of the backbone's maps in one view, for the head of that number."""

    head: int
    real: Tensor
    fake: Tensor


class TurboStep(Trainer[Settings], ABC):
    """With a `coder`, each fake is drawn from the code of a real picture, which it should resemble.

    Without one it is drawn from a caption, and the fakes take the first half of a batch's captions
    twice, for the diversity loss.
    """

    G: Generator
    prior: Prior | None
    coder: Coder | None
    canvas: Canvas
    backbones: Backbones
    heads: list[Head]
    """For each view in turn, one on each map."""
    adversarial: AdversarialLoss
    refiners: int
    """How many have joined in."""
    drawn_rows: Tensor
    """The real picture whose condition each fake has."""

    def step(self, batch: Batch) -> Losses:
        ctx, adversarial = self.ctx, self.adversarial
        whole, seen, given, spikes = self.draw_and_look(batch)
        known = batch.get("embedding.known")
        with ctx.update("D") as update:
            detached = [each._replace(fake=each.fake.detach()) for each in seen]
            losses, rivals = self.discriminator_losses(detached, known, *given)
            update.backward(losses["D_loss"])
            losses |= adversarial.penalise(update, "D", self.discriminate, *whole, *given)
        with ctx.update("G") as update:
            losses |= self.generator_losses(whole, seen, rivals, known, *given)
            loss = losses["G_loss"] + self.cfg.TRAIN.COEFF.SPIKES * spikes
            losses |= {"G_loss": loss, "G/spikes": spikes}
            update.backward(loss)
        if self.prior is not None:
            with ctx.update("prior") as update:
                codes = self._blurred(batch["examples"])
                losses["prior_loss"] = self.prior.loss(codes, batch.get("examples.embedding"))
                update.backward(losses["prior_loss"])
        return adversarial.adapt(losses)

    @network_pass
    def draw_and_look(self, batch: Batch) -> tuple[Pair, list[Seen], list[Tensor], Tensor]:
        """Also gives the condition of the real pictures, if there is one, and G's spikiness."""
        real = self.canvas.spread(batch["real"])
        if self.coder is not None:
            codes = self._blurred(self.coder(batch["content"], real))
            style = style_of_code(self.G, batch["z"], codes)
            # A blend describes no photo, so the heads must not ask a picture to suit it.
            given = [torch.zeros_like(codes) if self.cfg.CODES.BLEND else codes]
        else:
            given = [batch["embedding"]] if "embedding" in batch else []
            inputs = batch | {"embedding": given[0][self.drawn_rows]} if given else batch
            style = style_of(inputs, self.G, None, 1)
        pairs, spikes = views(self.G, style, real, self.canvas, self.refiners, self.backbones.side)
        # Any grey, so that edges suit black and white. One for all, or it would pass as variety.
        behind = 2 * torch.rand((), device=real.device) - 1 if self.canvas.channels > 3 else 0
        augment, look = self.adversarial.augment, partial(self.look, behind=behind)
        seen: list[Seen] = []
        for number, (real, fake) in enumerate(pairs):
            # A photo and its fakes are augmented alike. Otherwise equal ones would seem to differ.
            of_real = look(augment(real, draws := RandomDraws(augment.strength)), number)
            of_fake = look(augment(fake, draws.again(self.drawn_rows[: len(fake)])), number)
            seen += map(Seen, range(len(seen), len(self.heads)), of_real, of_fake)
        return pairs[0], seen, given, spikes

    @network_pass
    def discriminator_losses(
        self, seen: list[Seen], known: Tensor | None, *given: Tensor
    ) -> tuple[Losses, list[Tensor]]:
        """Also gives each head's logits for the real pictures whose conditions the fakes have."""
        game, terms, rivals = self.adversarial.objective, [], []
        for number, real, fake in seen:
            head, drawn = self.heads[number], self.drawn_rows[: len(fake)]
            keys = head.keys(*given)
            on_real, on_fake = head(real, _at(keys, slice(len(real)))), head(fake, _at(keys, drawn))
            rivals.append(on_real.logits.detach()[drawn])
            logits = on_real.logits[drawn] if game.relativistic else on_real.logits
            own = {
                "real": game.as_real(logits, on_fake.logits),
                "fake": game.as_fake(on_fake.logits, logits),
            }
            if keys is not None and self.coder is None and self._is_whole(number):
                rows = torch.arange(len(real), device=real.device)
                own["contrastive"] = contrastive(on_real.content, keys, rows, known)
            terms.append(own)
        sums = self._summed(terms)
        loss = sums["real"] + sums["fake"] + self._weighted(sums)
        watched = self.adversarial.watch(torch.cat([each.flatten() for each in rivals]))
        return {"D_loss": loss, **under("D", sums), **watched}, rivals

    @network_pass
    def generator_losses(
        self,
        whole: Pair,
        seen: list[Seen],
        rivals: list[Tensor],
        known: Tensor | None,
        *given: Tensor,
    ) -> Losses:
        terms = []
        for (number, real, fake), rival in zip(seen, rivals, strict=True):
            head, drawn = self.heads[number], self.drawn_rows[: len(fake)]
            keys = head.keys(*given)
            verdict = head(fake, _at(keys, drawn))
            own = {"fooling": self.adversarial.objective.fooling(verdict.logits, rival)}
            if self.coder is not None:
                own["features"] = feature_distance(fake, real)
            elif self._is_whole(number):
                own["diversity"] = sameness(fake[: len(fake) // 2], fake[len(fake) // 2 :], real)
                if keys is not None:
                    own["contrastive"] = contrastive(verdict.content, keys, drawn, known)
            terms.append(own)
        sums = self._summed(terms)
        if self.coder is not None:
            sums["thumbnail"] = F.l1_loss(thumbnails(whole.fake), thumbnails(whole.real))
        if self.canvas.channels > 3:
            sums["outline"] = outline_distance(*whole, paired=self.coder is not None)
        losses = {"G_loss": sums["fooling"] + self._weighted(sums)}
        if "diversity" in sums:  # As the other recipes log it.
            losses["G_sameness"] = self.cfg.TRAIN.COEFF.DIVERSITY * sums.pop("diversity")
        return losses | under("G", sums)

    def look(self, images: Tensor, view: int = 0, behind: Tensor | float = 0) -> list[Tensor]:
        maps = self.backbones.look(images, whole=view == 0, behind=behind)
        heads = self.heads[view * len(maps) : (view + 1) * len(maps)]
        return [head.standardise(each) for head, each in zip(heads, maps, strict=True)]

    def look_plainly(self, images: Tensor) -> list[Tensor]:
        with sdpa_kernel(SDPBackend.MATH):  # Fused attention has no second derivative.
            return self.look(images)

    def discriminate(self, images: Tensor, *given: Tensor) -> list[Tensor]:
        """Of the whole picture, for the gradient penalties."""
        seen = zip(self.heads, self.look_plainly(images), strict=False)
        return [head(maps, head.keys(*given)).logits for head, maps in seen]

    def _blurred(self, codes: Tensor) -> Tensor:
        """So that the generator learns the space between the training pictures, too."""
        if amount := self.cfg.CODES.BLEND:
            codes = blended(codes, amount)
        return codes + self.cfg.CODES.NOISE * torch.randn_like(codes)

    def _is_whole(self, head: int) -> bool:
        return head < len(self.backbones.shapes)

    def _summed(self, terms: Sequence[Losses]) -> Losses:
        """Over the heads."""
        parts = defaultdict(list)
        for head, own in enumerate(terms):
            for name, term in own.items():
                parts[name].append(term if self._is_whole(head) else _CROP_WEIGHT * term)
        return {name: total(each) for name, each in parts.items()}

    def _weighted(self, sums: Losses) -> Tensor | float:
        """The terms that have a weight in TRAIN.COEFF."""
        coeff = self.cfg.TRAIN.COEFF
        weights = {
            "contrastive": coeff.CONTRASTIVE,
            "diversity": coeff.DIVERSITY,
            "features": coeff.FEATURES,
            "outline": coeff.OUTLINE,
            "thumbnail": coeff.THUMBNAIL,
        }
        return sum(weights[name] * sums[name] for name in sums if name in weights)


def feature_distance(fake: Tensor, real: Tensor) -> Tensor:
    """1 less the cosine of two maps, pooled to 2 x 2: a code does not say where each petal is."""
    cell = max(1, real.shape[-1] // 2)
    drawn, true = (F.avg_pool2d(each, cell).float().flatten(1) for each in (fake, real))
    return 1 - F.cosine_similarity(drawn, true).mean()


def outline_distance(real: Tensor, fake: Tensor, *, paired: bool) -> Tensor:
    """How far pictures with alpha are from their own real ones, or else from the nearest in alpha.

    Most cells of a sprite are empty, so a discriminator alone is nearly content with an empty one.
    """
    real, fake = (resized(each, _OUTLINE_SIDE) for each in (real, fake))
    if paired:
        return F.l1_loss(fake, real)
    gaps = (fake[:, None, 3] - real[:, 3]).abs().mean((2, 3))
    return (gaps.amin(0).mean() + gaps.amin(1).mean()) / 2


def _at(keys: Tensor | None, rows: Tensor | slice) -> Tensor | None:
    return None if keys is None else keys[rows]
