"""Reading and writing torch files, and the originals' bare state dicts."""

import json
import pickle
import re
import warnings
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ganstack.config import read_entries
from ganstack.errors import GanstackError
from ganstack.files import atomic

NOTES_VERSION = 1
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
_COUNTER = "num_batches_tracked"


def read_torch(path: Path) -> Any:
    """Tensors and plain values only: no code runs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GanstackError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None
    except Exception as error:  # Damage surfaces as nearly any type.
        refused = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
        cause = (
            "it holds Python objects, and loading those could run code. Save its state_dict()"
            if refused
            else "it is cut short or is not a PyTorch file. Copy or download it again"
        )
        raise GanstackError(f"{path}: cannot load it: {cause}.") from None


def write_torch(value: Any, path: Path, *, legacy: bool = False) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        try:
            torch.save(value, file, _use_new_zipfile_serialization=not legacy)
        except RuntimeError as error:  # How torch reports a failed write.
            raise error.__context__ or OSError("the write was cut short") from None


def load_state(network: nn.Module, state: Mapping[str, Tensor], source: Path) -> None:
    """A strict load that says in one line why a file does not fit."""
    own = network.state_dict()
    faults = [f"it lacks {key}" for key in own if key not in state and _COUNTER not in key]
    faults += [f"the network has no {key}" for key in state if key not in own]
    faults += [
        f"{key} is {_shape(state[key])} in the file but {_shape(own[key])} in the network"
        for key in own
        if key in state and state[key].shape != own[key].shape
    ]
    if faults:
        more = f" (and {len(faults) - 1} more differences)" if len(faults) > 1 else ""
        raise GanstackError(
            f"{source} does not fit the config: {faults[0]}{more}. "
            "Use the sizes that it was trained with."
        )
    network.load_state_dict({**own, **state})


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
            if _COUNTER not in key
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


def state_under(state: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The part of a state dict that belongs to one submodule, under that module's own keys."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}


def partner_file(path: Path, own: str, partner: str, named: str) -> Path:
    """The file beside `path` with `partner` in place of `own` in its name, or else `named`.

    That order matters, as the keys in a run's config name the files that it began from.
    """
    beside = path.with_name(path.name.replace(own, partner))
    return Path(named) if named and (beside == path or not beside.exists()) else beside


def number_in_name(path: Path) -> int | None:
    """The 2000 of netG_2000.pth."""
    match = re.search(r"_(\d+)$", path.stem)
    return int(match[1]) if match else None


def require_version(found: int, newest: int, path: Path) -> None:
    if found > newest:
        raise GanstackError(
            f"{path}: it has format version {found}, and this ganstack reads up to {newest}. "
            "Upgrade ganstack."
        )


def _config_of_run(weights: Path) -> dict[str, str]:
    """For a file that does not hold its config, while it still lies in its run folder."""
    folder = weights.resolve().parent
    if folder.name != "Model" or not (file := folder.with_name("config.yml")).is_file():
        return {}
    return {name: entry.text for name, entry in read_entries(file).items()}


def _shape(tensor: Tensor) -> str:
    return " x ".join(map(str, tensor.shape)) or "a scalar"
