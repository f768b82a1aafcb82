"""Image encoders: a backbone and, for DAMSM, two layers that map it beside the text's features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.errors import GanstackError
from ganstack.legacy.pth import Original
from ganstack.nn.backbone import create_stages, maps_of
from ganstack.nn.blocks import Down, Encoder, Keep, halvings
from ganstack.nn.specified import Spec, Specified

OFFLINE = (
    "Name a file of its weights with IMAGE.WEIGHTS, or use IMAGE.ENCODER=small, which needs no "
    "download. IMAGE.PRETRAINED=false leaves it random, which only serves to try a setup."
)


class Seen(NamedTuple):
    regions: Tensor
    """B x E x H x W."""
    whole: Tensor
    """B x E."""


class ImageEncoder(Specified, ABC):
    """Takes pictures in [-1, 1], of any size. Without a `dimension` it gives only `features`."""

    def add_heads(self, region_width: int, whole_width: int) -> None:
        self.width = whole_width
        if "dimension" not in self.spec:
            return
        self.emb_features = nn.Conv2d(region_width, self.spec["dimension"], 1, bias=False)
        self.emb_cnn_code = nn.Linear(whole_width, self.spec["dimension"])
        for head in (self.emb_features, self.emb_cnn_code):
            nn.init.uniform_(head.weight, -0.1, 0.1)

    @abstractmethod
    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The backbone's map of regions, and its last map."""

    def load_pretrained(self, file: Path | None) -> None:
        """Fill the backbone from `file`, or else from its download."""

    def features(self, images: Tensor) -> Tensor:
        """B x `width`."""
        return self.maps(images)[1].mean((2, 3))

    def forward(self, images: Tensor) -> Seen:
        regions, last = self.maps(images)
        return Seen(self.emb_features(regions), self.emb_cnn_code(last.mean((2, 3))))


class SmallEncoder(ImageEncoder):
    """A few convolutions that train from nothing. Its regions are 8 to 15 a side."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        widths = [min(24 << level, 192) for level in range(halvings(spec["size"]) - 1)]
        self.early = nn.Sequential(Encoder(widths), Keep(widths[-1], widths[-1]))
        self.late = Down(widths[-1], 2 * widths[-1])
        self.add_heads(widths[-1], 2 * widths[-1])

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        regions = self.early(_resize(images, self.spec["size"]))
        return regions, self.late(regions)


class TimmEncoder(ImageEncoder):
    """Any timm model, frozen. Its regions are the last map with the stride nearest to 16."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.backbone = self._create(pretrained=False).eval().requires_grad_(False)
        strides = self.backbone.feature_info.reduction()
        widths = self.backbone.feature_info.channels()
        self._level = min(reversed(range(len(strides))), key=lambda i: abs(strides[i] - 16))
        self.add_heads(widths[self._level], widths[-1])
        for name in ("mean", "std"):
            values = torch.tensor(self.backbone.pretrained_cfg[name]).view(-1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        images = _resize(images, self.backbone.pretrained_cfg["input_size"][-1])
        maps = maps_of(self.backbone, (images / 2 + 0.5 - self.mean) / self.std)
        return maps[self._level], maps[-1]

    def load_pretrained(self, file: Path | None) -> None:
        source = {"pretrained_cfg_overlay": {"state_dict": read_weights(file)}} if file else {}
        self.backbone.load_state_dict(self._create(pretrained=True, **source).state_dict())

    def _create(self, **options: Any) -> Any:
        return create_stages(self.spec["backbone"], ("inception_v3", "small"), OFFLINE, **options)


def read_weights(file: Path) -> Mapping[str, Tensor]:
    if file.suffix.lower() != ".safetensors":
        return Original.read(file).state
    try:
        return safetensors.torch.load_file(file)
    except (OSError, safetensors.SafetensorError) as error:
        raise GanstackError(f"{file}: cannot load it ({error}). Check IMAGE.WEIGHTS.") from None


def _resize(images: Tensor, size: int) -> Tensor:
    if images.shape[2:] == torch.Size([size, size]):
        return images
    return F.interpolate(images.float(), (size, size), mode="bilinear", antialias=True)
