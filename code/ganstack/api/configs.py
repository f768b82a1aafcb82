"""The ways in which a caller may give a config, and the global one that old scripts expect."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from easydict import EasyDict

from ganstack.config import Config, Entry, entries_of, find_config, read_entries
from ganstack.config.keys import nest
from ganstack.recipes import add_recipe, configure
from ganstack.storage.hub import from_hub, repository
from ganstack.storage.run_folder import RunFolder

StrPath = str | PathLike[str]
ConfigSource = StrPath | Mapping[str, Any]

cfg = EasyDict(nest(configure({})))
"""For scripts written as the originals are. ganstack never reads it: pass it to `train`."""


def cfg_from_file(filename: StrPath) -> None:
    """Replace the contents of the global `cfg` by a config file or preset."""
    loaded = configure(read_to_train(filename, {}))
    cfg.clear()
    vars(cfg).clear()  # An EasyDict holds each key twice.
    cfg.update(nest(loaded))


def read_source(source: ConfigSource) -> dict[str, Entry]:
    if isinstance(source, Mapping):
        return entries_of(source, "the config")
    return read_entries(find_config(fspath(source)))


def read_to_train(source: ConfigSource, changes: Mapping[str, Entry]) -> dict[str, Entry]:
    """A config under `changes`. If RECIPE is a file it is run, unless a run folder names it."""
    if isinstance(source, Mapping) or not _is_stored(find_config(fspath(source))):
        entries = with_recipe_file({**read_source(source), **changes})
    else:
        entries = read_source(source) | with_recipe_file(changes)
    # A run records its paths whole, which would turn a repository's id into a folder's name.
    if (start := entries.get("TRAIN.NET_G")) and repository(start.text):
        entries["TRAIN.NET_G"] = Entry(str(from_hub(start.text)), start.place)
    return entries


def with_recipe_file(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """For what the user wrote: a RECIPE that is a file is run, and replaced by its name."""
    if (named := entries.get("RECIPE")) and named.text.endswith(".py"):
        return {**entries, "RECIPE": Entry(add_recipe(named.text), named.place)}
    return dict(entries)


def _is_stored(config: Path) -> bool:
    run = RunFolder(config.parent)
    return config == run.config and run.weights.is_dir()


def gpu_ids(gpu: int | str | None) -> str:
    """A caller's `gpu` as a GPU_ID."""
    return Config.parse(entries_of({"GPU_ID": gpu}, "--gpu")).GPU_ID
