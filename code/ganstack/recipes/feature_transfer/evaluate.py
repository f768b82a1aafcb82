"""The output files: generated rows, and then the real rows that they were made from."""

import logging
from pathlib import Path

import h5py
import numpy as np

from ganstack.recipes.feature_transfer.model import ROWS_AT_ONCE, FeatureTransfer
from ganstack.recipes.feature_transfer.relations import Relations, read_relations
from ganstack.recipes.feature_transfer.settings import Settings
from ganstack.toolkit import counted
from ganstack.toolkit.data import stream
from ganstack.toolkit.files import atomic, free_paths, require_folder, require_room

log = logging.getLogger(__name__)

SHOTS, ROWS_FOR_A_SHOT = (1, 5, 10, 20), 15


def evaluate(cfg: Settings, model: FeatureTransfer, weights: Path, out: Path | None) -> Path:
    require_folder(folder := out or weights.with_name(f"features_{weights.stem}"))
    model.require_fit(relations := read_relations(cfg.DATA_DIR))
    if cfg.TEST.SETTING == "wholedata":
        sets, copies = {".h5": np.arange(len(relations))}, 1
    else:
        places, copies = _places(relations.labels), ROWS_FOR_A_SHOT
        sets = {f"_{shots}.h5": np.flatnonzero(places < shots) for shots in SHOTS}
    paths = free_paths(folder, cfg.TEST.SETTING, *sets, joint="~")
    for path, items in zip(paths, sets.values(), strict=True):
        with atomic(path) as scratch:
            needed = 4 * (copies + 1) * len(items) * (model.size + 1)
            require_room(folder, needed, path.name, "Free some space, or give an --output_dir.")
            with h5py.File(scratch, "w") as file:
                _fill(file, cfg, model, relations, items, copies)
        log.info("%s: %d generated rows, then %d real ones.", path, copies * len(items), len(items))
    return folder


def _places(labels: np.ndarray) -> np.ndarray:
    """For each item, how many of its predicate come before it."""
    order, places = np.argsort(labels, kind="stable"), np.empty_like(labels)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places


def _fill(
    file: h5py.File,
    cfg: Settings,
    model: FeatureTransfer,
    relations: Relations,
    items: np.ndarray,
    copies: int,
) -> None:
    """Each round of generated rows has the items in their order, as the real rows do."""
    count, pairs, rng = len(items), relations.pairs, stream(cfg.SEED, "evaluate")
    file.attrs["generated"] = copies * count
    file["pre_label"] = np.tile(relations.labels[items], copies + 1).astype(np.int32)
    features = file.create_dataset("feature", ((copies + 1) * count, model.size), np.float32)
    for first in counted(range(0, count, ROWS_AT_ONCE), "Generating"):
        rows = items[first : first + ROWS_AT_ONCE]
        b, starts = relations.real(rows), rng.integers(pairs, size=len(rows))
        for copy in range(copies):
            if cfg.TEST.PAIRS == "own":  # Once the pairs are used up, their halves change partners.
                turns = starts + copy, starts + copy + copy // pairs
                a = relations.random(*(rows * pairs + turn % pairs for turn in turns))
            else:
                a = relations.random(rng.integers(len(relations) * pairs, size=len(rows)))
            features[(top := copy * count + first) : top + len(rows)] = model.transfer(a, b)
        features[(top := copies * count + first) : top + len(rows)] = b
