"""The blocks of all four model families.

Each layer sits at the index that it has in the original code, so state-dict keys agree. `gated`
chooses between a gated linear unit, which halves the channels, and StackGAN v1's ReLU.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from ganstack.nn.fast.convolutions import Conv3, Conv4, JointConv, UpConv, WholeConv, split_like
from ganstack.nn.fast.pointwise import GLU, BatchNorm
from ganstack.nn.recompute import Block


def activation(gated: bool) -> nn.Module:
    return GLU() if gated else nn.ReLU(inplace=True)


def leaky() -> nn.Module:
    return nn.LeakyReLU(0.2, inplace=True)


def _before_gate(channels: int, gated: bool) -> int:
    return 2 * channels if gated else channels


def through(layers: Iterable[nn.Module], batches: Sequence[Tensor]) -> Sequence[Tensor]:
    """Several batches through the same layers, each with batch statistics of its own.

    On small maps a convolution mostly moves its weights, so there it takes all batches at once.
    """
    for layer in layers:
        if isinstance(layer, nn.Sequential) and not getattr(layer, "recompute", False):
            batches = through(layer, batches)
        elif isinstance(layer, nn.Conv2d) and layer.in_channels > 3 and batches[0].shape[2] <= 32:
            batches = split_like(layer(torch.cat([*batches])), batches)
        else:
            batches = [layer(batch) for batch in batches]
    return batches


class Conditioning(nn.Module):
    """Conditioning augmentation: a code drawn around the embedding, as (code, mu, logvar).

    `eps` is the standard normal draw; without it the code is the mean.
    """

    def __init__(self, text_dim: int, code_dim: int, gated: bool = True) -> None:
        super().__init__()
        self.fc = nn.Linear(text_dim, _before_gate(2 * code_dim, gated))
        self.activation = activation(gated)

    def forward(self, embedding: Tensor, eps: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        mu, logvar = self.activation(self.fc(embedding)).chunk(2, 1)
        return (mu if eps is None else mu + eps * torch.exp(0.5 * logvar)), mu, logvar


class Project(nn.Sequential):
    """A vector to a map of `outputs` x 4 x 4."""

    def __init__(self, inputs: int, outputs: int, gated: bool = True) -> None:
        size = _before_gate(outputs * 4 * 4, gated)
        super().__init__(
            nn.Linear(inputs, size, bias=False),
            nn.BatchNorm1d(size),
            activation(gated),
            nn.Unflatten(1, (outputs, 4, 4)),
        )


class Up(Block, nn.Sequential):
    """Doubles the size."""

    def __init__(self, inputs: int, outputs: int, gated: bool = True) -> None:
        wide = _before_gate(outputs, gated)
        # The originals enlarge at index 0; here that is part of the convolution.
        super().__init__(nn.Identity(), UpConv(inputs, wide), BatchNorm(wide), activation(gated))


def halvings(size: int) -> int:
    """From `size` down to 4 x 4, where every generator starts and every discriminator ends."""
    return (size // 4).bit_length() - 1


def stem_widths(size: int, width: int) -> list[int]:
    """For a `Stem` that ends at `size` with `width` channels, and halves them as it doubles."""
    return [width << level for level in range(halvings(size), -1, -1)]


class Stem(nn.Sequential):
    """A vector to a map: `fc` gives `widths[0]` x 4 x 4, and each `upsample<i>` the next width."""

    def __init__(self, inputs: int, widths: list[int], gated: bool = True) -> None:
        super().__init__()
        self.fc = Project(inputs, widths[0], gated)
        for number, (before, after) in enumerate(pairwise(widths), 1):
            self.add_module(f"upsample{number}", Up(before, after, gated))


class Same(Block, nn.Sequential):
    """Keeps the size, in a generator."""

    def __init__(self, inputs: int, outputs: int, gated: bool = True) -> None:
        wide = _before_gate(outputs, gated)
        super().__init__(Conv3(inputs, wide), BatchNorm(wide), activation(gated))


class Res(Block):
    """A residual block. Only the ungated form has an activation after the sum."""

    def __init__(self, channels: int, gated: bool = True) -> None:
        super().__init__()
        self.block = nn.Sequential(
            *Same(channels, channels, gated), Conv3(channels, channels), BatchNorm(channels)
        )
        self.after = nn.Identity() if gated else activation(gated)

    def forward(self, x: Tensor) -> Tensor:
        return self.after(self.block(x) + x)


class Coded(Block, nn.Sequential):
    """Layers in sequence, of which the first also reads a code."""

    def forward(self, x: Tensor, code: Tensor) -> Tensor:  # type: ignore[override]
        first, *rest = self
        x = first(x, code)
        for layer in rest:
            x = layer(x)
        return x

    def each(self, maps: Sequence[Tensor], codes: Sequence[Tensor]) -> Sequence[Tensor]:
        """What a call for each map and code gives, in less time."""
        first, *rest = self
        assert isinstance(first, JointConv)
        return through(rest, first.each(maps, codes))


class JointSame(Coded):
    """`Same` over a map and a tiled code."""

    def __init__(
        self, inputs: int, code_dim: int, outputs: int, gated: bool = True, code_first: bool = True
    ) -> None:
        wide = _before_gate(outputs, gated)
        super().__init__(
            JointConv(inputs, code_dim, wide, code_first), BatchNorm(wide), activation(gated)
        )


class RGB(nn.Sequential):
    """A map to a picture in [-1, 1]."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.img = nn.Sequential(Conv3(inputs, 3), nn.Tanh())


