"""Faster CPU forms of convolutions whose weights will never change."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.nn.fast.products import (
    Window,
    by_prepared_winograd,
    on_fast_path,
    runs_eagerly_on_cpu,
    winograd_matrices,
)

_SAME = Window(3, 1, 1)
_LAST = torch.channels_last
# Below this, transforming the maps costs more than the products save.
_WIDE = 128


def specialise(network: nn.Module) -> None:
    for name, layer in [*network.named_modules()]:
        if type(layer) is not nn.Conv2d or not _is_centred(layer):
            continue
        inputs, outputs = layer.in_channels, layer.out_channels
        if layer.groups == inputs == outputs:
            network.set_submodule(name, _Depthwise(layer))
        elif (
            (layer.kernel_size, layer.stride, layer.groups) == ((3, 3), (1, 1), 1)
            and min(inputs, outputs) >= _WIDE
            and on_fast_path(layer.weight)
        ):
            network.set_submodule(name, _Winograd(layer))


def _is_centred(layer: nn.Conv2d) -> bool:
    reach = layer.kernel_size[0] // 2
    return (
        layer.kernel_size == (2 * reach + 1,) * 2
        and layer.padding == (reach, reach)
        and (layer.dilation, layer.padding_mode) == ((1, 1), "zeros")
    )


class _Winograd(nn.Module):
    """With the weights transformed once."""

    matrices: Tensor

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.plain = plain
        self.register_buffer("matrices", winograd_matrices(plain.weight, _SAME), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not on_fast_path(x):
            return self.plain(x)
        y, bias = by_prepared_winograd(x, self.matrices, _SAME), self.plain.bias
        return y if bias is None else y + bias[:, None, None]


class _Depthwise(nn.Module):
    """The library's gradient takes many times as long as its forward pass, so this uses that."""

    mirrored: Tensor

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.plain = plain
        self.register_buffer("mirrored", plain.weight.flip(2, 3), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return _ByMirror.apply(x, self) if runs_eagerly_on_cpu(x) else self.plain(x)


class _ByMirror(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: _Depthwise) -> Tensor:
        ctx.layer, ctx.shape = layer, x.shape
        return layer.plain(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        plain, (down, across) = ctx.layer.plain, ctx.layer.plain.stride
        if plain.stride != (1, 1):
            spread = torch.empty(ctx.shape, dtype=gradient.dtype, memory_format=_LAST).zero_()
            spread[:, :, ::down, ::across] = gradient
            gradient = spread
        gradient, kernel = gradient.contiguous(memory_format=_LAST), ctx.layer.mirrored
        return F.conv2d(
            gradient, kernel.to(gradient.dtype), None, 1, plain.padding, 1, plain.groups
        ), None
