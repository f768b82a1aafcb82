"""Parquet and Arrow files, as the Hugging Face Hub serves them and `save_to_disk` writes them."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ganstack.data.reading.storage import check_expansion, derived_path, file_stamp, is_safe
from ganstack.data.reading.tree import Tree, base, is_picture, stem
from ganstack.data.sources import columns
from ganstack.data.sources.collect import Collection, Item, split_mentioned
from ganstack.data.sources.rows import Row
from ganstack.errors import GanstackError
from ganstack.files import atomic

ENDINGS = (".parquet", ".arrow", ".feather")

_SAMPLE_ROWS = 50
_PICTURES_AT_ONCE = 64


def read(tree: Tree, name: str) -> Collection | None:
    """A file without pictures is a table, or the index of a shard, and is left to those."""
    files = [file for file in tree.ending(*ENDINGS) if _has_pictures(tree, file)]
    if not files:
        return None
    found = Collection("Parquet files")
    for file in files:
        add_file(found, tree, file, split_mentioned(file) or "train")
    return found


def column_names(tree: Tree, name: str) -> list[str]:
    with _opened(tree.file(name), tree.place(name)) as file:
        return list(file.schema.names)


def table_rows(tree: Tree, name: str) -> list[Row]:
    """None of a file that has pictures of its own."""
    with _opened(tree.file(name), tree.place(name)) as file:
        rows = [] if _binary_columns(file.schema) else file.rows()
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def _has_pictures(tree: Tree, name: str) -> bool:
    with _opened(tree.file(name), tree.place(name)) as file:
        if not (found := bool(_binary_columns(file.schema))):
            tree.doubt(name, _needs_pictures(file.schema))
        return found


def add_file(found: Collection, tree: Tree, name: str, split: str) -> None:
    path, place = tree.file(name), tree.place(name)
    tree.use(name, "pictures")
    with _opened(path, place) as file:
        schema = file.schema
        picture = _picture_column(schema, place)
        rows = file.rows(picture)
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
            found.add(chosen.split_of(row, cell.name) or split, item)


class _Parquet:
    def __init__(self, file: Any) -> None:
        self._file, self.schema = file, file.schema_arrow

    def batches(self, names: list[str]) -> Iterator[Any]:
        return self._file.iter_batches(_PICTURES_AT_ONCE, columns=names)

    def rows(self, picture: str = "") -> list[dict[str, Any]]:
        """All but the bulky cells. Of the column `picture`, only the path."""
        wanted = [field.name for field in self.schema if not _is_bulky(field.type)]
        if picture and str(self.schema.field(picture).type).startswith("struct"):
            wanted.append(f"{picture}.path")
        rows = self._file.read(wanted).to_pylist() if wanted else []
        return rows or [{}] * self._file.metadata.num_rows


class _Arrow:
    """The same of a mapped Arrow file."""

    def __init__(self, table: Any) -> None:
        self._table, self.schema = table, table.schema

    def batches(self, names: list[str]) -> Iterator[Any]:
        return iter(self._table.select(names).to_batches(_PICTURES_AT_ONCE))

    def rows(self, picture: str = "") -> list[dict[str, Any]]:
        wanted = [field.name for field in self.schema if not _is_bulky(field.type)]
        rows = self._table.select(wanted).to_pylist() or [{} for _ in range(len(self._table))]
        if f"{picture}.path" in (flat := self._table.flatten()).column_names:
            for row, path in zip(rows, flat[f"{picture}.path"].to_pylist(), strict=True):
                row[picture] = {"path": path}
        return rows


@contextmanager
def _opened(path: Path, place: str) -> Iterator[_Parquet | _Arrow]:
    import pyarrow
    import pyarrow.parquet

    try:
        if path.suffix.lower() in ENDINGS[1:]:
            with pyarrow.memory_map(str(path)) as mapped:
                whole = mapped.read_at(6, 0) == b"ARROW1"
                reader = (pyarrow.ipc.open_file if whole else pyarrow.ipc.open_stream)(mapped)
                yield _Arrow(reader.read_all())
            return
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            expanded = sum(group.total_byte_size for group in groups)
            check_expansion(Path(place), path.stat().st_size, expanded)
            yield _Parquet(file)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise GanstackError(
            f"{place}: it is damaged, cut short or no Parquet or Arrow ({error}). Fetch it again."
        ) from error


def _is_bulky(kind: object) -> bool:
    """Pictures, masks and embeddings."""
    return bool(re.search("binary|list<.*(float|double)", str(kind)))


def _binary_columns(schema: Any) -> list[str]:
    import pyarrow

    return [
        field.name
        for field in schema
        if str(field.type) in ("binary", "large_binary", "binary_view")
        or (pyarrow.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
    ]


def _needs_pictures(schema: Any) -> str:
    return (
        "it needs a column named `image` that holds the pictures themselves, not their addresses. "
        f"Its columns are {', '.join(schema.names)}"
    )


def _picture_column(schema: Any, place: str) -> str:
    names = _binary_columns(schema)
    preferred = names if len(names) == 1 else columns.matching(names, columns.PICTURE)
    if not preferred:
        raise GanstackError(f"{place}: {_needs_pictures(schema)}.")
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
            for batch in file.batches([self._column]):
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
