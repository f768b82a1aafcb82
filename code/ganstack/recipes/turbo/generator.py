"""The generator: one convolution for each size, and a style that steers every one."""

from itertools import pairwise, zip_longest
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.toolkit.nn import GLU, BatchNorm, Block, Conv3, UpConv

_FIRST_SIDE, _FIRST_DRAWN = 4, 16
# A stronger text code drowns the noise, and the pictures of one caption grow alike.
_CODE_DEVIATION, _CODE_NOISE = 0.25, 0.25
_SOUND_GAP = 1


class Doubling(Block):
    """Its batch norm takes its scale and shift from the style."""

    def __init__(self, inputs: int, outputs: int, style_dim: int) -> None:
        super().__init__()
        self.conv = UpConv(inputs, 2 * outputs)
        self.norm = BatchNorm(2 * outputs, affine=False)
        self.modulation = _zeroed(nn.Linear(style_dim, 4 * outputs))
        self.gate = GLU()
        nn.init.normal_(self.conv.weight, 0, 0.03)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        return self.gate(_modulated(self.norm(self.conv(x)), self.modulation(style)))


class Residual(Block):
    """It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        last = _zeroed(nn.Conv2d(width, width, 1))
        self.layers = nn.Sequential(
            Conv3(width, width), BatchNorm(width), nn.LeakyReLU(0.2, True), last
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class Refiner(Block):
    """Doubles a picture of `side` pixels and adds detail. With no batch norm, it learns on crops.

    Its map stays at that side, and each cell gives 2 x 2 pixels. On a CPU, a wide map is far
    cheaper than a narrow one of twice the side.
    """

    grain: Tensor
    to_rgb: Any

    def __init__(self, conv: nn.Conv2d, style_dim: int, side: int, bands: int) -> None:
        super().__init__()
        self.conv = conv
        self.modulation = _zeroed(nn.Linear(style_dim, 2 * conv.out_channels))
        self.roughness = nn.Parameter(torch.zeros(conv.out_channels, 1, 1))
        # Until it has learnt, it only enlarges.
        self.to_rgb = _zeroed(nn.Conv2d(conv.out_channels, 4 * bands, 3, padding=1))
        self.register_buffer("grain", torch.randn(1, 1, side, side))

    def forward(self, x: Tensor, rgb: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        x = self.conv(x)
        # Fixed outside training, so that a picture depends on its inputs alone.
        grain = torch.randn_like(x[:, :1], dtype=torch.float32) if self.training else self.grain
        x = torch.addcmul(x, self.roughness.to(x.dtype), grain.to(x.dtype))
        x = F.leaky_relu(_modulated(x, self.modulation(style)), 0.2, inplace=True)
        weight, bias = self.to_rgb.weight, self.to_rgb.bias
        if self.training:
            weight, bias = _without_grid(weight), _without_grid(bias)
        return x, _enlarged(rgb) + F.pixel_shuffle(F.conv2d(x, weight, bias, padding=1), 2)


class Generator(nn.Module):
    """Draws at `size`, where it has `width` channels, and then doubles that `refiners` times.

    Its style is noise and a code of `code_dim` values. With a `text_dim`, it can make that code.
    Its pictures have `bands` channels: 3, or 4 with alpha.
    """

    def __init__(
        self,
        size: int,
        width: int,
        most: int,
        *,
        z_dim: int,
        text_dim: int,
        code_dim: int,
        mapping_width: int = 0,
        residuals: int = 0,
        refiners: int = 0,
        refiner_width: int = 0,
        bands: int = 3,
    ) -> None:
        super().__init__()
        sides = [_FIRST_SIDE << level for level in range((size // _FIRST_SIDE).bit_length())]
        widths = [most, *(min(most, width * size // side) for side in sides[1:])]
        self.text = nn.Linear(text_dim, code_dim) if text_dim else None
        style_dim = z_dim + code_dim
        self.mapping = None
        if mapping_width:
            hidden, back = nn.Linear(style_dim, mapping_width), nn.Linear(mapping_width, style_dim)
            self.mapping = nn.Sequential(hidden, nn.LeakyReLU(0.2), back)
        self.stem = nn.Linear(style_dim, _FIRST_SIDE**2 * widths[0])
        self.blocks = nn.ModuleList(Doubling(*pair, style_dim) for pair in pairwise(widths))
        self.residuals = nn.ModuleList(map(Residual, widths[1 : 1 + residuals]))
        # The to-RGB layers, under the name that stored models have for them.
        self.brushes = nn.ModuleList(
            nn.Conv2d(each, bands, 3, padding=1) for each in widths[sides.index(_FIRST_DRAWN) :]
        )
        nn.init.normal_(self.stem.weight, 0, 0.04)
        for to_rgb in self.brushes:
            nn.init.normal_(to_rgb.get_parameter("weight"), 0, 0.03)
        self.refiners = nn.ModuleList()
        for level in range(refiners):
            conv = (
                UpConv(refiner_width, refiner_width) if level else Conv3(widths[-1], refiner_width)
            )
            self.refiners.append(Refiner(conv, style_dim, size << level, bands))

    @torch.no_grad()
    def settle(self) -> None:
        """Gives the refiners, for good, the weights that they have drawn with in training."""
        for refiner in self.refiners:
            for weights in refiner.get_submodule("to_rgb").parameters():
                weights.copy_(_without_grid(weights))

    def style(self, *parts: Tensor) -> Tensor:
        """From the noise and the code."""
        joined = torch.cat(parts, 1)
        return joined if self.mapping is None else joined + self.mapping(joined)

    def text_code(self, embedding: Tensor, eps: Tensor) -> Tensor:
        assert self.text is not None
        code = F.layer_norm(self.text(embedding), [self.text.out_features])
        return _CODE_DEVIATION * code + _CODE_NOISE * eps

    def forward(self, style: Tensor) -> list[Tensor]:
        """The picture at each size from 16 px on. Each adds detail to the one before."""
        [*_, x], sums = self.sketch(style)
        for refiner in self.refiners:
            x, rgb = refiner(x, sums[-1], style)
            sums.append(rgb)
        return [*map(bounded, sums)]

    def sketch(self, style: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """All that comes before the refiners: each map, and each picture before it is bounded."""
        x = self.stem(style).unflatten(1, (_FIRST_SIDE, _FIRST_SIDE, -1)).permute(0, 3, 1, 2)
        maps = []
        for block, residual in zip_longest(self.blocks, self.residuals, fillvalue=nn.Identity()):
            maps.append(x := residual(block(x, style)))
        sums: list[Tensor] = []
        for to_rgb, own in zip(self.brushes, maps[-len(self.brushes) :], strict=True):
            sums.append(to_rgb(own).float() + (_enlarged(sums[-1]) if sums else 0))
        return maps, sums


def bounded(picture: Tensor) -> Tensor:
    """Not with alpha: that is nearly all clear or opaque, where a tanh would stop all learning."""
    return picture.tanh() if picture.shape[1] == 3 else picture


def spikiness(maps: list[Tensor]) -> Tensor:
    """How much of the maps' energy lies in a few pixels, beyond what a sound generator has.

    One huge spike lets a generator set the statistics of its batch norms. It shows as a blot, which
    no other loss can shrink, since the tanh is flat there.
    """
    energies = [each.float().square().mean(1) + 1e-8 for each in maps]
    gaps = torch.stack([each.mean().log() - each.log().mean() for each in energies])
    return (gaps - _SOUND_GAP).relu().sum()


def _without_grid(weights: Tensor) -> Tensor:
    """A cell's four pixels answer alike to an even map, or smooth areas would be chequered.

    That is the condition of Sugawara et al. (arXiv 1806.02658).
    """
    by_pixel = weights.unflatten(0, (-1, 4))
    response = by_pixel.mean((3, 4), keepdim=True) if weights.ndim > 1 else by_pixel
    return (by_pixel - response + response.mean(1, keepdim=True)).flatten(0, 1)


def _zeroed(layer: nn.Module) -> nn.Module:
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer


def _modulated(x: Tensor, by: Tensor) -> Tensor:
    scale, shift = by[:, :, None, None].chunk(2, 1)
    return torch.addcmul(shift, x, 1 + scale)


def _enlarged(rgb: Tensor) -> Tensor:
    return F.interpolate(rgb, scale_factor=2, mode="bilinear")
