"""AttnGAN: a generator whose later stages read the words, and a discriminator for each size."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ganstack.recipes.damsm.text import Text
from ganstack.toolkit.nn import (
    RGB,
    Conditioning,
    JointKeep,
    Logits,
    Res,
    Stem,
    Trunk,
    Up,
    stem_widths,
)


class WordAttention(nn.Module):
    """Gives each pixel the mean of the words, weighted by how well each suits it."""

    def __init__(self, width: int, text_dim: int) -> None:
        super().__init__()
        self.conv_context = nn.Conv2d(text_dim, width, 1, bias=False)

    def forward(self, hidden: Tensor, text: Text, tiled_mask: bool) -> tuple[Tensor, Tensor]:
        """The context, shaped as `hidden`, and the attention: B x T x H x W.

        No map is copied into another layout, and the softmax runs along whole rows of pixels.
        The mask enters as its logarithm, so a word can also fade in by degrees.
        """
        keys, pixels = self.conv_context.weight.flatten(1) @ text.words, hidden.flatten(2)
        padding = text.mask.log()
        padding = _tiled(padding, pixels.shape[2]) if tiled_mask else padding[..., None]
        attention = torch.baddbmm(padding, keys.mT, pixels).softmax(1)
        context = torch.bmm(attention.mT, keys.mT).mT  # Its channels come last, as in `hidden`.
        return context.unflatten(2, hidden.shape[2:]), attention.unflatten(2, hidden.shape[2:])


def _tiled(padding: Tensor, pixels: int) -> Tensor:
    """The original's slip: pixel q of row b gets the mask of row (b * pixels + q) mod B."""
    return padding.repeat(pixels, 1).unflatten(0, (-1, pixels)).mT


class NextStage(nn.Module):
    def __init__(self, width: int, text_dim: int, residuals: int) -> None:
        super().__init__()
        self.att = WordAttention(width, text_dim)
        self.residual = nn.Sequential(*(Res(2 * width) for _ in range(residuals)))
        self.upsample = Up(2 * width, width)

    def forward(self, hidden: Tensor, text: Text, tiled_mask: bool) -> tuple[Tensor, Tensor]:
        context, attention = self.att(hidden, text, tiled_mask)
        return self.upsample(self.residual(torch.cat([hidden, context], 1))), attention


class Drawing(NamedTuple):
    images: list[Tensor]
    """From small to large."""
    attention: list[Tensor]
    """Of each stage after the first."""
    mu: Tensor
    logvar: Tensor

    def attended(self) -> list[tuple[Tensor, Tensor]]:
        """Each attention beside the pictures that its stage drew, or else the last pictures."""
        last = len(self.images) - 1
        return [(self.images[min(k + 1, last)], maps) for k, maps in enumerate(self.attention)]


class G_NET(nn.Module):
    """The generator. With `single` it is the original's G_DCGAN, which draws only the last size."""

    def __init__(
        self,
        *,
        width: int,
        z_dim: int,
        text_dim: int,
        code_dim: int,
        stages: int = 3,
        base_size: int = 64,
        residuals: int = 2,
        single: bool = False,
    ) -> None:
        super().__init__()
        self.stages = stages
        self.ca_net = Conditioning(text_dim, code_dim)
        self.h_net1 = Stem(code_dim + z_dim, stem_widths(base_size, width))
        for stage in range(2, stages + 1):
            self.add_module(f"h_net{stage}", NextStage(width, text_dim, residuals))
        every = {stage: f"img_net{stage}" for stage in range(1, stages + 1)}
        self._outputs = {stages: "img_net"} if single else every
        for name in self._outputs.values():
            self.add_module(name, RGB(width))

    def forward(
        self, z: Tensor, text: Text, eps: Tensor, tiled_mask: bool = False, last_only: bool = False
    ) -> Drawing:
        code, mu, logvar = self.ca_net(text.sentence, eps)
        hidden = self.h_net1(torch.cat([code, z], 1))
        images, maps = [], []
        for stage in range(1, self.stages + 1):
            if stage > 1:
                hidden, attention = getattr(self, f"h_net{stage}")(hidden, text, tiled_mask)
                maps.append(attention)
            if stage == self.stages or (stage in self._outputs and not last_only):
                images.append(getattr(self, self._outputs[stage])(hidden))
        return Drawing(images, maps, mu, logvar)


class Head(nn.Module):
    """Logits for "real" or, with `text_dim`, for "real, and matches the sentence"."""

    def __init__(self, channels: int, text_dim: int | None = None) -> None:
        super().__init__()
        if text_dim is not None:
            self.jointConv = JointKeep(channels, text_dim, channels, code_first=False)
        self.outlogits = Logits(channels)

    def forward(self, features: Tensor, sentence: Tensor | None = None) -> Tensor:
        return self.outlogits(features if sentence is None else self.jointConv(features, sentence))


class D_NET(Trunk):
    def __init__(self, size: int, width: int, text_dim: int, unconditional: bool = True) -> None:
        super().__init__(size, width)
        self.UNCOND_DNET = Head(self.channels) if unconditional else None
        self.COND_DNET = Head(self.channels, text_dim)

    def forward(self, image: Tensor, sentence: Tensor) -> list[Tensor]:
        """The conditional logits, and then any unconditional ones."""
        features = self.features(image)
        conditional = self.COND_DNET(features, sentence)
        return (
            [conditional] if self.UNCOND_DNET is None else [conditional, self.UNCOND_DNET(features)]
        )
