"""The two objectives: the paper's cross-entropy, and the Wasserstein distance."""

from collections.abc import Mapping

from torch import Tensor

from ganstack.nn import losses


class CrossEntropy:
    as_real = staticmethod(losses.as_real)
    as_fake = staticmethod(losses.as_fake)

    def total(
        self, real: Mapping[str, Tensor], wrong: Tensor, fake: Mapping[str, Tensor]
    ) -> Tensor:
        """The discriminator's loss from each head's terms: positives and negatives weigh alike."""
        return mean(*real.values()) + mean(wrong, *fake.values())


class Wasserstein:
    """Arjovsky et al., 2017. The critic must be kept Lipschitz, or its scores grow for ever."""

    def as_real(self, scores: Tensor) -> Tensor:
        return -scores.mean()

    def as_fake(self, scores: Tensor) -> Tensor:
        return scores.mean()

    def total(
        self, real: Mapping[str, Tensor], wrong: Tensor, fake: Mapping[str, Tensor]
    ) -> Tensor:
        """Each head is balanced on its own, so that shifting its scores gains nothing."""
        total = real["cond"] + mean(wrong, fake["cond"])
        return total + real["uncond"] + fake["uncond"] if "uncond" in real else total


def mean(first: Tensor, *others: Tensor) -> Tensor:
    return sum(others, first) / (1 + len(others))
