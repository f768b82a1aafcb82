"""HDF5 files with an array of pictures, and perhaps arrays of their labels and captions."""

import io
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ganstack.data.reading.captions import cell_captions
from ganstack.data.reading.tree import Tree, base, stem
from ganstack.data.sources import columns
from ganstack.data.sources.collect import Collection, Item, split_called, split_mentioned
from ganstack.data.sources.layouts.hdf5_rows import (
    SMALLEST_SIDE,
    Row,
    Rows,
    holds_pictures,
    opened,
    require_readable,
)
from ganstack.errors import GanstackError
from ganstack.files import decode_text

log = logging.getLogger(__name__)

ENDINGS = (".h5", ".hdf5", ".hdf")
SIGNATURE = b"\x89HDF\r\n\x1a\n"

_PICTURES = r"(image|img|picture|photo|feature)s?|x|data"
_SIZED = r"(data|images?|imgs?)?([0-9]+)(x[0-9]+)?"
_LABELS = r"(label|target|classid)s?|class|category|categories|y|ans"
_CLASS_NAMES = r"(class|label)names|(list)?classes"
_MOST_LISTED = 6


def read(tree: Tree, name: str) -> Collection | None:
    return read_files(tree, tree.ending(*ENDINGS), name)


def read_files(tree: Tree, files: Sequence[str], name: str) -> Collection | None:
    found = Collection("HDF5 arrays")
    reasons = []
    for file in files:
        split = (split_mentioned(file) if len(files) > 1 else None) or "train"
        path, place = tree.file(file), tree.place(file)
        with opened(path, place) as content:
            reader = _Reader(content, path, place, split)
            if reader.add_to(found, stem(base(file)), name, _labels_beside(tree, file)):
                tree.use(file, "pictures")
            else:
                reasons.append(reader.why_empty())
                tree.doubt(file, reasons[-1].removeprefix(f"{place}: ").partition(". Expected")[0])
    if len(reasons) < len(files):
        return found
    if reasons and not tree.pictures:
        raise GanstackError(reasons[0])
    return None


def labels_file(file: str) -> str:
    """Where StyleGAN's data tool keeps the labels of an HDF5 file."""
    return f"{stem(file)}-labels.npy"


def _labels_beside(tree: Tree, file: str) -> tuple[np.ndarray, str] | None:
    if (name := tree.find(labels_file(file))) is None:
        return None
    tree.use(name, "classes")
    try:
        stored = io.BytesIO(tree.read(name, tree.size(name)))
        return np.atleast_1d(np.load(stored, allow_pickle=False)), base(name)
    except (ValueError, EOFError, MemoryError) as error:
        raise GanstackError(
            f"{tree.place(name)}: it is damaged or holds Python objects. "
            "Save a plain array with numpy.save."
        ) from error


