"""Convolutions that hold the plain layer's weights and compute its function with less work."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.nn.fast.products import (
    Window,
    by_patches,
    by_winograd,
    doubled,
    on_fast_path,
    runs_eagerly_on_cpu,
)

# Where each form overtakes the library's convolution on the CPU.
_SMALL_MAP = 8 * 8
_MANY_WEIGHTS = 2**17
_WIDE = 64
_WIDE_FOR_DOUBLING = 32


def convolve(x: Tensor, weight: Tensor, window: Window) -> Tensor:
    """A convolution, in the form that is fastest for its shape."""
    if on_fast_path(x):
        if window.outputs(x.shape[2]) * window.outputs(x.shape[3]) <= _SMALL_MAP:
            if weight.numel() >= _MANY_WEIGHTS:
                return by_patches(x, weight, window)
        elif min(weight.shape[:2]) >= _WIDE:
            return by_winograd(x, weight, window)
        x = x.contiguous(memory_format=torch.channels_last)
    return F.conv2d(x, weight, stride=window.stride, padding=window.padding)


class _Conv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, window: Window) -> None:
        super().__init__(inputs, outputs, *window, bias=False)
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        return self._biased(convolve(x, self.weight, self.window))

    def _biased(self, y: Tensor) -> Tensor:
        """There is a bias only once a batch norm has been folded in."""
        return y if self.bias is None else y.add_(self.bias[:, None, None])


class Conv3(_Conv):
    """3 x 3, keeping the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, Window(3, 1, 1))


class Conv4(_Conv):
    """4 x 4 with stride 2, halving the size."""

    def __init__(self, inputs: int, outputs: int, padding: int = 1) -> None:
        super().__init__(inputs, outputs, Window(4, 2, padding))


class UpConv(Conv3):
    """Nearest-neighbour doubling, then 3 x 3, without making the doubled map."""

    def forward(self, x: Tensor) -> Tensor:
        if on_fast_path(x):
            if self.in_channels >= _WIDE_FOR_DOUBLING:
                return self._biased(doubled(x, self.weight))
            x = x.contiguous(memory_format=torch.channels_last)
        elif runs_eagerly_on_cpu(x) and x.dtype == torch.bfloat16 and self.in_channels >= _WIDE:
            return self._biased(doubled(x, self.weight.to(x.dtype)))
        # Taps that read two copies of one pixel add up, which leaves a transposed 4 x 4 kernel.
        padded = F.pad(self.weight.flip(2, 3), (1, 1, 1, 1))
        rows = padded[:, :, 1:] + padded[:, :, :-1]
        kernel = rows[..., 1:] + rows[..., :-1]
        return F.conv_transpose2d(x, kernel.transpose(0, 1), self.bias, stride=2, padding=1)


class JointConv(Conv3):
    """3 x 3 over a feature map joined with a tiled code, without tiling or joining.

    The code is the same at every pixel, so it adds a bias for each sample, which differs only
    where taps fall on the zero padding.
    """

    def __init__(self, inputs: int, code_dim: int, outputs: int, code_first: bool = True) -> None:
        super().__init__(code_dim + inputs, outputs)
        self.code_dim = code_dim
        self.code_first = code_first

    def forward(self, x: Tensor, code: Tensor) -> Tensor:  # type: ignore[override]
        for_map, for_code = self._weights()
        return self._biased(convolve(x, for_map, self.window) + _tiled(code, for_code, x))

    def each(self, maps: Sequence[Tensor], codes: Sequence[Tensor]) -> list[Tensor]:
        """Several batches at once. A map that comes with several codes is convolved only once."""
        for_map, for_code = self._weights()
        distinct = {id(x): x for x in maps}
        together = self._biased(convolve(torch.cat([*distinct.values()]), for_map, self.window))
        responses = dict(zip(distinct, split_like(together, distinct.values()), strict=True))
        biases = split_like(_tiled(torch.cat([*codes]), for_code, together), codes)
        return [responses[id(x)] + bias for x, bias in zip(maps, biases, strict=True)]

    def _weights(self) -> tuple[Tensor, ...]:
        """Those that read the map, and those that read the code."""
        inputs = self.in_channels - self.code_dim
        if self.code_first:
            return self.weight.split([self.code_dim, inputs], 1)[::-1]
        return self.weight.split([inputs, self.code_dim], 1)


def _tiled(code: Tensor, weight: Tensor, like: Tensor) -> Tensor:
    """3 x 3 over `code` tiled to the size of `like`: at each pixel, the sum of the taps inside."""
    size = like.shape[2:]
    taps = F.linear(code, weight.permute(2, 3, 0, 1).flatten(0, 2)).unflatten(1, (9, -1))
    inside = F.unfold(taps.new_ones(1, 1, *size), 3, padding=1).mT.expand(code.shape[0], -1, -1)
    return torch.bmm(inside, taps).unflatten(1, size).permute(0, 3, 1, 2)


def split_like(joined: Tensor, batches: Iterable[Tensor]) -> Sequence[Tensor]:
    return joined.split([len(batch) for batch in batches])


class WholeConv(nn.Conv2d):
    """4 x 4 over a 4 x 4 map, which is a linear layer. The result is B x `outputs`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=4)

    def forward(self, x: Tensor) -> Tensor:
        pixels, weight = (part.permute(0, 2, 3, 1).flatten(1) for part in (x, self.weight))
        return F.linear(pixels, weight, self.bias)
