"""The StackGAN++ losses that no other recipe has."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import mse_loss


def colour_statistics(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each picture's mean colour and the 3 x 3 covariance of its colours."""
    pixels = images.float().flatten(2)
    mean = pixels.mean(2, keepdim=True)
    centred = pixels - mean
    with torch.autocast(images.device.type, enabled=False):  # The sum would overflow float16.
        return mean, centred @ centred.mT / pixels.shape[2]


def colour_consistency(fakes: Sequence[Tensor], weight: float) -> dict[str, Tensor]:
    """Hold each of the two largest scales to the colours of the scale below it."""
    terms = {}
    for pair, high, low in zip((2, 1), fakes[::-1], fakes[-2::-1], strict=False):
        mean, covariance = colour_statistics(high)
        low_mean, low_covariance = colour_statistics(low.detach())
        terms[f"G_like_mu{pair}"] = weight * mse_loss(mean, low_mean)
        terms[f"G_like_cov{pair}"] = 5 * weight * mse_loss(covariance, low_covariance)
    return terms
