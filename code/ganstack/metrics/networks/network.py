"""What a score looks through: a frozen network, and the facts that identify it."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.sharing import without_folders

PIXELS = "pixels"
_PIXELS_SIDE = 16

Seen = dict[str, Tensor]
"""`features` and, from a classifier, `logits`: a row for each picture."""


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    label: str
    """Its name in tags. Empty for the standard network."""
    weights: str
    """A SHA-256 of its weights."""
    resizing: str
    device: torch.device
    see: Callable[[Tensor], Seen]
    """Takes uint8 pictures, N x 3 x H x W, on `device`."""
    classifies: bool = False
    read: Callable[[Sequence[str]], Tensor] | None = None
    """Puts texts in the space of its features, if it can."""
    architecture: str = ""
    """Its library's name for its kind, if it is a generally pretrained network."""
    normalising: str = ""
    """What is done to the colours before it sees them, if its weights do not say."""

    def describe(self) -> dict[str, Any]:
        return {
            "network": without_folders(self.name),
            "label": self.label,
            "weights_sha256": self.weights,
            "resizing": self.resizing,
        }


@runtime_checkable
class Matcher(Protocol):
    """A trained model that puts pictures and texts in one space, as DAMSM does."""

    def embed_pictures(self, images: Tensor) -> Tensor:
        """Of pictures in [-1, 1], of any size."""

    def embed_texts(self, texts: Sequence[str]) -> Tensor: ...


def from_matcher(name: str, label: str, model: nn.Module, device: torch.device) -> Network:
    weights = weights_hash(model.to(device))
    assert isinstance(model, Matcher)

    def see(pictures: Tensor) -> Seen:
        return {"features": model.embed_pictures(pictures / 127.5 - 1)}

    return Network(name, label_of(label), weights, "its own", device, see, read=model.embed_texts)


def pixels(device: torch.device, side: int | None = None) -> Network:
    """Thumbnails as features: blind to detail, but enough to see a collapse, with no download."""
    label, side = label_of(PIXELS, side), side or _PIXELS_SIDE

    def see(pictures: Tensor) -> Seen:
        return {"features": F.adaptive_avg_pool2d(pictures / 127.5 - 1, side).flatten(1)}

    return Network(PIXELS, label, "", f"area mean to {side} px", device, see)


def label_of(name: str, size: int | None = None) -> str:
    """The last part of a name, in the characters that TensorBoard allows."""
    last = re.sub(r"\.(pth?|bin|safetensors)$", "", re.split(r"[/\\]", name)[-1])
    label = re.sub(r"[^\w.-]", "_", last) or "local"
    return f"{label}_{size}px" if size else label


def weights_hash(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
