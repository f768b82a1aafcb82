"""Parquet files with a column of encoded pictures, as the Hugging Face Hub serves them."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ganstack.data.sources import columns
from ganstack.data.sources.collect import Collection, Item, split_mentioned
from ganstack.data.storage import check_expansion, derived_path, file_stamp, is_safe
from ganstack.data.tree import Tree, base, is_picture, stem
from ganstack.errors import GanstackError
from ganstack.files import atomic

_SAMPLE_ROWS = 50
_PICTURES_AT_ONCE = 64


def read(tree: Tree, name: str) -> Collection | None:
    files = tree.ending(".parquet")
    if not files:
        return None
    found = Collection("Parquet files")
    for file in files:
        add_file(found, tree, file, split_mentioned(file) or "train")
    return found


def add_file(found: Collection, tree: Tree, name: str, split: str) -> None:
    path, place = tree.file(name), tree.place(name)
    with _opened(path, place) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(Path(place), path.stat().st_size, sum(g.total_byte_size for g in groups))
        schema = file.schema_arrow
        picture = _picture_column(schema, place)
        wanted = [field.name for field in schema if not _is_bulky(field.type)]
        if str(schema.field(picture).type).startswith("struct"):
            wanted.append(f"{picture}.path")
        rows = file.read(wanted).to_pylist() if wanted else []
        rows = rows or [{}] * file.metadata.num_rows
    if not rows:
        return
    chosen = columns.Columns.choose(picture, rows[:_SAMPLE_ROWS], place)
    found.class_names |= _class_names(schema.metadata or {}, chosen.label)
    pictures = _Pictures(path, place, picture, len(rows))
    for index, row in enumerate(rows):
        given = base(str((row.get(picture) or {}).get("path")).replace("\\", "/"))
        named = is_picture(given) and is_safe(stem(given))
        key = stem(given) if named else f"{stem(base(name))}/{index:06d}"
        with found.one_item():
            cell = _Cell(pictures, index)
            item = Item(key, cell, chosen.captions_of(row, cell.name), chosen.label_of(row))
            found.add(chosen.split_of(row) or split, item)


@contextmanager
def _opened(path: Path, place: str) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise GanstackError(
            f"{place}: it is damaged, cut short or not Parquet ({error}). Download it again."
        ) from error


def _is_bulky(kind: object) -> bool:
    """Pictures, masks and embeddings."""
    return bool(re.search("binary|list<.*(float|double)", str(kind)))


def _picture_column(schema: Any, place: str) -> str:
    import pyarrow

    names = [
        field.name
        for field in schema
        if str(field.type) in ("binary", "large_binary", "binary_view")
        or (pyarrow.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
    ]
    preferred = names if len(names) == 1 else columns.matching(names, columns.PICTURE)
    if not preferred:
        raise GanstackError(
            f"{place}: it needs a column named `image` that holds the pictures themselves, not "
            f"their addresses. Its columns are {', '.join(schema.names)}."
        )
    return preferred[0]


def _class_names(metadata: dict[bytes, bytes], column: str | None) -> dict[int, str]:
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return dict(enumerate(map(str, features[column]["names"])))
    except (LookupError, TypeError, ValueError):
        return {}


class _Pictures:
    """Parquet cannot give one cell cheaply, so the first read copies the column to the cache.

    The copy is the pictures end to end, followed by their offsets.
    """

    def __init__(self, path: Path, place: str, column: str, count: int) -> None:
        self.place, self.stamp = place, file_stamp(path)
        self._path, self._column, self._count = path.absolute(), column, count
        self._copy = derived_path(path, column, ".column")
        self._lock = threading.Lock()

    def read(self, row: int) -> bytes:
        with self._lock:
            if not self._copy.exists():
                self._write_copy()
        with self._copy.open("rb") as file:
            file.seek(8 * (row - self._count - 1), 2)
            start, end = np.frombuffer(file.read(16), "<i8").tolist()
            if start == end:
                raise OSError("the row holds no picture")
            file.seek(start)
            return file.read(end - start)

    def _write_copy(self) -> None:
        offsets = [0]
        with atomic(self._copy) as partial, partial.open("wb") as out:
            for data in self._cells():
                offsets.append(offsets[-1] + out.write(data or b""))
                check_expansion(Path(self.place), self._path.stat().st_size, offsets[-1])
            out.write(np.array(offsets, "<i8").tobytes())

    def _cells(self) -> Iterator[bytes | None]:
        with _opened(self._path, self.place) as file:
            for batch in file.iter_batches(_PICTURES_AT_ONCE, columns=[self._column]):
                for cell in batch.column(0).to_pylist():
                    yield cell["bytes"] if isinstance(cell, dict) else cell


@dataclass(frozen=True, slots=True)
class _Cell:
    pictures: _Pictures
    row: int

    @property
    def name(self) -> str:
        return f"{self.pictures.place}, row {self.row + 1}"

    def stamp(self) -> str:
        return f"{self.pictures.stamp}:{self.row}"

    def read(self) -> bytes:
        return self.pictures.read(self.row)
