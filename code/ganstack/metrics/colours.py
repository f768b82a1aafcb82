"""The colours that real pictures show and samples do not.

Feature networks are trained to overlook colour, and rate all of a young generator's samples as far
from real. This sees a lost colour all the same, and can name it.
"""

import torch
from scipy.stats import fisher_exact
from torch import Tensor
from torch.nn import functional as F

from ganstack.metrics.networks.network import Network, Seen

_HUES = {
    "red": 0,
    "orange": 30,
    "yellow": 58,
    "green": 120,
    "cyan": 180,
    "blue": 225,
    "purple": 285,
    "pink": 330,
}
_NAMES = (*_HUES, "black", "white")
_SIDE = 32
_LEAST_AREA = 0.02
_LOST_BELOW = 0.2
"""Of the share of real pictures that show the colour."""
_BY_CHANCE = 0.001


def colour_network(device: torch.device) -> Network:
    """For each colour, whether a picture plainly shows it; then whether it comes close to that."""

    def see(pictures: Tensor) -> Seen:
        small = F.interpolate(pictures / 255, _SIDE, mode="nearest-exact").flatten(2)
        plainly = _areas(small, slack=0) >= _LEAST_AREA
        nearly = _areas(small, slack=1) >= _LEAST_AREA / 2
        return {"features": torch.cat([plainly, nearly], 1).float()}

    return Network("colours", "colours", "", f"nearest to {_SIDE} px", device, see)


def lost_colours(samples: Tensor, real: Tensor) -> list[str]:
    """From the features of `colour_network`. Samples get the benefit of the doubt."""
    shown = real[:, : len(_NAMES)].sum(0).int().tolist()
    drawn = samples[:, len(_NAMES) :].sum(0).int().tolist()
    return [
        name
        for name, ours, theirs in zip(_NAMES, drawn, shown, strict=True)
        if ours / len(samples) < _LOST_BELOW * theirs / len(real)
        and fisher_exact([[ours, len(samples) - ours], [theirs, len(real) - theirs]])[1]
        < _BY_CHANCE
    ]


def _areas(pixels: Tensor, slack: int) -> Tensor:
    """The share of each picture that has each colour. `pixels` are N x 3 x P, from 0 to 1."""
    red, green, blue = pixels.unbind(1)
    hue = torch.atan2(3**0.5 * (green - blue), 2 * red - green - blue).rad2deg()
    turns = hue[:, None] - hue.new_tensor([*_HUES.values()])[:, None]
    gaps = ((turns + 180) % 360 - 180).abs()
    high, low, margin = pixels.amax(1, True), pixels.amin(1, True), 0.1 * slack
    hues = (gaps <= gaps.amin(1, True) + 15 * slack) & (high - low >= 0.3 - margin)
    return torch.cat([hues, high <= 0.15 + margin, low >= 0.85 - margin], 1).float().mean(2)
