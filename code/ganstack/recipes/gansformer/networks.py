"""StyleGAN2's generator, with styles that vary from pixel to pixel.

A style is the styles of all components in a row. So whatever truncates, mixes or searches
StyleGAN2's styles serves these too.
"""

from collections.abc import Sequence
from math import ceil, pi, sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.recipes.gansformer.settings import Settings
from ganstack.recipes.stylegan2.layers import Linear, unmixed
from ganstack.recipes.stylegan2.networks import Generator, Mapping, Synthesis
from ganstack.recipes.stylegan2.sampler import make_generator
from ganstack.toolkit.nn import Block

_HOME_PULL = 2
"""How strongly a new component prefers its home. The keys start about as strong."""
_KEY_RATE = 0.25
"""At the full rate, the softmax of a short run saturates before the picture has any form."""


class SharedMapping(Mapping):
    """One network maps each component of z, together with the whole condition."""

    def __init__(self, plain: Mapping, count: int) -> None:
        nn.Module.__init__(self)
        self.embedding, self.layers, self.count = plain.embedding, plain.layers, count

    def forward(self, z: Tensor, condition: Tensor | None = None) -> Tensor:
        if condition is not None:
            condition = condition[:, None].expand(-1, self.count, -1).flatten(0, 1)
        w = super().forward(z.unflatten(1, (self.count, -1)).flatten(0, 1), condition)
        return w.reshape(-1, self.count * w.shape[1])


def waves(columns: int, rows: int, octaves: int) -> Tensor:
    """The positional encoding of each cell of a grid: four values an octave, lowest first."""
    centres = ((torch.arange(count) + 0.5) / count - 0.5 for count in (rows, columns))
    frequencies = pi * 2.0 ** torch.arange(octaves)
    angles = torch.cartesian_prod(*centres)[:, None] * frequencies[:, None]
    return sqrt(2) * torch.cat([angles.sin(), angles.cos()], 2).flatten(1)


class Attention(Block):
    """X <- gamma(a) * norm(X) + beta(a), where a is what each pixel reads from the components.

    With one head, linear maps in a row are one map. So `key` includes the pixels' query, and
    `gain` and `shift` include the components' value. `homes` add a score for each position.
    """

    positions: Tensor

    def __init__(self, cfg: Settings, channels: int, side: int) -> None:
        super().__init__()
        own, dim = cfg.ATTENTION, cfg.GAN.W_DIM
        octaves = side.bit_length() - 2
        self.register_buffer("positions", waves(side, side, octaves), persistent=False)
        # The shared mapping cannot tell the components apart.
        self.identities = nn.Parameter(torch.randn(own.COMPONENTS, dim))
        seen, duplex = channels + self.positions.shape[1], own.KIND == "duplex"
        self.query = Linear(dim, seen, rate=_KEY_RATE) if duplex else None
        self.centroid = Linear(seen, dim, rate=_KEY_RATE) if duplex else None
        self.key = Linear(dim, seen, rate=_KEY_RATE)
        self.gain = Linear(dim, channels, bias=1)
        self.shift = Linear(dim, channels) if own.SHIFT else None

    def forward(self, x: Tensor, components: Tensor, homes: Tensor) -> tuple[Tensor, Tensor]:
        """The new features, and B x components x H x W weights that sum to 1 at each pixel."""
        pixels = F.layer_norm(x.permute(0, 2, 3, 1).flatten(1, 2), (x.shape[1],))
        seen = torch.cat([pixels, self.positions.to(pixels).expand(x.shape[0], -1, -1)], 2)
        near = homes @ self.positions[:, : homes.shape[1]].T
        known_by = components = components + self.identities
        if self.query is not None and self.centroid is not None:
            centroids = (_scores(_each(self.query, components), seen) + near).softmax(2) @ seen
            known_by = _each(self.centroid, centroids) + self.identities
        weights = (_scores(_each(self.key, known_by), seen) + near).softmax(1)
        pixels = pixels * (weights.mT @ _each(self.gain, components))
        if self.shift is not None:
            pixels = pixels + weights.mT @ _each(self.shift, components)
        features = pixels.to(x).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)
        return features, weights.unflatten(2, x.shape[2:])


def _each(layer: Linear, rows: Tensor) -> Tensor:
    return layer(rows.flatten(0, 1)).unflatten(0, (-1, rows.shape[1]))


def _scores(rows: Tensor, pixels: Tensor) -> Tensor:
    return (rows / sqrt(rows.shape[2])) @ pixels.mT


class Unstyled(nn.Module):
    """Stands in for the style of a layer whose input the attention has already scaled."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, w: Tensor) -> Tensor:
        return w.new_ones(w.shape[0], self.channels)


class AttentiveSynthesis(Synthesis):
    """Attention takes the place of each slot's style. Past its last size, the style is the mean
    of the components."""

    def __init__(self, plain: Synthesis, cfg: Settings) -> None:
        nn.Module.__init__(self)
        self.constant, self.layers, self.to_rgb = plain.constant, plain.layers, plain.to_rgb
        self.filter, self.count = plain.filter, cfg.ATTENTION.COMPONENTS
        # All layers share these, or each would divide the picture in its own way.
        columns = ceil(sqrt(self.count))
        cells = waves(columns, ceil(self.count / columns), 1)
        self.homes = nn.Parameter(_HOME_PULL * cells[: self.count])
        self.attention = nn.ModuleList()
        for slot in range(len(self.layers) + 1):
            if (side := 4 << slot // 2) > cfg.ATTENTION.MAX_SIZE:
                break
            channels = self.to_rgb[slot // 2].get_parameter("weight").shape[1]
            self.attention.append(Attention(cfg, channels, side))
            if slot % 2:
                self.to_rgb[slot // 2].style = Unstyled(channels)
            if slot < len(self.layers):
                self.layers[slot].style = Unstyled(channels)

    def forward(self, ws: Tensor, noise: Sequence[Tensor]) -> list[Tensor]:
        return self.attended(ws, noise)[0]

    def attended(self, ws: Tensor, noise: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """The picture at each size, and the weights of each attention."""
        x = self.constant.expand(ws.shape[0], -1, -1, -1)
        pictures: list[Tensor] = []
        maps = []
        for slot, components in enumerate(ws.unflatten(2, (self.count, -1)).unbind(1)):
            if slot < len(self.attention):
                x, weights = self.attention[slot](x, components, self.homes)
                maps.append(weights)
            style = components.mean(1)
            if slot % 2:
                picture = self.to_rgb[slot // 2](x, style)
                with unmixed(x):
                    pictures.append(picture + self.filter.up(pictures[-1]) if pictures else picture)
            if slot < len(self.layers):
                x = self.layers[slot](x, style, noise[slot])
        return pictures, maps


def make_attentive_generator(cfg: Settings, condition_dim: int) -> Generator:
    count = cfg.ATTENTION.COMPONENTS
    G = make_generator(cfg.replace({"GAN.Z_DIM": cfg.GAN.Z_DIM // count}), condition_dim)
    G.mapping, G.synthesis = SharedMapping(G.mapping, count), AttentiveSynthesis(G.synthesis, cfg)
    G.z_dim, G.w_dim, G.w_mean = count * G.z_dim, count * G.w_dim, G.w_mean.repeat(count)
    return G
