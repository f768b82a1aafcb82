"""Parquet and Arrow files, as the Hugging Face Hub serves them and `save_to_disk` writes them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ganstack.data.reading.storage import check_expansion, copied, derived_path, file_stamp, is_safe
from ganstack.data.reading.tree import Tree, base, is_picture, stem
from ganstack.data.record import RowOf
from ganstack.data.sources import columns
from ganstack.data.sources.collect import Collection, Item, split_mentioned
from ganstack.data.sources.rows import Row
from ganstack.errors import GanstackError

ENDINGS = (".parquet", ".arrow", ".feather")
SIGNATURE = b"PAR1"

_SAMPLE_ROWS = 50
_ROWS_AT_ONCE = 64
_BULKY = re.compile("binary|list<.*(float|double)")
"""The types of pictures, masks and embeddings."""


class _File(NamedTuple):
    schema: Any
    length: int
    batches: Callable[[list[str]], Iterable[Any]]
    """Of the named columns. `image.path` leaves the other fields of `image` unread."""


def read(tree: Tree, name: str, files: Sequence[str] = ()) -> Collection | None:
    """`files` are the train split. One without pictures may be a table or a shard's index."""
    found = Collection("Parquet files")
    pictured = [
        _add_file(found, tree, file, "train" if files else split_mentioned(file) or "train")
        for file in files or tree.ending(*ENDINGS)
    ]
    return found if any(pictured) else None


def column_names(tree: Tree, name: str) -> list[str]:
    with _opened(tree.file(name), tree.place(name)) as file:
        return list(file.schema.names)


def table_rows(tree: Tree, name: str) -> list[Row]:
    """None of a file that has pictures of its own."""
    with _opened(tree.file(name), tree.place(name)) as file:
        rows = [] if _binary_columns(file.schema) else _rows(file)
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def _add_file(found: Collection, tree: Tree, name: str, split: str) -> bool:
    """Whether it has pictures."""
    path, place = tree.file(name), tree.place(name)
    with _opened(path, place) as file:
        binary = _binary_columns(file.schema)
        fitting = binary if len(binary) == 1 else columns.matching(binary, columns.PICTURE)
        if not fitting:
            tree.doubt(
                name,
                "it needs a column named `image` that holds the pictures themselves, not their "
                f"addresses. Its columns are {', '.join(file.schema.names)}",
            )
            return False
        rows, paths = _rows(file), _paths(file, fitting[0])
    tree.use(name, "pictures")
    chosen = columns.Columns.choose(fitting[0], rows[:_SAMPLE_ROWS], place)
    found.class_names |= _class_names(file.schema.metadata or {}, chosen.label)
    pictures = _Pictures(path, place, chosen.picture, len(rows))
    for index, row in enumerate(rows):
        given = base(str(paths[index]).replace("\\", "/"))
        named = is_picture(given) and is_safe(stem(given))
        key = stem(given) if named else f"{stem(base(name))}/{index:06d}"
        with found.one_item():
            cell = RowOf(pictures, index)
            item = Item(key, cell, chosen.captions_of(row, cell.name), chosen.label_of(row))
            found.add(chosen.split_of(row, cell.name) or split, item)
    return True


@contextmanager
def _opened(path: Path, place: str) -> Iterator[_File]:
    import pyarrow
    import pyarrow.parquet

    try:
        if path.suffix.lower() in ENDINGS[1:]:
            with pyarrow.memory_map(str(path)) as mapped:
                whole = mapped.read_at(6, 0) == b"ARROW1"
                reader = pyarrow.ipc.open_file if whole else pyarrow.ipc.open_stream
                table = reader(mapped).read_all()
                yield _File(table.schema, len(table), partial(_arrow_batches, table))
            return
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(place, path.stat().st_size, sum(g.total_byte_size for g in groups))
            batches = partial(file.iter_batches, _ROWS_AT_ONCE, None)
            yield _File(file.schema_arrow, file.metadata.num_rows, batches)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise GanstackError(
            f"{place}: it is damaged, cut short or no Parquet or Arrow ({error}). Fetch it again."
        ) from error


def _arrow_batches(table: Any, names: list[str]) -> Iterable[Any]:
    """The file is mapped, so a whole column costs no more than one of its fields."""
    whole = [name if name in table.column_names else stem(name) for name in names]
    return table.select(whole).to_batches(_ROWS_AT_ONCE)


def _rows(file: _File) -> list[dict[str, Any]]:
    names = [field.name for field in file.schema if not _BULKY.search(str(field.type))]
    if not names:
        return [{}] * file.length
    return [row for batch in file.batches(names) for row in batch.to_pylist()]


def _paths(file: _File, column: str) -> list[str | None]:
    if not _has_field(file.schema.field(column), "path"):
        return [None] * file.length
    batches = file.batches([f"{column}.path"])
    return [path for batch in batches for path in batch.column(0).field("path").to_pylist()]


def _binary_columns(schema: Any) -> list[str]:
    plain = ("binary", "large_binary", "binary_view")
    return [f.name for f in schema if str(f.type) in plain or _has_field(f, "bytes")]


def _has_field(column: Any, name: str) -> bool:
    return any(field.name == f"{column.name}.{name}" for field in column.flatten())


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
        self._place, self._stamp, self._size = place, file_stamp(path), path.stat().st_size
        self._path, self._column, self._count = path.absolute(), column, count
        self._copy = derived_path(path, column, ".column")

    def name(self, row: int) -> str:
        return f"{self._place}, row {row + 1}"

    def stamp(self, row: int) -> str:
        return f"{self._stamp}:{row}"

    def read(self, row: int) -> bytes:
        with copied(self._copy, self._write_copy, self._place, self._size).open("rb") as file:
            file.seek(8 * (row - self._count - 1), 2)
            start, end = np.frombuffer(file.read(16), "<i8").tolist()
            if start == end:
                raise OSError("the row holds no picture")
            file.seek(start)
            return file.read(end - start)

    def _write_copy(self, copy: Path) -> None:
        offsets = [0]
        with copy.open("wb") as out:
            for data in self._cells():
                offsets.append(offsets[-1] + out.write(data or b""))
                check_expansion(self._place, self._size, offsets[-1])
            out.write(np.array(offsets, "<i8").tobytes())

    def _cells(self) -> Iterator[bytes | None]:
        with _opened(self._path, self._place) as file:
            for batch in file.batches([self._column]):
                for cell in batch.column(0).to_pylist():
                    yield cell["bytes"] if isinstance(cell, dict) else cell
