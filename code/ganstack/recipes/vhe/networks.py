"""From a picture to topics, and from topics to pictures."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ganstack.recipes.stackgan2.networks import G_NET
from ganstack.recipes.vhe.topics import TINY, Topics
from ganstack.toolkit.nn import (
    Down,
    Res,
    Same,
    Spec,
    Specified,
    Stem,
    Up,
    build_image_encoder,
    stem_widths,
)

# Below this shape the mean, which has the factor Gamma(1 + 1/k), soon overflows.
_SHAPES = 0.1, 10


class Weibull(NamedTuple):
    """The posterior of one layer's theta."""

    shape: Tensor
    """B x 1: one for all its topics."""
    scale: Tensor

    def mean(self) -> Tensor:
        return self.scale * torch.lgamma(1 + 1 / self.shape).exp()

    def sample(self, uniform: Tensor) -> Tensor:
        return self.scale * (-torch.log1p(-uniform)).clamp_min(TINY) ** (1 / self.shape)

    def kl_to_gamma(self, prior: Tensor) -> Tensor:
        """Summed. The gamma has the shape `prior` and the rate 1."""
        (k, scale), euler = self, np.euler_gamma
        terms = euler * prior / k - prior * scale.log() + k.log() + self.mean() + prior.lgamma()
        return (terms - euler - 1).sum()


class TopicEncoder(Specified):
    """It holds the topics, as neither means anything without the other."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.backbone = build_image_encoder(spec["image"])
        self.topics = Topics(len(spec["bags"]["terms"]), counts := spec["topics"])
        widths, activation = ([256], nn.ReLU) if len(counts) == 1 else ([512, 256, 128], nn.Tanh)
        self.hidden = nn.ModuleList(
            nn.Sequential(nn.Linear(before, after), activation())
            for before, after in pairwise([self.backbone.width, *widths])
        )
        self.heads = nn.ModuleList(map(nn.Linear, widths, [1 + count for count in counts]))

    def forward(self, images: Tensor) -> list[Weibull]:
        hidden, posteriors = self.backbone.features(images), []
        for layer, head in zip(self.hidden, self.heads, strict=True):
            values = softplus(head(hidden := layer(hidden)).float())
            posteriors.append(Weibull(values[:, :1].clamp(*_SHAPES), values[:, 1:] + TINY))
        return posteriors


class Relay(G_NET):
    """Generator `place` of the raster scan, from 1. It also reads the picture of the one before."""

    def __init__(
        self, place: int, *, width: int, z_dim: int, stages: int, base_size: int, residuals: int
    ) -> None:
        super().__init__(width=width, z_dim=z_dim, stages=stages, base_size=4, residuals=residuals)
        wide = width << place
        self.h_net1 = Stem(z_dim, stem_widths(base_size, wide))
        halvings = place + stages - 2
        widths = [max(wide >> level, 1) for level in range(halvings, -1, -1)]
        self.read = nn.Sequential(Same(3, widths[0]), *(Down(*pair) for pair in pairwise(widths)))
        self.join = nn.Sequential(
            Same(2 * wide, wide),
            *(Res(wide) for _ in range(residuals)),
            *(Up(wide >> level, wide >> level + 1) for level in range(place)),
        )

    def after(self, earlier: Tensor, code: Tensor) -> list[Tensor]:
        both = torch.cat([self.h_net1(code), self.read(earlier.detach())], 1)
        return self.pictures(self.join(both), code)


class TopicGenerator(nn.ModuleList):
    """A StackGAN++ generator for each layer of topics, from the top layer down."""

    def __init__(self, topics: Sequence[int], z_dim: int, **shape: int) -> None:
        top, *others = reversed(topics)
        super().__init__([G_NET(z_dim=top + z_dim, **shape)])  # type: ignore[arg-type]
        self.extend(Relay(n, z_dim=count + z_dim, **shape) for n, count in enumerate(others, 1))

    def forward(self, codes: Sequence[Tensor], *z: Tensor) -> list[Tensor]:
        """`codes` begin with the layer next to the words."""
        first, *relays = self
        top, *others = (torch.cat([code, *z], 1) for code in reversed(codes))
        pictures = first(top)[0]
        for relay, code in zip(relays, others, strict=True):
            assert isinstance(relay, Relay)
            pictures += relay.after(pictures[-1], code)
        return pictures
