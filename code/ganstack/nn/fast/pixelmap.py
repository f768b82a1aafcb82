"""Sparse linear maps over the pixels of a feature map, the same for every channel.

With channels last, a feature map is a table with one row a pixel, and such a map makes weighted
sums of rows. `embedding_bag` does just that, in one vectorised pass and with no compiler.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class _Sums(NamedTuple):
    """A sparse matrix in compressed rows."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    def times(self, table: Tensor) -> Tensor:
        return F.embedding_bag(
            self.columns, table.detach(), self.starts, mode="sum", per_sample_weights=self.values
        )


class PixelMap:
    """Takes `images` maps to points x (images * tiles) x (phases * channels), and back.

    The map is separable: `down` and `across` give it along each axis, as tiles x points x phases x
    pixels. `scatter` is the transpose of `gather`, so each is the other's gradient.
    """

    def __init__(self, down: Tensor, across: Tensor, images: int) -> None:
        self.images = images
        self.size = (down.shape[3], across.shape[3])
        tiles, self.points, self.phases, pixels = (
            a * b for a, b in zip(down.shape, across.shape, strict=True)
        )
        pairs = down.nonzero()[:, None] * torch.tensor(across.shape) + across.nonzero()
        tile, point, phase, pixel = pairs.flatten(0, 1).unbind(1)
        values = torch.outer(down[down != 0], across[across != 0]).flatten()
        # Gathering writes tile by tile, which reads each pixel while it is in the cache.
        written = (tile * self.points + point) * self.phases + phase
        self._gather = self._sums(written, tiles * self.points * self.phases, pixel, pixels, values)
        read = (point * images * tiles + tile) * self.phases + phase
        self._scatter = self._sums(pixel, pixels, read, tiles * self.phases, values)

    def gather(self, x: Tensor) -> Tensor:
        return _Apply.apply(x, self, False)

    def scatter(self, pieces: Tensor) -> Tensor:
        return _Apply.apply(pieces, self, True)

    def _compute(self, x: Tensor, transposed: bool) -> Tensor:
        if transposed:
            channels = x.shape[2] // self.phases
            rows = self._scatter.times(x.contiguous().view(-1, channels))
            return rows.view(self.images, *self.size, channels).permute(0, 3, 1, 2)
        channels = x.shape[1]
        rows = self._gather.times(x.permute(0, 2, 3, 1).contiguous().view(-1, channels))
        return rows.view(-1, self.points, self.phases * channels).transpose(0, 1)

    def _sums(self, rows: Tensor, count: int, columns: Tensor, step: int, values: Tensor) -> _Sums:
        """One image's entries, repeated for each image with its columns `step` further on."""
        rows, order = rows.sort(stable=True)
        starts = torch.searchsorted(rows, torch.arange(count))
        image = torch.arange(self.images)[:, None]
        return _Sums(
            (columns[order] + image * step).flatten().int(),
            (starts + image * len(rows)).flatten().int(),
            values[order].repeat(self.images),
        )


class _Apply(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, pixels: PixelMap, transposed: bool) -> Tensor:
        ctx.pixels, ctx.transposed = pixels, transposed
        # Detached, the result is no longer a view, so the next layer may work in place.
        return pixels._compute(x, transposed).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Apply.apply(gradient, ctx.pixels, not ctx.transposed), None, None
