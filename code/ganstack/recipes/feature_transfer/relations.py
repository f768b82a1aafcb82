"""The input file: its checks, and the vectors a, b and c of each item."""

import hashlib
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ganstack.recipes.feature_transfer.made_up import made_up
from ganstack.toolkit import GanstackError, counted
from ganstack.toolkit.data import Dataset, Record, RowOf, Split
from ganstack.toolkit.hdf5 import array_called, mapped, opened, read_array

MAX_ITEMS, MAX_VALUES, MAX_PAIRS, MAX_LABEL = 5_000_000, 65_536, 1000, 65_535

_REAL, _RANDOM = ("sub_fea", "obj_fea"), ("ran_sub_fea", "ran_obj_fea")
_LABELS, _REFERENCES = "pre_label", "ref_ind"
_NAMES = (*_REAL, *_RANDOM, _LABELS, _REFERENCES)
_BUILT_IN = 4000
_BLOCK_VALUES = 2**22
_HELP = "docs/recipes/feature_transfer.md shows how to make the file."


class Relations:
    """Every item of a file. The features stay on the disk until their rows are asked for."""

    def __init__(self, arrays: Mapping[str, np.ndarray], place: str) -> None:
        self.place, self.labels, self.references = place, arrays[_LABELS], arrays[_REFERENCES]
        tables = {n: arrays[n].reshape(-1, arrays[n].shape[-1]) for n in (*_REAL, *_RANDOM)}
        self._real, self._random = ([tables[name] for name in names] for names in (_REAL, _RANDOM))
        self.size = sum(half.shape[1] for half in self._real)
        self.pairs = len(self._random[0]) // len(self)
        """How many random pairs each item has. Those of item i start at row i x pairs."""
        sums = [_checksum_of_finite(arrays[name], f"{place}: {name}") for name in _NAMES]
        self.digest = " ".join(map(str, sums))

    def __len__(self) -> int:
        return len(self.labels)

    def real(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([half[rows] for half in self._real], -1, dtype=np.float32)

    def random(self, subjects: np.ndarray, objects: np.ndarray | None = None) -> np.ndarray:
        """By rows of the random pairs. Without `objects`, each subject keeps its own."""
        objects = subjects if objects is None else objects
        halves = self._random[0][subjects], self._random[1][objects]
        return np.concatenate(halves, -1, dtype=np.float32)

    def name(self, row: int) -> str:
        return f"{self.place}[{row}]"

    def stamp(self, row: int) -> str:
        return f"{self.digest}:{row}"

    def read(self, row: int) -> bytes:
        return b"".join(half[row].tobytes() for half in self._real)


@dataclass(frozen=True, kw_only=True)
class Items(Dataset):
    """Its records are the items that have a reference."""

    relations: Relations


def read_items(location: str) -> Items:
    relations, records = read_relations(location), []
    for row in np.flatnonzero(relations.references >= 0).tolist():
        # By content, so that an item and its copy are held out together, in any order of rows.
        key = hashlib.sha256(relations.read(row)).hexdigest()[:16]
        label = int(relations.labels[row])
        records.append(Record(key, RowOf(relations, row), label=label, row=row))
    if len(records) < 2:
        raise GanstackError(
            f"{relations.place}: training and scores need 2 or more items whose {_REFERENCES} is "
            f"not -1, and it has {len(records)}. Give them the rows of their reference examples."
        )
    splits = {"train": Split("train", records)}
    return Items(Path(relations.place), "Features", splits, relations=relations)


def rows_of(split: Split) -> np.ndarray:
    return np.array([record.row for record in split.records])


def read_relations(location: str) -> Relations:
    if built_in := re.fullmatch(r"builtin:relations(?::([1-9][0-9]{0,4}))?", location):
        return Relations(made_up(int(built_in[1] or _BUILT_IN)), location)
    if not location:
        raise GanstackError(
            "No features are named. Pass --data_dir FILE.h5, or try --cfg demo_feature_transfer."
        )
    if not (path := Path(location).expanduser()).is_file():
        raise GanstackError(
            f"{location}: this is not a file. Feature transfer takes no pictures, but one HDF5 "
            f"file of features, or builtin:relations. {_HELP}"
        )
    with opened(path, place := str(path)) as file:
        found: dict[str, Any] = {name: array_called(file, name, place) for name in _NAMES}
        if missing := [name for name in _NAMES if found[name] is None]:
            raise GanstackError(f"{place}: it has no array {', '.join(missing)}. {_HELP}")
        count = _check_shapes(found, place)
        arrays = {
            name: _whole_numbers(read_array(found[name], place), low, high, f"{place}: {name}")
            for name, low, high in ((_LABELS, 0, MAX_LABEL), (_REFERENCES, -1, count - 1))
        }
        for name in counted((*_REAL, *_RANDOM), "Reading the features"):
            arrays[name] = mapped(found[name], place)
    return Relations(arrays, place)


def _check_shapes(arrays: Mapping[str, Any], place: str) -> int:
    """Returns the number of items."""
    shapes = {name: array.shape or () for name, array in arrays.items()}

    def require(name: str, fits: bool, expected: str) -> None:
        if not fits:
            raise GanstackError(
                f"{place}: {name} has the shape {shapes[name]}, but must be {expected}. {_HELP}"
            )

    for name, array in arrays.items():
        if array.dtype.kind not in "fiu":
            raise GanstackError(f"{place}: {name} does not hold plain numbers. {_HELP}")
    for name in _REAL:
        rows, values = shapes[name] if len(shapes[name]) == 2 else (0, 0)
        limits = f"1 to {MAX_ITEMS:,} items x 1 to {MAX_VALUES:,} values"
        require(name, 0 < rows <= MAX_ITEMS and 0 < values <= MAX_VALUES, limits)
    count = shapes[_REAL[0]][0]
    for name in (_REAL[1], _LABELS, _REFERENCES):
        shape = shapes[name][:1] if name in _REAL else shapes[name]
        require(name, shape in ((count,), (count, 1)), f"one row for each of the {count} items")
    widths = [shapes[name][1] for name in _REAL]
    pairs = (arrays[_RANDOM[0]].size or 0) // (count * widths[0])
    for name, width in zip(_RANDOM, widths, strict=True):
        fits = shapes[name] in ((count * pairs, width), (count, pairs, width))
        expected = f"({count} x k, {width}), for the same k of 1 to {MAX_PAIRS} pairs in both"
        require(name, fits and 0 < pairs <= MAX_PAIRS, expected)
    return count


def _whole_numbers(column: np.ndarray, low: int, high: int, place: str) -> np.ndarray:
    values = column.ravel().astype(np.float64)
    if not (good := (values >= low) & (values <= high) & (values == values.round())).all():
        row = good.argmin()
        raise GanstackError(
            f"{place}[{row}] is {column.flat[row]}, but takes a whole number from {low} to {high}. "
            "Count from 0."
        )
    return values.astype(np.int64)


def _checksum_of_finite(array: np.ndarray, place: str) -> int:
    checksum, rows = 0, max(1, _BLOCK_VALUES // array[0].size)
    for first in range(0, len(array), rows):
        with np.errstate(over="ignore"):
            block = array[first : first + rows].astype(np.float32, order="C")
        if not (finite := np.isfinite(block).reshape(len(block), -1).all(1)).all():
            raise GanstackError(
                f"{place}[{first + finite.argmin()}] has a value that is not finite, or too large "
                "for float32. Mend that row, or leave its item out."
            )
        checksum = zlib.crc32(block.data, checksum)
    return checksum
