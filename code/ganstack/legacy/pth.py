"""The originals' `.pth` files: bare state dicts, which they can read back from us."""

import json
import re
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ganstack.config import read_entries
from ganstack.errors import GanstackError
from ganstack.storage.weights import (
    BATCH_COUNTER,
    load_state,
    read_torch,
    require_version,
    write_torch,
)

NOTES_VERSION = 1
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")


@dataclass(frozen=True)
class Original:
    """A `.pth` file as the originals write it.

    Ours also carry `notes`, such as the text encoder, where `load_state_dict` ignores them.
    """

    state: Mapping[str, Tensor]
    notes: Mapping[str, Any] = field(default_factory=dict)
    prefix: str = ""
    """What the original expects before each key."""
    config: Mapping[str, Any] | None = None
    """Of the run that wrote it: empty if that is not known, and None for another program's file."""

    @classmethod
    def read(cls, path: Path) -> "Original":
        stored = read_torch(path)
        if not isinstance(stored, dict) or not all(
            isinstance(key, str) and isinstance(value, Tensor) for key, value in stored.items()
        ):
            raise GanstackError(f"{path}: expected one network's weights, such as netG_2000.pth.")
        state = {_WRAPPERS.sub("", key): value for key, value in stored.items()}
        if not (ours := getattr(stored, "_metadata", {}).get("ganstack")):
            return cls(state)
        require_version(ours["version"], NOTES_VERSION, path)
        config = json.loads(ours["config"]) if "config" in ours else _config_of_run(path)
        return cls(state, json.loads(ours["notes"]), config=config)

    def write(self, path: Path) -> None:
        # Old PyTorch refuses the counters, and new PyTorch does without them.
        stored = OrderedDict(
            (self.prefix + key, value.detach().cpu().contiguous())
            for key, value in self.state.items()
            if BATCH_COUNTER not in key
        )
        ours = {"version": NOTES_VERSION, "notes": json.dumps(self.notes)}
        if self.config:
            ours["config"] = json.dumps(self.config)
        stored._metadata = {"ganstack": ours}  # type: ignore[attr-defined]
        write_torch(stored, path, legacy=True)


def is_original(path: Path) -> bool:
    return path.suffix.lower() in (".pth", ".pt")


def load_original(network: nn.Module, path: Path) -> None:
    load_state(network, Original.read(path).state, path)


def partner_file(path: Path, own: str, partner: str, named: str) -> Path:
    """The file beside `path` with `partner` in place of `own` in its name, or else `named`.

    That order matters, as the keys in a run's config name the files that it began from.
    """
    beside = path.with_name(path.name.replace(own, partner))
    return Path(named) if named and (beside == path or not beside.exists()) else beside


def _config_of_run(weights: Path) -> dict[str, str]:
    """For a file that does not hold its config, while it still lies in its run folder."""
    folder = weights.resolve().parent
    if folder.name != "Model" or not (file := folder.with_name("config.yml")).is_file():
        return {}
    return {name: entry.text for name, entry in read_entries(file).items()}
