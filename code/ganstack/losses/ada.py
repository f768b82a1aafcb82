"""The transforms of adaptive discriminator augmentation (Karras et al., arXiv 2006.06676).

They take square pictures in [-1, 1]. Each part of each applies to each picture with probability
`draws.strength`, and all have gradients of any order. Filters are matrices, which hold the mirrored
borders too.
"""

from collections.abc import Callable, Sequence
from math import pi, sqrt

import torch
from torch import Tensor

from ganstack.losses.draws import RandomDraws
from ganstack.nn.fast.bilinear import sample

_SYM6 = (
    *(0.015404109327027373, 0.0034907120842174702, -0.11799011114819057, -0.048311742585633),
    *(0.4910559419267466, 0.787641141030194, 0.3379294217276218, -0.07263752278646252),
    *(-0.021060292512300564, 0.04472490177066578, 0.0017677118642428036, -0.007800708325034148),
)
_SYM6_DELAY = sum(place * tap for place, tap in enumerate(_SYM6)) / sqrt(2)
_HALF_BAND = tuple(tap / 32 for tap in (-1, 0, 9, 16, 9, 0, -1))  # Sym2, there and back.
_BAND_POWERS = (10, 1, 1, 1)


class _Amounts:
    """N x 1 x 1 draws, which are 0 for the pictures that are not chosen."""

    def __init__(self, images: Tensor, draws: RandomDraws, chance: Tensor | None = None) -> None:
        self._like, self._draws = images[:, 0, :1, :1], draws
        self._chance = draws.strength if chance is None else chance

    def uniform(self, low: float, high: float) -> Tensor:
        return self._chosen(low + (high - low) * self._draws.uniform(self._like))

    def normal(self, deviation: float) -> Tensor:
        return self._chosen(deviation * self._draws.normal(self._like))

    def whole(self, count: int) -> Tensor:
        return self.uniform(0, count).long() % count

    def shift(self, draw: Callable[[Tensor], Tensor]) -> Tensor:
        """2 x N x 1 x 1: both of a picture's draws count, or neither does."""
        return self._chosen(torch.stack([draw(self._like), draw(self._like)]))

    def _chosen(self, values: Tensor) -> Tensor:
        return values * (self._draws.uniform(self._like) < self._chance)


def blit(images: Tensor, draws: RandomDraws) -> Tensor:
    """A flip, quarter turns, and a shift by whole pixels of up to an eighth of the side."""
    amounts, side = _Amounts(images, draws), images.shape[-1]
    flip, turns = amounts.whole(2), amounts.whole(4)
    reach = amounts.shift(lambda like: draws.uniform(like) - 0.5)
    places = torch.arange(side, device=images.device)
    down, across = _mirrored(places - (reach * side / 4).round().long(), side)
    rows, columns = down.mT, across
    rows = torch.where(turns >= 2, side - 1 - rows, rows)
    columns = torch.where((turns == 1) | (turns == 2), side - 1 - columns, columns)
    odd = turns % 2 == 1
    rows, columns = torch.where(odd, columns, rows), torch.where(odd, rows, columns)
    source = rows * side + torch.where(flip == 1, side - 1 - columns, columns)
    source = source.flatten(1)[:, None].expand(-1, images.shape[1], -1)
    return images.flatten(2).gather(2, source).reshape(images.shape)


def warp(images: Tensor, draws: RandomDraws) -> Tensor:
    """Scaling, a rotation, stretching, another rotation and a shift, as one affine map."""
    amounts = _Amounts(images, draws)
    turning = _Amounts(images, draws, 1 - (1 - draws.strength).sqrt())
    scale, stretch = amounts.normal(0.2), amounts.normal(0.2)
    before, after = turning.uniform(-pi, pi), turning.uniform(-pi, pi)
    shift = amounts.shift(draws.normal) / 4

    def undone(x: Tensor | float, y: Tensor | float) -> Tensor:
        u, v = _turned(x, y, after)
        return torch.cat(
            _turned(u * (scale + stretch).exp2(), v * (scale - stretch).exp2(), before), 1
        )

    matrix = torch.cat([undone(1, 0), undone(0, 1), undone(shift[0], shift[1])], 2)
    changed = torch.stack([scale, stretch, before, after, shift[0]]).any(0)
    return torch.where(changed[:, None], resampled(images, matrix), images)


