"""The library's convolutions, with second derivatives that cost no more than first ones.

A convolution, its transpose and its weight gradient are the three derivatives of one function that
is linear in an input, a weight and an output. So the gradients of each are the other two, to any
order. The library's own second derivative slides whole maps over each other, which is slow.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight


class _Geometry(NamedTuple):
    weight_shape: tuple[int, ...]
    stride: int
    padding: int
    groups: int


def convolution(x: Tensor, weight: Tensor, stride: int, padding: int, groups: int = 1) -> Tensor:
    """The kernel's last place must end where the padded input does."""
    return _third(_Geometry(tuple(weight.shape), stride, padding, groups), x, weight, None)


def transposed(y: Tensor, weight: Tensor, stride: int, padding: int, groups: int = 1) -> Tensor:
    """The transpose of `convolution` with the same arguments."""
    return _third(_Geometry(tuple(weight.shape), stride, padding, groups), None, weight, y)


def _third(geometry: _Geometry, *parts: Any) -> Tensor:
    if torch.compiler.is_compiling():
        return _compute(geometry, *parts)
    if torch.is_autocast_enabled(device := parts[1].device.type):
        dtype = torch.get_autocast_dtype(device)
        parts = tuple(None if part is None else part.to(dtype) for part in parts)
    return _Third.apply(geometry, *parts)


def _compute(geometry: _Geometry, x: Any, weight: Any, y: Any) -> Tensor:
    shape, stride, padding, groups = geometry
    if x is not None:
        x = x.contiguous(memory_format=torch.channels_last)
    if y is None:
        return F.conv2d(x, weight, None, stride, padding, groups=groups)
    y = y.contiguous(memory_format=torch.channels_last)
    if x is None:
        return F.conv_transpose2d(y, weight, None, stride, padding, groups=groups)
    return conv2d_weight(x, shape, y, stride, padding, groups=groups)


class _Third(torch.autograd.Function):
    """Takes an input, a weight and an output, and gives the one of them that is None."""

    @staticmethod
    def forward(ctx: Any, geometry: _Geometry, *parts: Tensor | None) -> Tensor:
        ctx.geometry, ctx.missing = geometry, [part is None for part in parts].index(True)
        # Only the gradient of the other reads a part, so a fixed filter keeps no map.
        wanted = ctx.needs_input_grad[1:]
        ctx.save_for_backward(
            *(part if sum(wanted) > own else None for part, own in zip(parts, wanted, strict=True))
        )
        return _compute(geometry, *parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        parts = list(ctx.saved_tensors)
        parts[ctx.missing] = gradient
        return None, *(
            _Third.apply(ctx.geometry, *parts[:i], None, *parts[i + 1 :]) if wanted else None
            for i, wanted in enumerate(ctx.needs_input_grad[1:])
        )
