"""The latent format: all that one generator needs to draw one picture again."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
from torch import nn

from ganstack.data.loader import Batch
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.metrics.networks.network import weights_hash
from ganstack.storage.weights import require_version

VERSION = 1

_HEADER = "ganstack.latent"


def fingerprint(network: nn.Module) -> str:
    """The same for the same weights, in a run folder or exported."""
    return weights_hash(network)[:16]


@dataclass(frozen=True)
class LatentFile:
    generator: str
    """Its fingerprint."""
    latent: Batch
    """A batch of one. The file holds each tensor without that dimension."""

    def write(self, path: Path) -> None:
        header = json.dumps({"version": VERSION, "generator": self.generator})
        tensors = {name: value[0].cpu().contiguous() for name, value in self.latent.items()}
        with atomic(path) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, {_HEADER: header}))

    @classmethod
    def read(cls, path: Path) -> "LatentFile":
        if not path.is_file():
            raise GanstackError(f"{path}: there is no such file. Check the path.")
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})[_HEADER])
                require_version(header["version"], VERSION, path)
                names = file.keys()
                return cls(
                    header["generator"], {n: file.get_tensor(n)[None].float() for n in names}
                )
        except (KeyError, TypeError, ValueError, OSError, safetensors.SafetensorError):
            raise GanstackError(
                f"{path}: this is not a whole latent. "
                "Give a .safetensors file that `ganstack project` or `ganstack blend` wrote."
            ) from None
