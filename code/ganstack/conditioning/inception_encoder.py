"""The originals' image encoder: a frozen Inception-v3, under torchvision's keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.conditioning.image_encoders import OFFLINE, ImageEncoder, read_weights
from ganstack.errors import GanstackError
from ganstack.nn.specified import Spec
from ganstack.storage.weights import load_state

INCEPTION_SIZE = 299


class FrozenUnit(nn.Module):
    """Convolution, batch norm and ReLU. The norm never moves, so it is folded into the kernel."""

    def __init__(self, inputs: int, outputs: int, **shape: Any) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, bias=False, **shape)
        self.bn = nn.BatchNorm2d(outputs, eps=0.001)
        nn.init.kaiming_uniform_(self.conv.weight)  # Random features then keep their scale.
        self.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        conv, bn = self.conv, self.bn
        assert bn.running_mean is not None and bn.running_var is not None
        scale = bn.weight * torch.rsqrt(bn.running_var + bn.eps)
        kernel, bias = conv.weight * scale.view(-1, 1, 1, 1), bn.bias - bn.running_mean * scale
        return F.conv2d(x, kernel, bias, conv.stride, conv.padding).relu_()


class CNN_ENCODER(ImageEncoder):
    def __init__(self, spec: Spec) -> None:
        from torchvision.models import inception as blocks

        super().__init__(spec)
        unit = FrozenUnit
        to_regions = {
            "Conv2d_1a_3x3": unit(3, 32, kernel_size=3, stride=2),
            "Conv2d_2a_3x3": unit(32, 32, kernel_size=3),
            "Conv2d_2b_3x3": unit(32, 64, kernel_size=3, padding=1),
            "maxpool1": nn.MaxPool2d(3, 2),
            "Conv2d_3b_1x1": unit(64, 80, kernel_size=1),
            "Conv2d_4a_3x3": unit(80, 192, kernel_size=3),
            "maxpool2": nn.MaxPool2d(3, 2),
            "Mixed_5b": blocks.InceptionA(192, 32, unit),
            "Mixed_5c": blocks.InceptionA(256, 64, unit),
            "Mixed_5d": blocks.InceptionA(288, 64, unit),
            "Mixed_6a": blocks.InceptionB(288, unit),
            "Mixed_6b": blocks.InceptionC(768, 128, unit),
            "Mixed_6c": blocks.InceptionC(768, 160, unit),
            "Mixed_6d": blocks.InceptionC(768, 160, unit),
            "Mixed_6e": blocks.InceptionC(768, 192, unit),
        }
        onwards = {
            "Mixed_7a": blocks.InceptionD(768, unit),
            "Mixed_7b": blocks.InceptionE(1280, unit),
            "Mixed_7c": blocks.InceptionE(2048, unit),
        }
        for name, layer in (to_regions | onwards).items():
            self.add_module(name, layer)
        self._to_regions, self._onwards = list(to_regions), list(onwards)
        self.add_heads(768, 2048)

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # The released encoders come from PyTorch 0.3, which aligned the corners.
        x = F.interpolate(images, (INCEPTION_SIZE,) * 2, mode="bilinear", align_corners=True)
        # No kernel here needs a gradient, and all else is faster with the channels last.
        x = x.contiguous(memory_format=torch.channels_last)
        for name in self._to_regions:
            x = getattr(self, name)(x)
        regions = x
        for name in self._onwards:
            x = getattr(self, name)(x)
        return regions, x

    def load_pretrained(self, file: Path | None) -> None:
        state = read_weights(file) if file else _download()
        trunk = {k: v for k, v in state.items() if not k.startswith(("AuxLogits.", "fc.", "emb_"))}
        heads = {k: v for k, v in self.state_dict().items() if k.startswith("emb_")}
        load_state(self, trunk | heads, file or Path("The download of Inception-v3"))


def _download() -> Mapping[str, Tensor]:
    from torchvision.models import Inception_V3_Weights

    url = Inception_V3_Weights.IMAGENET1K_V1.url
    try:
        return torch.hub.load_state_dict_from_url(
            url, map_location="cpu", check_hash=True, weights_only=True
        )
    except (OSError, RuntimeError) as error:
        raise GanstackError(
            f"Cannot download Inception-v3 from {url}: {error}. {OFFLINE}"
        ) from None
