"""FineGAN: a generator that paints in three layers, and a discriminator for each layer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ganstack.toolkit.nn import (
    RGB,
    JointSame,
    Keep,
    Logits,
    Mask,
    Res,
    Same,
    Stem,
    Trunk,
    Up,
    halvings,
    leaky,
    stem_widths,
)

# Kernel and stride of the patch discriminator's layers, by picture size. The original's is 128,
# and at each size a cell sees about a quarter of the picture's width.
_PATCH_LAYERS = {
    128: ((4, 2), (4, 2), (4, 1), (4, 1)),
    64: ((4, 2), (4, 2), (3, 1), (1, 1)),
    32: ((4, 2), (3, 1), (1, 1), (1, 1)),
}


class Layer(NamedTuple):
    """What one stage paints, and where."""

    foreground: Tensor
    mask: Tensor

    def masked(self) -> Tensor:
        return self.mask * self.foreground

    def over(self, ground: Tensor) -> Tensor:
        return torch.lerp(ground, self.foreground, self.mask)


class Painting(NamedTuple):
    background: Tensor
    parent: Layer
    child: Layer

    def stages(self) -> list[Tensor]:
        """The picture as each of the three layers is laid on it."""
        with_parent = self.parent.over(self.background)
        return [self.background, with_parent, self.child.over(with_parent)]

    def parts(self) -> dict[str, Tensor]:
        """The original's nine pictures, under its names and in its order, all in [-1, 1]."""
        _, parent_final, child_final = self.stages()
        return {
            "background": self.background,
            "parent_final": parent_final,
            "child_final": child_final,
            "parent_foreground": self.parent.foreground,
            "child_foreground": self.child.foreground,
            "parent_mask": 2 * self.parent.mask - 1,
            "child_mask": 2 * self.child.mask - 1,
            "parent_foreground_masked": self.parent.masked(),
            "child_foreground_masked": self.child.masked(),
        }


def as_scene(background: Tensor, size: int) -> Tensor:
    return interpolate(background, size, mode="bilinear", align_corners=True)


class SteepMask(Mask):
    """At a `contrast` of 0 this is the original's mask, which is half open where its map is blank.

    More makes it steeper, and shuts it there.
    """

    def __init__(self, inputs: int, contrast: float) -> None:
        super().__init__(inputs)
        self.contrast = contrast

    def forward(self, x: Tensor) -> Tensor:
        convolution, sigmoid = self.img
        return sigmoid((1 + self.contrast) * convolution(x) - self.contrast)


class Refine(nn.Module):
    """Reads a code, refines the map, and halves its width. It keeps the size, or `grows` it."""

    def __init__(self, width: int, code_dim: int, residuals: int, grows: bool = False) -> None:
        super().__init__()
        self.jointConv = JointSame(width, code_dim, width)
        self.residual = nn.Sequential(*(Res(width) for _ in range(residuals)))
        self.samesample = (Up if grows else Same)(width, width // 2)

    def forward(self, hidden: Tensor, code: Tensor) -> Tensor:
        return self.samesample(self.residual(self.jointConv(hidden, code)))


class G_NET(nn.Module):
    """The generator. Codes are one-hot, and there are as many background codes as child codes."""

    def __init__(
        self,
        *,
        width: int,
        z_dim: int,
        parents: int,
        children: int,
        size: int = 128,
        residuals: int = 2,
        mask_contrast: float = 0,
    ) -> None:
        super().__init__()
        widths = stem_widths(min(size // 2, 64), width)  # No wider than the original's.
        widths += [width] * (halvings(size) + 1 - len(widths))
        self.h_net1_bg = Stem(children + z_dim, widths)
        self.img_net1_bg = RGB(width)
        self.h_net1 = Stem(parents + z_dim, widths)
        self.h_net2 = Refine(width, parents, residuals)
        self.img_net2, self.img_net2_mask = RGB(width // 2), SteepMask(width // 2, mask_contrast)
        self.h_net3 = Refine(width // 2, children, residuals)
        self.img_net3, self.img_net3_mask = RGB(width // 4), SteepMask(width // 4, mask_contrast)

    def forward(self, z: Tensor, background: Tensor, parent: Tensor, child: Tensor) -> Painting:
        ground = self.img_net1_bg(self.h_net1_bg(torch.cat([background, z], 1)))
        return Painting(ground, *self.subject(z, parent, child))

    def subject(self, z: Tensor, parent: Tensor, child: Tensor) -> tuple[Layer, Layer]:
        """The parent and child layers, which owe nothing to the background."""
        shape = self.h_net2(self.h_net1(torch.cat([parent, z], 1)), parent)
        texture = self.h_net3(shape, child)
        return (
            Layer(self.img_net2(shape), self.img_net2_mask(shape)),
            Layer(self.img_net3(texture), self.img_net3_mask(texture)),
        )


class PatchD(nn.Module):
    """Judges each patch of a scene: cell i sees `field` pixels from i * `stride` on.

    It is D0 for pictures of `size`, and takes `crop` pixels a side. The `large` one has a further
    layer in front, and takes about twice as many.
    """

    def __init__(self, size: int, width: int, *, large: bool = False) -> None:
        super().__init__()
        layers, widths = list(_PATCH_LAYERS[size]), [width, 2 * width, 4 * width]
        self.crop = size - 2
        if large:
            # The heads are linear and compare nothing, so the layer before them takes their reach.
            *early, (kernel, _), (reach, _) = layers
            layers = [(8, 2), *early, (kernel + reach - 1, 1), (1, 1)]
            widths, self.crop = [width, *widths], 2 * size - 6
        self.field = self.stride = 1
        for kernel, stride in layers:
            self.field += (kernel - 1) * self.stride
            self.stride *= stride
        *body, head = layers
        self.patchgan_img_code_s16 = nn.Sequential()
        inputs = 3
        for outputs, (kernel, stride) in zip(widths, body, strict=True):
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, bias=False)
            self.patchgan_img_code_s16.extend(nn.Sequential(convolution, leaky()))
            inputs = outputs
        self.uncond_logits1 = nn.Sequential(nn.Conv2d(inputs, 1, *head))
        self.uncond_logits2 = nn.Sequential(nn.Conv2d(inputs, 1, *head))

    def forward(self, scene: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logits for "background", and for "real"."""
        features = self.patchgan_img_code_s16(scene)
        return self.uncond_logits1(features), self.uncond_logits2(features)


class CodeHeads(nn.Module):
    """On a trunk's 4 x 4 map: one head tells a picture's code, and the other whether it is real."""

    features: Callable[[Tensor], Tensor]
    features_of: Callable[..., Sequence[Tensor]]

    def add_heads(self, channels: int, codes: int) -> None:
        self.jointConv = Keep(channels, channels)
        self.logits = Logits(channels, codes)
        self.uncond_logits = Logits(channels)

    def code_features(self, image: Tensor) -> Tensor:
        return self.jointConv(self.features(image))

    def code(self, image: Tensor) -> Tensor:
        return self.logits(self.code_features(image))

    def realness(self, image: Tensor) -> Tensor:
        return self.uncond_logits(self.features(image))


class CodeD(Trunk, CodeHeads):
    """D1 and D2."""

    def __init__(self, size: int, width: int, codes: int) -> None:
        super().__init__(size, width)
        self.add_heads(self.channels, codes)
