"""Convolutions that hold the plain layer's weights and compute its function with less work."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Conv3(nn.Conv2d):
    """3 x 3, keeping the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)


class Conv4(nn.Conv2d):
    """4 x 4 with stride 2, halving the size."""

    def __init__(self, inputs: int, outputs: int, padding: int = 1) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=padding, bias=False)


class UpConv(Conv3):
    """Nearest-neighbour doubling, then 3 x 3, as one transposed convolution: 4/9 of the work."""

    def forward(self, x: Tensor) -> Tensor:
        # Neighbouring taps that read two copies of one pixel add up to one tap.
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
        inputs = self.in_channels - self.code_dim
        if self.code_first:
            for_code, for_map = self.weight.split([self.code_dim, inputs], 1)
        else:
            for_map, for_code = self.weight.split([inputs, self.code_dim], 1)
        taps = torch.einsum("bk,okyx->boyx", code, for_code)
        bias = _inside(x.shape[2], taps) @ taps @ _inside(x.shape[3], taps).T
        return F.conv2d(x, for_map, self.bias, padding=1) + bias


def _inside(size: int, like: Tensor) -> Tensor:
    """size x 3: whether each tap, at each position along one axis, falls inside the map."""
    return torch.stack(
        [F.pad(like.new_ones(size), (1, 1))[tap : tap + size] for tap in range(3)], 1
    )
