"""The generator: one convolution for each size, and noise and text steering every one."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.nn.convolutions import UpConv
from ganstack.nn.pointwise import GLU, BatchNorm
from ganstack.nn.recompute import Block

_FIRST_SIDE, _FIRST_DRAWN = 4, 16
# A stronger text code drowns the noise, and the pictures of one caption grow alike.
_CODE_DEVIATION, _CODE_NOISE = 0.25, 0.25


class Doubling(Block):
    """Its batch norm takes its scale and shift from the style."""

    def __init__(self, inputs: int, outputs: int, style_dim: int) -> None:
        super().__init__()
        self.conv = UpConv(inputs, 2 * outputs)
        self.norm = BatchNorm(2 * outputs, affine=False)
        self.modulation = nn.Linear(style_dim, 4 * outputs)
        self.gate = GLU()
        nn.init.normal_(self.conv.weight, 0, 0.03)
        for weights in self.modulation.parameters():
            nn.init.zeros_(weights)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        scale, shift = self.modulation(style)[:, :, None, None].chunk(2, 1)
        return self.gate(torch.addcmul(shift, self.norm(self.conv(x)), 1 + scale))


class Generator(nn.Module):
    """`width` is that at full size. A `text_dim` of 0 makes it unconditional."""

    def __init__(
        self, size: int, width: int, most: int, *, z_dim: int, text_dim: int, code_dim: int
    ) -> None:
        super().__init__()
        sides = [_FIRST_SIDE << level for level in range((size // _FIRST_SIDE).bit_length())]
        widths = [most, *(min(most, width * size // side) for side in sides[1:])]
        self.text = nn.Linear(text_dim, code_dim) if text_dim else None
        style_dim = z_dim + (code_dim if text_dim else 0)
        self.stem = nn.Linear(style_dim, _FIRST_SIDE**2 * widths[0])
        self.blocks = nn.ModuleList(Doubling(*pair, style_dim) for pair in pairwise(widths))
        self.brushes = nn.ModuleList(
            nn.Conv2d(channels, 3, 3, padding=1) for channels in widths[sides.index(_FIRST_DRAWN) :]
        )
        nn.init.normal_(self.stem.weight, 0, 0.04)
        for brush in self.brushes:
            nn.init.normal_(brush.get_parameter("weight"), 0, 0.03)

    def forward(self, z: Tensor, embedding: Tensor | None, eps: Tensor | None) -> list[Tensor]:
        """The picture at each size from 16 px on. Each adds detail to the one before."""
        style = z
        if self.text is not None:
            assert embedding is not None and eps is not None
            code = F.layer_norm(self.text(embedding), [self.text.out_features])
            style = torch.cat([z, _CODE_DEVIATION * code + _CODE_NOISE * eps], 1)
        x = self.stem(style).unflatten(1, (_FIRST_SIDE, _FIRST_SIDE, -1)).permute(0, 3, 1, 2)
        maps = [x := block(x, style) for block in self.blocks]
        sums: list[Tensor] = []
        for brush, x in zip(self.brushes, maps[-len(self.brushes) :], strict=True):
            below = F.interpolate(sums[-1], scale_factor=2, mode="bilinear") if sums else 0
            sums.append(brush(x) + below)
        return [each.tanh() for each in sums]