class _Reader:
    """The arrays of one open file, by the split that their paths mention."""

    def __init__(self, content: Any, path: Path, place: str, split: str) -> None:
        import h5py

        self._path, self._place, self._split = path, place, split
        self._arrays: dict[str | None, list[Any]] = defaultdict(list)

        def note(name: str, found: Any) -> None:
            if isinstance(found, h5py.Dataset) and found.shape and found.size:
                self._arrays[split_mentioned(name)].append(found)

        content.visititems(note)  # It follows no link to another file.

    def add_to(
        self, found: Collection, prefix: str, wanted: str, beside: tuple[np.ndarray, str] | None
    ) -> bool:
        """Whether the file has any pictures."""
        chosen = {
            split: self._choose(candidates, wanted)
            for split, arrays in self._arrays.items()
            if (candidates := [array for array in arrays if holds_pictures(array)])
        }
        for split, pictures in chosen.items():
            rows, count = Rows(pictures, self._path, self._place), len(pictures)
            arrays = self._arrays[split]
            labels = self._labels(arrays, count, beside if len(chosen) == 1 else None)
            texts = self._captions(arrays, count)
            for index in range(count):
                with found.one_item():
                    row = Row(rows, index)
                    captions = cell_captions([column[index] for column in texts], row.name)
                    item = Item(f"{prefix}/{index:06d}", row, captions, labels[index])
                    found.add(split or self._split, item)
            for names in _called(_CLASS_NAMES, [*self._arrays.get(None, []), *arrays]):
                if _is_text(names) and names.ndim == 1 and len(names) != count:
                    found.class_names |= dict(enumerate(self._read(names).tolist()))
        return bool(chosen)

    def why_empty(self) -> str:
        arrays = [array for split in self._arrays.values() for array in split]
        has = f"It has {_listed(arrays)}." if arrays else "Links to other files are not followed."
        return (
            f"{self._place}: it holds no array of pictures. {has} Expected one that is pictures x "
            f"height x width, from {SMALLEST_SIDE} px, with any channels second or last."
        )

    def _choose(self, arrays: list[Any], wanted: str) -> Any:
        if named := [array for array in arrays if wanted in (array.name[1:], base(array.name))]:
            arrays = named
        elif sized := _called(_SIZED, arrays):
            largest = max(array.size // len(array) for array in sized)
            arrays = [array for array in sized if array.size // len(array) == largest]
        else:
            coloured = [array for array in arrays if array.ndim != 3]
            arrays = _called(_PICTURES, arrays) or coloured or arrays
        if len(arrays) > 1:
            raise GanstackError(
                f"{self._place}: several arrays could be the pictures: {_listed(arrays)}. "
                "Call that one `images`, or set DATASET_NAME to its name."
            )
        return arrays[0]

    def _labels(
        self, arrays: list[Any], count: int, beside: tuple[np.ndarray, str] | None
    ) -> list[int | str | None]:
        named = _called(_LABELS, arrays)
        named += [array for array in _called(_CLASS_NAMES, arrays) if len(array) == count]
        if not (labels := (self._read(named[0]), named[0].name[1:]) if named else beside):
            return [None] * count
        values = self._by_picture(labels[0], labels[1], count)
        values = values.astype({"b": int, "S": str}.get(values.dtype.kind, values.dtype))
        if values.shape[1] == 1 and (values.dtype.kind != "f" or not (values % 1 > 0).any()):
            return [columns.class_label(value) for value in values[:, 0].tolist()]
        if values.dtype.kind in "uif" and np.isin(values, (0, 1)).all() and values.sum(1).max() < 2:
            return [int(row.argmax()) if row.any() else None for row in values]
        if values.size:
            log.warning(
                "%s: %s is not read, as it does not give one class for each picture.",
                *(self._place, labels[1]),
            )
        return [None] * count

    def _captions(self, arrays: list[Any], count: int) -> list[list[list[str]]]:
        """For each array of captions, those of each picture."""
        texts = {_role(array): array for array in arrays if _is_text(array)}
        chosen = [texts[role] for role in columns.caption_columns(list(texts))]
        if not chosen:
            fitting = [array for array in texts.values() if len(array) == count]
            others = [array for array in fitting if not re.fullmatch(_LABELS, _role(array))]
            chosen = [a for a in others if columns.is_prose(self._read(a)[:50].tolist())][:1]
            for array in chosen:
                log.info("%s: taking the array %r as the captions.", self._place, array.name[1:])
        return [self._by_picture(self._read(a), a.name[1:], count).tolist() for a in chosen]

    def _by_picture(self, values: np.ndarray, name: str, count: int) -> np.ndarray:
        if len(values) != count:
            raise GanstackError(
                f"{self._place}: {name} has {len(values):,} rows for {count:,} pictures. "
                "Give it one row for each."
            )
        return values.reshape(count, values.size // count)

    def _read(self, array: Any) -> np.ndarray:
        require_readable(array, self._path, self._place)
        if not _is_text(array):
            return array[()]
        lines = b"\n".join(b" ".join(text.split()) for text in array[()].flat)
        text = decode_text(lines, f"{self._place}, {array.name[1:]}")
        return np.array(text.split("\n"), object).reshape(array.shape)


def _role(array: Any) -> str:
    """What is left of a name such as `train_set_x` or `input_image`."""
    words = re.findall("[a-z]+|[0-9]+", base(array.name).lower())
    return "".join(w for w in words if w not in ("set", "input") and not split_called(w))


def _called(pattern: str, arrays: list[Any]) -> list[Any]:
    return [array for array in arrays if re.fullmatch(pattern, _role(array))]


def _is_text(array: Any) -> bool:
    import h5py

    return h5py.check_string_dtype(array.dtype) is not None


def _listed(arrays: list[Any]) -> str:
    shown = [f"{a.name[1:]} ({' x '.join(map(str, a.shape))})" for a in arrays[:_MOST_LISTED]]
    more = len(arrays) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")
