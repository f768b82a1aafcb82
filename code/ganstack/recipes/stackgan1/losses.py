"""The discriminator's loss, from the terms of each of its heads."""

from collections.abc import Mapping

from torch import Tensor


def pooled(real: Mapping[str, Tensor], wrong: Tensor, fake: Mapping[str, Tensor]) -> Tensor:
    """The paper's: positives and negatives weigh alike."""
    return mean(*real.values()) + mean(wrong, *fake.values())


def balanced(real: Mapping[str, Tensor], wrong: Tensor, fake: Mapping[str, Tensor]) -> Tensor:
    """For a Wasserstein critic: each head on its own, so that shifting its scores gains nothing."""
    total = real["cond"] + mean(wrong, fake["cond"])
    return total + real["uncond"] + fake["uncond"] if "uncond" in real else total


def mean(first: Tensor, *others: Tensor) -> Tensor:
    return sum(others, first) / (1 + len(others))
