"""Networks that have the layers of every depth from the start, and use those up to `depth`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from ganstack.recipes.finegan.networks import CodeHeads, Layer, Painting, Refine, SteepMask
from ganstack.toolkit.nn import RGB, Conv3, Keep, Logits, Stem, halvings, leaky, stem_widths


class Growing(nn.Module):
    alpha: Tensor
    """While `fading`, the share of the newest depth. A tensor, so that a CUDA graph follows it."""

    def __init__(self) -> None:
        super().__init__()
        self.depth, self.fading = 0, False
        self.register_buffer("alpha", torch.ones(()), persistent=False)

    def faded(self, old: Tensor, new: Tensor) -> Tensor:
        return old + self.alpha.to(new.dtype) * (new - old)


def grow(network: nn.Module, depth: int, alpha: float | None) -> None:
    """`alpha` is None once the fade is over."""
    for part in network.modules():
        if isinstance(part, Growing):
            part.depth, part.fading = depth, alpha is not None
            part.alpha.fill_(1 if alpha is None else alpha)


class Level(nn.Module):
    """What one depth adds to the generator."""

    def __init__(
        self, width: int, parents: int, children: int, residuals: int, contrast: float, grows: bool
    ) -> None:
        super().__init__()
        self.background = Refine(width, children, residuals, grows)
        self.parent = Refine(width, parents, residuals, grows)
        self.child = Refine(width // 2, children, residuals)
        self.background_rgb = RGB(width // 2)
        self.parent_rgb, self.parent_mask = RGB(width // 2), SteepMask(width // 2, contrast)
        self.child_rgb, self.child_mask = RGB(width // 4), SteepMask(width // 4, contrast)

    def paint(self, ground: Tensor, shape: Tensor, child: Tensor) -> list[Tensor]:
        texture = self.child(shape, child)
        return [
            self.background_rgb(ground),
            *(self.parent_rgb(shape), self.parent_mask(shape)),
            *(self.child_rgb(texture), self.child_mask(texture)),
        ]


class Generator(Growing):
    def __init__(
        self,
        *,
        first_size: int,
        depths: int,
        width: int,
        z_dim: int,
        parents: int,
        children: int,
        residuals: int,
        mask_contrast: float,
    ) -> None:
        super().__init__()
        widths = stem_widths(first_size, width)
        self.background_stem = Stem(children + z_dim, widths)
        self.parent_stem = Stem(parents + z_dim, widths)
        self.levels = nn.ModuleList(
            Level(width >> depth, parents, children, residuals, mask_contrast, grows=depth > 0)
            for depth in range(depths)
        )

    def forward(self, z: Tensor, background: Tensor, parent: Tensor, child: Tensor) -> Painting:
        ground = self.background_stem(torch.cat([background, z], 1))
        shape = self.parent_stem(torch.cat([parent, z], 1))
        painted = []
        for depth in range(self.depth + 1):
            level = cast(Level, self.levels[depth])
            ground, shape = level.background(ground, background), level.parent(shape, parent)
            if depth >= self.depth - int(self.fading):
                painted.append(level.paint(ground, shape, child))
        maps = painted[-1]
        if self.fading:  # Each map fades on its own, before they are laid on each other.
            pairs = zip(*painted, strict=True)
            maps = [self.faded(interpolate(old, scale_factor=2), new) for old, new in pairs]
        return Painting(maps[0], Layer(*maps[1:3]), Layer(*maps[3:]))


class Shrinking(Growing):
    """Takes a picture of any depth to a map of depth 0's size, with 4 x `width` channels."""

    def __init__(self, depths: int, width: int, *, normalised: bool) -> None:
        super().__init__()
        widths = [max(4 * width >> depth, 1) for depth in range(depths)]
        self.from_rgb = nn.ModuleList(nn.Sequential(nn.Conv2d(3, w, 1), leaky()) for w in widths)
        self.blocks = nn.ModuleList(_halving(b, a, normalised) for a, b in pairwise(widths))

    def forward(self, image: Tensor) -> Tensor:
        hidden = self.from_rgb[self.depth](image)
        for depth in range(self.depth - 1, -1, -1):
            hidden = self.blocks[depth](hidden)
            if self.fading and depth == self.depth - 1:
                hidden = self.faded(self.from_rgb[depth](avg_pool2d(image, 2)), hidden)
        return hidden


class _Trunk(nn.Module):
    """On down to 4 x 4."""

    def __init__(self, first_size: int, depths: int, width: int) -> None:
        super().__init__()
        self.channels = 8 * width
        widths = [4 * width, *[self.channels] * halvings(first_size)]
        blocks = (_halving(before, after, normalised=True) for before, after in pairwise(widths))
        self.trunk = nn.Sequential(Shrinking(depths, width, normalised=True), *blocks)

    def features(self, image: Tensor) -> Tensor:
        return self.trunk(image)

    def features_of(self, *images: Tensor) -> Sequence[Tensor]:
        return [self.trunk(image) for image in images]


class CodeD(_Trunk, CodeHeads):
    """D1 and D2."""

    def __init__(self, first_size: int, depths: int, width: int, codes: int) -> None:
        super().__init__(first_size, depths, width)
        self.add_heads(self.channels, codes)


class GlobalD(_Trunk):
    """D0. Judges a whole scene with a hole in it, where `mask` is 0."""

    def __init__(self, first_size: int, depths: int, width: int) -> None:
        super().__init__(first_size, depths, width)
        self.logits = Logits(self.channels)

    def forward(self, scene: Tensor, mask: Tensor) -> Tensor:
        return self.logits(self.features(scene * mask))


class LocalD(nn.Module):
    """D3. Judges each cell of a scene. It has no batch norm, which would carry a box outwards."""

    def __init__(self, depths: int, width: int) -> None:
        super().__init__()
        self.shrink = Shrinking(depths, width, normalised=False)
        self.cells = nn.Sequential(Conv3(4 * width, 8 * width), leaky())
        self.heads = nn.Conv2d(8 * width, 2, 3, padding=1)

    def forward(self, scene: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logits for "background", and for "real"."""
        is_background, is_real = self.heads(self.cells(self.shrink(scene))).chunk(2, 1)
        return is_background, is_real

    def clear_cells(self, mask: Tensor) -> Tensor:
        """1 for a cell whose field holds no 0 of `mask`: the hole goes through the same windows."""
        hole = 1 - mask
        for _ in range(self.shrink.depth):
            hole = max_pool2d(max_pool2d(hole, 3, 1, 1), 2)
        return 1 - max_pool2d(hole, 5, 1, 2)


def outside(boxes: Tensor, size: int) -> Tensor:
    """B x 1 x size x size: 0 on each pixel that the box x1, y1, x2, y2 touches, else 1."""
    starts = torch.arange(size, device=boxes.device)
    low, high = boxes[:, :2, None], boxes[:, 2:, None]
    columns, rows = ((starts + 1 > low) & (starts < high)).unbind(1)
    return (~(rows[:, None, :, None] & columns[:, None, None, :])).to(boxes.dtype)


def _halving(inputs: int, outputs: int, normalised: bool) -> nn.Module:
    layers = [Keep(inputs, outputs)] if normalised else [Conv3(inputs, outputs), leaky()]
    return nn.Sequential(*layers, nn.AvgPool2d(2))
