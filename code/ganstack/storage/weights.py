"""Reading and writing torch files, and loading their state dicts."""

import pickle
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ganstack.errors import GanstackError
from ganstack.files import atomic

BATCH_COUNTER = "num_batches_tracked"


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
    faults = [f"it lacks {key}" for key in own if key not in state and BATCH_COUNTER not in key]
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


def state_under(state: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The part of a state dict that belongs to one submodule, under that module's own keys."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}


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


def _shape(tensor: Tensor) -> str:
    return " x ".join(map(str, tensor.shape)) or "a scalar"
