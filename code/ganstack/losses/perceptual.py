"""How unlike two pictures look to a frozen network.

It is LPIPS (Zhang et al., arXiv 1801.03924) without the learned weights of the channels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.nn.backbone import DEFAULT_BACKBONE, Backbone

LARGEST = 256
"""Larger pictures are reduced to this size."""

_STAGES = 3


class Perceptual(nn.Module):
    def __init__(
        self, name: str = DEFAULT_BACKBONE, size: int = LARGEST, *, pretrained: bool
    ) -> None:
        super().__init__()
        self.backbone = Backbone(name, _STAGES, min(size, LARGEST), pretrained=pretrained)

    def features(self, images: Tensor) -> list[Tensor]:
        """Of pictures in [-1, 1]. Each pixel of each map has unit length."""
        if images.shape[-1] > LARGEST:
            images = F.interpolate(images, LARGEST, mode="area")
        maps = [each.to(images.dtype) for each in self.backbone(images)]
        return [x * (x.square().sum(1, keepdim=True) + 1e-8).rsqrt() for x in maps]

    def distance(self, first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
        """One value for each pair of pictures, from their `features`."""
        gaps = [(a - b).square().sum(1).mean((1, 2)) for a, b in zip(first, second, strict=True)]
        return torch.stack(gaps).sum(0)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return self.distance(self.features(first), self.features(second))