def resampled(images: Tensor, matrix: Tensor) -> Tensor:
    """Each pixel (x, y), from -1 to 1, shows the place `matrix` @ (x, y, 1) of the mirrored plane.

    Interpolating at twice the resolution, between orthogonal filters, keeps the picture sharp.
    """
    side, margin = images.shape[-1], len(_SYM6) // 2 - 1
    coarse = torch.arange(-margin, side + margin, device=images.device)
    fine = torch.arange(2 * (side + margin), device=images.device)
    band = _taps_at(_SYM6, fine - 2 * coarse[:, None], images)
    up = sqrt(2) * band.T @ _mirror_matrix(coarse, side, images)
    down = band[margin:-margin] / sqrt(2)

    places = (fine.to(images) - _SYM6_DELAY + 1) / side - 1
    along_x, along_y, origin = matrix[:, :, None, None].unbind(4)
    source = (along_x * places + origin - 1) + along_y * places[:, None]
    source = (source - 4 * (source / 4).floor() - 2).abs()  # Mirrored into 0 to 2.
    return down @ sample(up @ images @ up.T, source * side + (_SYM6_DELAY - 1)) @ down.T


def tint(images: Tensor, draws: RandomDraws) -> Tensor:
    """Brightness, contrast, a flip of the luma, a rotation of the hue, and saturation."""
    amounts = _Amounts(images, draws)
    brightness, contrast = amounts.normal(0.2), amounts.normal(0.5).exp2()
    of_luma = contrast * (1 - 2 * amounts.whole(2))
    angle, of_chroma = amounts.uniform(-pi, pi), contrast * amounts.normal(1).exp2()
    same = torch.eye(3, device=images.device, dtype=images.dtype)
    crossed = (same.roll(1, 0) - same.roll(-1, 0)) / sqrt(3)
    kept, turned = of_chroma * angle.cos(), of_chroma * angle.sin()
    matrix = kept * same + (of_luma - kept) / 3 + turned * crossed
    return (matrix @ images.flatten(2) + of_luma * brightness).reshape(images.shape)


def filter_bands(images: Tensor, draws: RandomDraws) -> Tensor:
    """Amplifies each of four octaves, keeping the power that a photograph is expected to have."""
    amounts, side, total = _Amounts(images, draws), images.shape[-1], sum(_BAND_POWERS)
    places = torch.arange(side, device=images.device)
    lows = [torch.eye(side, device=images.device, dtype=images.dtype)]
    for level in range(len(_BAND_POWERS) - 1):
        reach = len(_HALF_BAND) // 2 << level
        wide = torch.arange(-reach, side + reach, device=images.device)
        offsets = wide - places[:, None] + reach
        low = _taps_at(_HALF_BAND, offsets >> level, images) * (offsets % (1 << level) == 0)
        lows.insert(0, low @ _mirror_matrix(wide, side, images) @ lows[0])

    gains = torch.stack([amounts.normal(1).exp2() for _ in _BAND_POWERS])
    matrix, below, growth = lows[-1], torch.zeros_like(lows[0]), torch.ones_like(gains[0])
    for gain, low, power in zip(gains, lows, _BAND_POWERS, strict=True):
        matrix, below = matrix + (gain - 1) * (low - below), low
        growth = growth * (1 + (gain.square() - 1) * power / total)
    matrix = (matrix * growth.rsqrt())[:, None]
    return matrix @ images @ matrix.mT


def noise(images: Tensor, draws: RandomDraws) -> Tensor:
    return images + _Amounts(images, draws).normal(0.1)[:, None] * draws.normal(images)


def _turned(x: Tensor | float, y: Tensor | float, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return cos * x - sin * y, sin * x + cos * y


def _mirrored(places: Tensor, side: int) -> Tensor:
    folded = places % (2 * side)
    return torch.minimum(folded, 2 * side - 1 - folded)


def _mirror_matrix(places: Tensor, side: int, like: Tensor) -> Tensor:
    return (_mirrored(places, side)[:, None] == torch.arange(side, device=like.device)).to(like)


def _taps_at(taps: Sequence[float], offsets: Tensor, like: Tensor) -> Tensor:
    """Zero beyond the ends. Filled in, since a CUDA graph cannot copy from the host."""
    padded = torch.stack([like.new_full((), tap) for tap in (0, *taps, 0)])
    return padded[offsets.clamp(-1, len(taps)) + 1]