class Mask(nn.Sequential):
    """A map to one channel in [0, 1]."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.img = nn.Sequential(Conv3(inputs, 1), nn.Sigmoid())


class Down(Block, nn.Sequential):
    """Halves the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(Conv4(inputs, outputs), BatchNorm(outputs), leaky())


class Keep(Block, nn.Sequential):
    """Keeps the size, in a discriminator."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(Conv3(inputs, outputs), BatchNorm(outputs), leaky())


class JointKeep(Coded):
    """`Keep` over a map and a tiled code."""

    def __init__(self, inputs: int, code_dim: int, outputs: int, code_first: bool = True) -> None:
        super().__init__(
            JointConv(inputs, code_dim, outputs, code_first), BatchNorm(outputs), leaky()
        )


class Encoder(Block, nn.Sequential):
    """A picture to a map, halving the size once for each width, in one flat sequence."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__(Conv4(3, widths[0]), leaky())
        for before, after in pairwise(widths):
            self.extend(Down(before, after))


class Trunk(nn.Module):
    """The base of a discriminator: `features` takes a picture to `channels` x 4 x 4.

    From 64 px up this is the originals' `img_code_*` layers, and `channels` is 8 x `width`. The
    16 and 32 px forms are shallower and end at 4 x `width`.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        factors = {16: [2, 4], 32: [1, 2, 4]}.get(size, [1, 2, 4, 8])
        self.channels = factors[-1] * width
        stride = min(size // 4, 16)
        layers: dict[str, nn.Module] = {f"s{stride}": Encoder([f * width for f in factors])}
        extra = max(size // 64, 1).bit_length() - 1
        widths = [self.channels << level for level in range(extra + 1)]
        for before, after in pairwise(widths):
            stride *= 2
            layers[f"s{stride}"] = Down(before, after)
        for number, (before, after) in enumerate(pairwise(reversed(widths)), 1):
            layers[f"s{stride}_{number}"] = Keep(before, after)
        self._order = [f"img_code_{name}" for name in layers]
        for name, layer in zip(self._order, layers.values(), strict=True):
            self.add_module(name, layer)

    def features(self, image: Tensor) -> Tensor:
        for name in self._order:
            image = getattr(self, name)(image)
        return image

    def features_of(self, *images: Tensor) -> Sequence[Tensor]:
        """`features` of each batch, in less time."""
        return through([getattr(self, name) for name in self._order], images)


class Logits(nn.Sequential):
    """A 4 x 4 map to logits, with no sigmoid: B of them, or B x `classes` if that is given."""

    def __init__(self, inputs: int, classes: int | None = None) -> None:
        super().__init__(WholeConv(inputs, classes or 1), nn.Flatten(1 if classes else 0))
