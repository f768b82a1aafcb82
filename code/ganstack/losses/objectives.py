"""The adversarial games. Each loss is a function of a logit, and of its rival's."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import relu, softplus

Term = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Objective:
    """`rivals` are the logits of the other side, which only a relativistic game reads."""

    on_real: Term
    on_fake: Term
    for_generator: Term
    relativistic: bool = False

    def as_real(self, logits: Tensor, rivals: Tensor, weights: Tensor | None = None) -> Tensor:
        """The discriminator's loss on what is real. `weights` are 1 for the logits that count."""
        terms = self.on_real(self._margin(logits, rivals))
        return terms.mean() if weights is None else (weights * terms).sum() / weights.sum().clamp(1)

    def as_fake(self, logits: Tensor, rivals: Tensor) -> Tensor:
        """The discriminator's loss on what is generated or mismatched."""
        return self.on_fake(self._margin(logits, rivals)).mean()

    def fooling(self, logits: Tensor, rivals: Tensor | None) -> Tensor:
        """The generator's loss."""
        return self.for_generator(self._margin(logits, rivals)).mean()

    def _margin(self, logits: Tensor, rivals: Tensor | None) -> Tensor:
        if not self.relativistic:
            return logits.float()
        assert rivals is not None
        return logits.float() - rivals[: len(logits)].float()


OBJECTIVES = {
    # Goodfellow et al., 2014: binary cross-entropy, as all the originals have it.
    "non-saturating": Objective(lambda x: softplus(-x), softplus, lambda x: softplus(-x)),
    "minimax": Objective(lambda x: softplus(-x), softplus, lambda x: -softplus(x)),
    # Lim and Ye, 2017.
    "hinge": Objective(lambda x: relu(1 - x), lambda x: relu(1 + x), lambda x: -x),
    # Jolicoeur-Martineau, 2019. Each side carries half of softplus(D(fake) - D(real)).
    "relativistic": Objective(
        lambda x: softplus(-x) / 2, lambda x: softplus(x) / 2, lambda x: softplus(-x), True
    ),
    # Arjovsky et al., 2017. The critic must be kept Lipschitz, or its scores grow for ever.
    "wasserstein": Objective(lambda x: -x, lambda x: x, lambda x: -x),
}
