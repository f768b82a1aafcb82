"""Differentiable augmentation of all that a discriminator sees (Zhao et al., arXiv 2006.10738).

Pictures are in [-1, 1]. Each transform changes each picture with probability `strength`.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ganstack.nn import ada

Transform = Callable[[Tensor, Tensor], Tensor]


def chance(images: Tensor, strength: Tensor) -> Tensor:
    """N x 1 x 1 x 1: whether each picture is chosen."""
    return _uniform(images) < strength


def colour(images: Tensor, strength: Tensor) -> Tensor:
    """Brightness, saturation and contrast."""
    x = images + (_uniform(images) - 0.5)
    x = x.mean(1, keepdim=True).lerp(x, 2 * _uniform(images))
    x = x.mean((1, 2, 3), keepdim=True).lerp(x, 0.5 + _uniform(images))
    return torch.where(chance(images, strength), x, images)


def translation(images: Tensor, strength: Tensor) -> Tensor:
    """By up to an eighth of the side, with zeros behind."""
    chosen = chance(images, strength)
    for axis in (2, 3):
        side = images.shape[axis]
        reach = round(side / 8)
        shift = torch.randint(-reach, reach + 1, chosen.shape, device=images.device)
        source = _places(images, axis) - shift * chosen
        inside = source.clamp(0, side - 1)
        images = images.gather(axis, inside.expand_as(images)) * (source == inside)
    return images


def cutout(images: Tensor, strength: Tensor) -> Tensor:
    """Zeroes a square of half the side, whose centre may be anywhere."""
    hidden = chance(images, strength)
    for axis in (2, 3):
        side = images.shape[axis]
        offset = _places(images, axis) + 0.5 - side * _uniform(images)
        hidden = hidden & (offset.abs() < side / 4)
    return images * ~hidden


TRANSFORMS: dict[str, Transform] = {
    "colour": colour,
    "translation": translation,
    "blit": ada.blit,
    "warp": ada.warp,
    "tint": ada.tint,
    "filter": ada.filter_bands,
    "noise": ada.noise,
    "cutout": cutout,
}
"""In the order in which they apply. ADA's cutout is the same as DiffAugment's."""

_BLIND_TO_CHANNELS = (translation, ada.blit, ada.warp, cutout)

GROUPS = dict.fromkeys(["ada", "bgc"], ("blit", "warp", "tint"))
"""ADA's default, also under its paper's name."""


class Augmenter(nn.Module):
    """With a `target`, its strength adapts as in ADA (Karras et al., arXiv 2006.06676)."""

    strength: Tensor

    def __init__(self, names: Sequence[str], strength: float, target: float = 0) -> None:
        super().__init__()
        self._transforms = [transform for name, transform in TRANSFORMS.items() if name in names]
        self._target = target
        self.register_buffer("strength", torch.tensor(strength))

    def forward(self, images: Tensor, twins: bool = False) -> Tensor:
        """With `twins`, the batch's second half is moved and cut exactly as its first is."""
        with torch.autocast(images.device.type, enabled=False):
            for transform in self._transforms:
                if twins and transform in _BLIND_TO_CHANNELS:
                    joined = torch.cat(images.float().chunk(2), 1)
                    images = torch.cat(transform(joined, self.strength).chunk(2, 1))
                else:
                    images = transform(images.float(), self.strength)
        return images

    def adapt(self, real_sign: Tensor, stride: float) -> None:
        """`real_sign` is the mean sign of real pictures' logits, which overfitting drives to 1."""
        direction = (real_sign - self._target).sign().nan_to_num()
        self.strength.add_(stride * direction).clamp_(0, 1)


def _uniform(images: Tensor) -> Tensor:
    return torch.rand(len(images), 1, 1, 1, device=images.device)


def _places(images: Tensor, axis: int) -> Tensor:
    """The numbers of the rows or the columns, shaped to broadcast."""
    places = torch.arange(images.shape[axis], device=images.device)
    return places[:, None] if axis == 2 else places
