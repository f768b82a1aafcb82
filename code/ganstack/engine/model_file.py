"""The model format: weights, config and assets in one safetensors file, made for sharing."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ganstack.engine.weights import require_version, state_under
from ganstack.errors import GanstackError
from ganstack.files import atomic

VERSION = 1


@dataclass(frozen=True)
class ModelFile:
    config: dict[str, Any]
    assets: dict[str, Any]
    state: dict[str, Tensor]

    def part(self, name: str) -> dict[str, Tensor]:
        """The weights of one of its networks."""
        return state_under(self.state, name)

    def write(self, path: Path) -> None:
        header = {"version": VERSION, "config": self.config, "assets": self.assets}
        tensors = {key: value.detach().cpu().contiguous() for key, value in self.state.items()}
        with atomic(path) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, {"ganstack": json.dumps(header)}))

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["ganstack"])
                require_version(header["version"], VERSION, path)
                names = file.keys()
                state = {name: file.get_tensor(name) for name in names}
            return cls(header["config"], header["assets"], state)
        except (KeyError, ValueError, OSError, safetensors.SafetensorError):
            raise GanstackError(
                f"{path}: this is not a whole ganstack model. "
                "Give a run folder, or a file that `ganstack export` wrote."
            ) from None
