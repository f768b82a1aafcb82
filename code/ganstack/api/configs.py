"""The ways in which a caller may give a config, and the global one that old scripts expect."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

from ganstack.config import Config, Entry, build, entries_of, find_config, read_entries
from ganstack.recipes import configure
from ganstack.training.keys import COMMON

StrPath = str | PathLike[str]
ConfigSource = StrPath | Mapping[str, Any]

cfg: Config = configure({})
"""For scripts written as the originals are. ganstack never reads it: pass it to `train`."""


def cfg_from_file(filename: StrPath) -> None:
    """Replace the contents of the global `cfg` by a config file or preset."""
    loaded = configure(read_source(filename))
    cfg.clear()
    vars(cfg).clear()  # An EasyDict holds each key twice.
    cfg.update(loaded)


def read_source(source: ConfigSource) -> dict[str, Entry]:
    if isinstance(source, Mapping):
        return entries_of(source, "the config")
    return read_entries(find_config(fspath(source)))


def gpu_ids(gpu: int | str | None) -> str:
    """A caller's `gpu` as a GPU_ID."""
    return build(COMMON, entries_of({"GPU_ID": gpu}, "--gpu")).GPU_ID
