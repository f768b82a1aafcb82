"""A frozen network from timm, as the maps that it sees in a picture."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from ganstack.errors import GanstackError, suggestion
from ganstack.nn.fast.frozen import specialise

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
_OFFLINE = (
    "Without a connection, give a folder that holds its config.json and weights, as "
    "local-dir:FOLDER."
)


class Backbone(nn.Module):
    """Gives `stages` maps of pictures in [-1, 1]: the first ones of at least that `stride`.

    Without `pretrained` it is random and needs no download, ready for stored weights. Pictures
    are enlarged only for a network that cannot take `size`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, name: str, stages: int, size: int, *, pretrained: bool, stride: int = 4
    ) -> None:
        super().__init__()
        offered = create_stages(name).feature_info
        levels = zip(offered.out_indices, offered.reduction(), strict=True)
        wanted = [index for index, own in levels if own >= stride][:stages]
        if not wanted:
            raise GanstackError(f"The network {name} has no stage with a stride of {stride}.")
        model = create_stages(name, pretrained=pretrained, out_indices=wanted)
        self.model = model.eval().requires_grad_(False)
        for key in ("mean", "std"):
            values = torch.tensor(model.pretrained_cfg[key]).view(-1, 1, 1)
            self.register_buffer(key, values, persistent=False)
        fixed = model.pretrained_cfg.get("fixed_input_size")
        self._side = model.pretrained_cfg["input_size"][-1] if fixed else None

        self._dtype = torch.float32

        probe = torch.rand(2, 3, size, size, generator=torch.Generator().manual_seed(0))
        try:
            self(probe)
        except RuntimeError:  # Convolutions without padding run out of pixels.
            self._side = model.pretrained_cfg["input_size"][-1]
        self._fold_batch_norms(probe)
        self.shapes = [(each.shape[1], each.shape[2]) for each in self(probe)]
        """The channels and the side of each map."""

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def settle(self, device: torch.device, dtype: torch.dtype) -> None:
        """For weights that are final. Its maps then have that type too."""
        self.to(device).model.to(dtype)
        if device.type == "cpu":
            specialise(self.model)
        self._dtype = dtype

    def forward(self, images: Tensor) -> list[Tensor]:
        if self._side:
            images = F.interpolate(images.float(), self._side, mode="bilinear", antialias=True)
        images = (images / 2 + 0.5 - self.mean) / self.std
        images = images.to(self._dtype).contiguous(memory_format=torch.channels_last)
        return maps_of(self.model, images)

    def _fold_batch_norms(self, probe: Tensor) -> None:
        """Each that directly follows a convolution, unless that changes what the network sees."""
        calls: list[tuple[str, Any, Tensor, Tensor]] = []
        hooks = [
            layer.register_forward_hook(
                lambda layer, inputs, output, name=name: calls.append(
                    (name, layer, *inputs, output)
                )
            )
            for name, layer in self.model.named_modules()
            if type(layer) is nn.Conv2d or isinstance(layer, nn.BatchNorm2d)
        ]
        before, plain = self(probe), self.model
        for hook in hooks:
            hook.remove()
        self.model = deepcopy(plain)
        for (conv_name, conv, _, made), (norm_name, norm, read, _) in pairwise(calls):
            if type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d) and read is made:
                self.model.set_submodule(conv_name, fuse_conv_bn_eval(conv, norm))
                # Some of timm's batch norms hold their activation.
                self.model.set_submodule(norm_name, getattr(norm, "act", nn.Identity()))
        if any((a - b).norm() > 1e-3 * b.norm() for a, b in zip(self(probe), before, strict=True)):
            self.model = plain
        self.model.requires_grad_(False).to(memory_format=torch.channels_last)


def resized(images: Tensor, side: int) -> Tensor:
    """Shrinking by a whole factor is a plain mean, which is far faster than a filter."""
    if images.shape[-1] == side:
        return images
    if images.shape[-1] % side == 0:
        rows = images.unflatten(2, (side, -1)).mean(3)
        return F.avg_pool2d(rows, (1, images.shape[-1] // side))
    return F.interpolate(images, side, mode="bilinear", antialias=images.shape[-1] > side)


def create_stages(
    name: str, others: Sequence[str] = (), offline: str = _OFFLINE, **options: Any
) -> Any:
    """A timm network that gives the map of each stage.

    For the messages, `others` are further names that the caller takes, and `offline` is its remedy.
    """
    import timm

    source = name if ":" in name else name.removeprefix("timm/").lower()
    if ":" not in source and not timm.is_model(source):
        hint = suggestion(source, [*others, *timm.list_models()])
        examples = " or ".join([*others, f"a name such as {DEFAULT_BACKBONE}"])
        raise GanstackError(f"There is no timm model {name!r}.{hint} Give {examples}.")
    try:
        # Without its classifier, a network has weights to spare, which timm warns of.
        logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
        return timm.create_model(source, features_only=True, **options)
    except Exception as error:  # The hub's client and timm have no common type for these.
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        raise GanstackError(f"Cannot load the network {name}: {cause}. {offline}") from error


def maps_of(stages: nn.Module, images: Tensor) -> list[Tensor]:
    """With the channels second, where some transformers put them last."""
    last = getattr(stages, "output_fmt", None) == "NHWC"
    return [each.permute(0, 3, 1, 2) if last else each for each in stages(images)]
