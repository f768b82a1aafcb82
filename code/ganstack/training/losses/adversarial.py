"""The upgrades that every adversarial recipe takes by key: see `Upgrades`."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from ganstack.config.shared import Upgrades
from ganstack.errors import GanstackError, suggestion
from ganstack.losses import penalties
from ganstack.losses.augment import GROUPS, TRANSFORMS, Augmenter
from ganstack.losses.objectives import OBJECTIVES
from ganstack.nn.spectral import iterate_spectra, normalise_spectra
from ganstack.training.context import Context
from ganstack.training.recipe import Losses
from ganstack.training.updates import Update

Discriminator = Callable[..., Sequence[Tensor]]
"""Takes pictures and any conditions, and gives the logits of each head of a discriminator."""

REAL_SIGN = "augment/real_sign"
_LEAKING = {"blit", "warp", "tint", "filter", "noise"}
"""At full strength, these hide from the generator which way up, or in what colours, to draw."""
_ADA_TARGET = 0.6


class AdversarialLoss:
    """A trainer calls these wherever they apply. With its key off, each does nothing."""

    def __init__(self, ctx: Context[Upgrades], loss: str | None = None) -> None:
        self._ctx, self._train = ctx, ctx.cfg.TRAIN
        self.objective = OBJECTIVES[loss or self._train.LOSS]
        settings = self._train.AUGMENT
        names = transform_names(settings.POLICY)
        strength, target = settings.STRENGTH, settings.TARGET
        if strength < 0:
            strength, target = 1.0, target or _ADA_TARGET * bool(_LEAKING & set(names))
        self._adaptive = bool(names and target)
        self.augment = Augmenter(names, 0.0 if self._adaptive else strength, target).to(ctx.device)
        if self._adaptive:
            ctx.network("augment", self.augment)

    @property
    def penalties(self) -> dict[str, float]:
        """The weights of the gradient penalties that are on."""
        coeff = self._train.COEFF
        weights = {"R1": coeff.R1, "R2": coeff.R2, "GP": coeff.GP, "MATCHING": coeff.MATCHING}
        return {key: weight for key, weight in weights.items() if weight}

    def constrain(self, discriminator: nn.Module) -> None:
        """Call it once the network has its first weights."""
        if self._train.SPECTRAL_NORM:
            normalise_spectra(discriminator)
            self._ctx.before_step.append(partial(iterate_spectra, discriminator))

    def fooling(
        self, discriminate: Discriminator, fake: Tensor, real: Tensor, *conditions: Tensor
    ) -> list[Tensor]:
        """The generator's loss at each head."""
        logits = discriminate(self.augment(fake), *conditions)
        rivals: Sequence[Tensor | None] = [None] * len(logits)
        if self.objective.relativistic:
            with torch.no_grad():
                rivals = discriminate(self.augment(real), *conditions)
        return [self.objective.fooling(*pair) for pair in zip(logits, rivals, strict=True)]

    def penalise(
        self,
        update: Update,
        tag: str,
        discriminate: Discriminator,
        real: Tensor,
        fake: Tensor,
        *conditions: Tensor,
    ) -> Losses:
        """Adds the gradients of the penalties that are due to a discriminator's update."""
        wanted, interval = self.penalties, self._train.PENALTY_INTERVAL
        if not wanted or not self._ctx.every(interval):
            return {}
        fixed = [condition.detach() for condition in conditions]

        def critic(images: Tensor, *given: Tensor) -> Tensor:
            heads = discriminate(self.augment(images), *(given or fixed))
            return torch.stack([head.reshape(len(head), -1).mean(1) for head in heads]).sum(0)

        formulas = {
            "R1": lambda: penalties.zero_centred(critic, real),
            "R2": lambda: penalties.zero_centred(critic, fake),
            "GP": lambda: penalties.one_centred(critic, real, fake),
            "MATCHING": lambda: penalties.matching_aware(critic, real, *fixed),
        }
        losses = {}
        for key, weight in wanted.items():
            losses[f"{tag}/{key.lower()}"] = penalty = weight * formulas[key]()
            update.backward(interval * penalty)
        return losses

    def diversity(
        self, draw: Callable[[Tensor], Tensor], z: Tensor, fake: Tensor, real: Tensor
    ) -> Losses:
        """`draw` gives the pictures of `fake` again, for the same conditions and other noise."""
        if not (weight := self._train.COEFF.DIVERSITY):
            return {}
        return {"G_sameness": weight * penalties.sameness(fake, draw(z.roll(1, 0)), real)}

    def watch(self, on_real: Tensor) -> Losses:
        """What `adapt` needs of a discriminator's logits for real pictures."""
        return {REAL_SIGN: on_real.detach().float().sign().mean()} if self._adaptive else {}

    def adapt(self, losses: Losses) -> Losses:
        """The end of a step. `losses` hold what `watch` gave last."""
        if not self._adaptive:
            return losses
        stride = self._ctx.pictures_per_step / (1000 * self._train.AUGMENT.KIMG)
        self._ctx.together(losses[REAL_SIGN], lambda sign: self.augment.adapt(sign, stride))
        return losses | {"augment/strength": self.augment.strength.clone()}


def transform_names(policy: str) -> list[str]:
    names = [word.replace("color", "colour") for word in re.findall(r"\w+", policy.lower())]
    names = [name for name in names if name not in ("none", "off", "false")]
    names = [part for name in names for part in GROUPS.get(name, [name])]
    if unknown := [name for name in names if name not in TRANSFORMS]:
        known = [*TRANSFORMS, "ada"]
        hint = suggestion(unknown[0], known) or f" Choose from {', '.join(known)}."
        raise GanstackError(f"TRAIN.AUGMENT.POLICY: there is no transform {unknown[0]!r}.{hint}")
    return names
