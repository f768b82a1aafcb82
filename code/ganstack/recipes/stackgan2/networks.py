"""StackGAN++: a generator that grows a picture in stages, and a discriminator for each size."""

import torch
from torch import Tensor, nn

from ganstack.toolkit.nn import (
    RGB,
    Conditioning,
    JointKeep,
    JointSame,
    Logits,
    Res,
    Stem,
    Trunk,
    Up,
    stem_widths,
)


class NextStage(nn.Module):
    """Reads the code again, refines the map, then doubles its size and halves its width.

    If `dense`, the doubling also reads the map as it came.
    """

    def __init__(self, width: int, code_dim: int, residuals: int, dense: bool = False) -> None:
        super().__init__()
        self.dense = dense
        self.jointConv = JointSame(width, code_dim, width)
        self.residual = nn.Sequential(*(Res(width) for _ in range(residuals)))
        self.upsample = Up(2 * width if dense else width, width // 2)

    def forward(self, hidden: Tensor, code: Tensor) -> Tensor:
        refined = self.residual(self.jointConv(hidden, code))
        return self.upsample(torch.cat([refined, hidden], 1) if self.dense else refined)


class G_NET(nn.Module):
    """The generator. Without `text_dim` it is unconditional, and z serves as the code."""

    def __init__(
        self,
        *,
        width: int,
        z_dim: int,
        stages: int,
        base_size: int = 64,
        residuals: int = 2,
        text_dim: int | None = None,
        code_dim: int = 128,
        dense: bool = False,
    ) -> None:
        super().__init__()
        self.stages = stages
        self.ca_net = None if text_dim is None else Conditioning(text_dim, code_dim)
        self.h_net1 = Stem(
            z_dim if text_dim is None else code_dim + z_dim,
            stem_widths(base_size, width),
        )
        self.img_net1 = RGB(width)
        for stage in range(2, stages + 1):
            blocks = residuals if stage <= 3 else 1
            reads = z_dim if text_dim is None else code_dim
            self.add_module(f"h_net{stage}", NextStage(width, reads, blocks, dense))
            width //= 2
            self.add_module(f"img_net{stage}", RGB(width))

    def forward(
        self,
        z: Tensor,
        embedding: Tensor | None = None,
        eps: Tensor | None = None,
        last_only: bool = False,
    ) -> tuple[list[Tensor], Tensor | None, Tensor | None]:
        """The pictures from small to large (or the largest alone), mu and log variance."""
        code, mu, logvar = z, None, None
        if self.ca_net is not None:
            code, mu, logvar = self.ca_net(embedding, eps)
            z = torch.cat([code, z], 1)
        return self.pictures(self.h_net1(z), code, last_only), mu, logvar

    def pictures(self, hidden: Tensor, code: Tensor, last_only: bool = False) -> list[Tensor]:
        """From the first stage's map on."""
        images = []
        for stage in range(1, self.stages + 1):
            if stage > 1:
                hidden = getattr(self, f"h_net{stage}")(hidden, code)
            if stage == self.stages or not last_only:
                images.append(getattr(self, f"img_net{stage}")(hidden))
        return images


class D_NET(Trunk):
    """Judges pictures of one size. With `code_dim` it also judges whether they match a code."""

    size: int

    def __init__(self, width: int, code_dim: int | None = None) -> None:
        super().__init__(self.size, width)
        self.code_dim = code_dim
        self.logits = Logits(self.channels)
        if code_dim is not None:
            self.jointConv = JointKeep(self.channels, code_dim, self.channels)
            self.uncond_logits = Logits(self.channels)

    def conditional(self, features: Tensor, code: Tensor) -> Tensor:
        """Logits for "real, and matches the code"."""
        return self.logits(self.jointConv(features, code))

    def conditional_of(self, *pairs: tuple[Tensor, Tensor]) -> list[Tensor]:
        """`conditional` of each pair of features and code, in less time."""
        features, codes = zip(*pairs, strict=True)
        return [self.logits(joint) for joint in self.jointConv.each(features, codes)]

    def unconditional(self, features: Tensor) -> Tensor:
        """Logits for "real"."""
        return self.logits(features) if self.code_dim is None else self.uncond_logits(features)

    def forward(self, image: Tensor, code: Tensor | None = None) -> list[Tensor]:
        """Logits in the original's order: conditional, if there is a code, then unconditional."""
        features = self.features(image)
        if code is None:
            return [self.unconditional(features)]
        return [self.conditional(features, code), self.unconditional(features)]


class D_NET16(D_NET):
    size = 16


class D_NET32(D_NET):
    size = 32


class D_NET64(D_NET):
    size = 64


class D_NET128(D_NET):
    size = 128


class D_NET256(D_NET):
    size = 256


class D_NET512(D_NET):
    size = 512


class D_NET1024(D_NET):
    size = 1024


def discriminator(size: int, width: int, code_dim: int | None = None) -> D_NET:
    kinds = (D_NET16, D_NET32, D_NET64, D_NET128, D_NET256, D_NET512, D_NET1024)
    return {kind.size: kind for kind in kinds}[size](width, code_dim)
