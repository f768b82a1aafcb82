"""The two generators and their discriminators, with the original's names and state-dict keys.

At 64 and 256 px these are the original's networks. Smaller ones leave out the deepest layers.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self, cast

import torch
from torch import Tensor, nn

from ganstack.toolkit.nn import (
    RGB,
    BatchNorm,
    Coded,
    Conditioning,
    Conv3,
    Conv4,
    Encoder,
    JointKeep,
    JointSame,
    Keep,
    Logits,
    Project,
    Res,
    Up,
    halvings,
    split_like,
    stem_widths,
    through,
)

Drawn = tuple[list[Tensor], Tensor, Tensor]
"""The picture of each stage, and the last stage's mu and log variance."""
Scores = dict[str, Tensor]
"""A logit for each picture, from each head of a discriminator."""


class _Generator(nn.Module):
    """What both stages end with: doublings, and then a picture."""

    def _add_tail(self, widths: list[int]) -> None:
        self._doublings = [f"upsample{number}" for number in range(1, len(widths))]
        for name, (before, after) in zip(self._doublings, pairwise(widths), strict=True):
            self.add_module(name, Up(before, after, gated=False))
        self.img = RGB(widths[-1]).img

    def _tail(self, hidden: Tensor) -> Tensor:
        for name in self._doublings:
            hidden = getattr(self, name)(hidden)
        return self.img(hidden)


class Sketcher(_Generator):
    """Stage I from its code on. `conditioning` is only held, for a subclass to run."""

    def __init__(
        self, size: int, width: int, inputs: int, conditioning: Conditioning | None = None
    ) -> None:
        super().__init__()
        widths = [doubled // 2 for doubled in stem_widths(size, width)]
        if conditioning:
            self.ca_net = conditioning
        self.fc = Project(inputs, widths[0], gated=False)
        self._add_tail(widths)

    def sketch(self, z: Tensor, code: Tensor) -> Tensor:
        return self._tail(self.fc(torch.cat([z, code], 1)))


class STAGE1_G(Sketcher):
    """Sketches shape and colour from noise and a sentence."""

    def __init__(self, *, size: int, width: int, z_dim: int, text_dim: int, code_dim: int) -> None:
        conditioning = Conditioning(text_dim, code_dim, gated=False)
        super().__init__(size, width, z_dim + code_dim, conditioning)

    def forward(self, z: Tensor, embedding: Tensor, eps: Tensor) -> Drawn:
        code, mu, logvar = self.ca_net(embedding, eps)
        return [self.sketch(z, code)], mu, logvar


class STAGE2_G(_Generator):
    """Reads a frozen Stage I's sketch and the sentence again, and redraws at 4 times the size."""

    def __init__(self, first: STAGE1_G, *, width: int, residuals: int) -> None:
        super().__init__()
        self.STAGE1_G = first.requires_grad_(False).eval()
        text_dim, code_dim = first.ca_net.fc.in_features, first.ca_net.fc.out_features // 2
        self.ca_net = Conditioning(text_dim, code_dim, gated=False)
        self.encoder = nn.Sequential(Conv3(3, width), nn.ReLU(inplace=True))
        for before, after in pairwise([width, 2 * width, 4 * width]):
            self.encoder.extend([Conv4(before, after), BatchNorm(after), nn.ReLU(inplace=True)])
        self.hr_joint = JointSame(4 * width, code_dim, 4 * width, gated=False, code_first=False)
        self.residual = nn.Sequential(*(Res(4 * width, gated=False) for _ in range(residuals)))
        self._add_tail([4 * width >> level for level in range(5)])

    def train(self, mode: bool = True) -> Self:
        """Stage I's statistics are frozen too, so Stage II learns from what it will later get."""
        super().train(mode)
        self.STAGE1_G.eval()
        return self

    def forward(self, z: Tensor, embedding: Tensor, eps: Tensor, eps_stage1: Tensor) -> Drawn:
        [sketch], _, _ = self.STAGE1_G(z, embedding, eps_stage1)
        code, mu, logvar = self.ca_net(embedding, eps)
        hidden = self.residual(self.hr_joint(self.encoder(sketch), code))
        return [sketch, self._tail(hidden)], mu, logvar


class STAGE1_D(nn.Module):
    """Scores whether a picture is real and matches a code. There is no sigmoid."""

    def __init__(self, size: int, width: int, code_dim: int) -> None:
        super().__init__()
        widths = encoder_widths(size, width)
        self.channels = min(widths[-1], 8 * width)
        self.encode_img = Encoder(widths)
        for before, after in pairwise(reversed(widths[3:])):  # Back down to 8 x `width`.
            self.encode_img.extend(Keep(before, after))
        joint = JointKeep(self.channels, code_dim, self.channels, code_first=False)
        self.get_cond_logits = nn.ModuleDict({"outlogits": Coded(*joint, *Logits(self.channels))})

    def forward(self, image: Tensor, code: Tensor) -> Scores:
        [scores] = self.scores(self.features(image), [code])
        return scores

    def features(self, *images: Tensor) -> Sequence[Tensor]:
        """Each batch has batch statistics of its own, here and in `scores`."""
        return through([self.encode_img], images)

    def scores(self, features: Sequence[Tensor], codes: Sequence[Tensor]) -> list[Scores]:
        head = cast(Coded, self.get_cond_logits["outlogits"])
        return [{"cond": scores} for scores in head.each(features, codes)]

    def joint_scores(self, features: Sequence[Tensor], codes: Sequence[Tensor]) -> list[Scores]:
        """`scores` under one set of batch statistics, which keeps the gaps between the batches."""
        [scores] = self.scores([torch.cat([*features])], [torch.cat([*codes])])
        parts = zip(*(split_like(each, codes) for each in scores.values()), strict=True)
        return [dict(zip(scores, part, strict=True)) for part in parts]


class STAGE2_D(STAGE1_D):
    """Also scores whether a picture is real, whatever the code."""

    def __init__(self, size: int, width: int, code_dim: int) -> None:
        super().__init__(size, width, code_dim)
        self.get_uncond_logits = nn.ModuleDict({"outlogits": Logits(self.channels)})

    def scores(self, features: Sequence[Tensor], codes: Sequence[Tensor]) -> list[Scores]:
        head, conditional = self.get_uncond_logits["outlogits"], super().scores(features, codes)
        return [s | {"uncond": head(x)} for s, x in zip(conditional, features, strict=True)]


def encoder_widths(size: int, width: int) -> list[int]:
    """Of the layers that take a picture down to 4 x 4."""
    return [width << level for level in range(halvings(size))]
