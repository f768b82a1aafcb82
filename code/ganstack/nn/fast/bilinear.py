"""Bilinear sampling, with gradients of any order for the pictures.

The library's lacks a second derivative in older versions, and on a GPU it does not repeat.
"""

from typing import Any

import torch
from torch import Tensor

from ganstack.nn.fast.products import on_fast_path


def sample(images: Tensor, places: Tensor) -> Tensor:
    """`places` are N x 2 x H x W: columns and rows, in pixels, short of the last of each."""
    side = images.shape[-1]
    if on_fast_path(images):
        grid = (places * (2 / (side - 1)) - 1).permute(0, 2, 3, 1)
        return _Sample.apply(images, grid, images.shape, False)
    corner = places.floor()
    across, down = (places - corner).flatten(2).split(1, 1)
    column, row = corner.long().flatten(2).split(1, 1)
    first, pixels = row * side + column, images.flatten(2)
    a, b, c, d = (
        pixels.gather(2, (first + offset).expand(-1, images.shape[1], -1))
        for offset in (0, 1, side, side + 1)
    )
    return a.lerp(b, across).lerp(c.lerp(d, across), down).unflatten(2, places.shape[2:])


class _Sample(torch.autograd.Function):
    """The library's two kernels, which are faster on the CPU. Each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, grid: Tensor, shape: torch.Size, transposed: bool) -> Tensor:
        ctx.save_for_backward(grid)
        ctx.shape, ctx.transposed = shape, transposed
        if not transposed:
            return torch.nn.functional.grid_sample(x, grid, align_corners=True)
        kernel, wanted = torch.ops.aten.grid_sampler_2d_backward, [True, False]
        return kernel(x, x.new_zeros(shape), grid, 0, 0, True, wanted)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        [grid] = ctx.saved_tensors
        return _Sample.apply(gradient, grid, ctx.shape, not ctx.transposed), None, None, None
