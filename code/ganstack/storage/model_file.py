"""The model format: weights, config and assets in one safetensors file."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.sharing import MACHINE_KEYS, without_folders
from ganstack.storage.local_models import Digests, changed_texts, find_again, leave_behind
from ganstack.storage.weights import require_version, state_under

VERSION = 1

_FLOAT16_ERROR = 1e-3
"""Of a tensor's norm. Rounding alone costs under half of this."""


@dataclass(frozen=True)
class ModelFile:
    config: dict[str, Any]
    assets: dict[str, Any]
    state: dict[str, Tensor]
    folders: Digests = field(default_factory=dict)
    """The local networks whose paths the assets leave out."""

    def part(self, name: str) -> dict[str, Tensor]:
        """The weights of one of its networks."""
        return state_under(self.state, name)

    def for_sharing(self) -> "ModelFile":
        """Without a word of this machine."""
        settings = {key: value for key, value in self.config.items() if key not in MACHINE_KEYS}
        config = changed_texts(settings, lambda _, text: without_folders(text))
        assets, folders = leave_behind(self.assets)
        return ModelFile(config, assets, self.state, folders)

    def in_float16(self) -> "ModelFile":
        return replace(self, state={key: _halved(value) for key, value in self.state.items()})

    def encode(self) -> bytes:
        header = {"version": VERSION, "config": self.config, "assets": self.assets}
        if self.folders:
            header["folders"] = self.folders
        tensors = {key: value.detach().cpu().contiguous() for key, value in self.state.items()}
        return safetensors.torch.save(tensors, {"ganstack": json.dumps(header)})

    def write(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_bytes(self.encode())

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["ganstack"])
                require_version(header["version"], VERSION, path)
                names = file.keys()
                state = {name: _widened(file.get_tensor(name)) for name in names}
            config, assets = header["config"], header["assets"]
        except (KeyError, TypeError, ValueError, OSError, safetensors.SafetensorError):
            raise GanstackError(
                f"{path}: this is not a whole ganstack model. "
                "Give a run folder, or a file that `ganstack export` wrote."
            ) from None
        return cls(config, find_again(assets, header.get("folders", {}), path), state)


def _halved(tensor: Tensor) -> Tensor:
    """Biases and statistics are few, and stay. So do weights beyond float16's narrow range."""
    if tensor.dtype != torch.float32 or tensor.ndim < 2:
        return tensor
    half = tensor.half()
    return half if (half.float() - tensor).norm() <= _FLOAT16_ERROR * tensor.norm() else tensor


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype == torch.float16 else tensor
