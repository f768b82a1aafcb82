"""The content of HDF5 arrays, as encoded pictures or as values, read without leaving the file."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ganstack.data.images.decode import as_png
from ganstack.data.images.levels import Levels, Span
from ganstack.data.reading.storage import check_expansion, copied, derived_path, file_stamp
from ganstack.data.reading.tree import MAX_PICTURE_BYTES
from ganstack.errors import GanstackError
from ganstack.files import decode_text

log = logging.getLogger(__name__)

_SMALLEST_SIDE = 8
_CHANNELS = (1, 3, 4)
# gzip, shuffle, Fletcher32, szip, n-bit, scale-offset and LZF. Any other is a plug-in.
_BUILT_IN_FILTERS = {1, 2, 3, 4, 5, 6, 32000}
_SAMPLED_ROWS = 256
_BLOCK_BYTES = 2**24


@contextmanager
def opened(path: Path, place: str) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise GanstackError(
            f"{place}: it is damaged, cut short, still being written or not HDF5 ({error}). "
            "Close it in other programs, or download or save it again."
        ) from error


def require_readable(array: Any, place: str) -> None:
    """Reading must open no other file, load no plug-in, and give no more than the limit."""
    name, settings = array.name[1:], array.id.get_create_plist()
    if array.is_virtual or array.external:
        raise GanstackError(
            f"{place}: the array {name} lies in other files, which are never opened. "
            "Point --data_dir at those, or save the array itself."
        )
    filters = {settings.get_filter(index)[0] for index in range(settings.get_nfilters())}
    if plug_ins := filters - _BUILT_IN_FILTERS:
        raise GanstackError(
            f"{place}: the array {name} needs the filter plug-in {min(plug_ins)}, and plug-ins are "
            "never loaded. Save it with gzip or lzf, or without compression."
        )
    if not array.id.get_storage_size():
        raise GanstackError(f"{place}: the array {name} was never filled. Save it again.")
    check_expansion(place, Path(array.file.filename).stat().st_size, array.nbytes)


def array_called(file: Any, name: str, place: str) -> Any | None:
    """None if the top of the file has no such array. A link, which may lead out, is refused."""
    import h5py

    if isinstance(file.get(name, getlink=True), h5py.SoftLink | h5py.ExternalLink):
        raise GanstackError(
            f"{place}: {name} is a link, and links are never followed. Save the array itself."
        )
    return array if isinstance(array := file.get(name), h5py.Dataset) else None


def mapped(array: Any, place: str) -> np.ndarray:
    """An array of numbers, as a memory map of a plain copy in the cache. Any row is then cheap."""
    require_readable(array, place)
    path, name = Path(array.file.filename), array.name[1:]
    write = partial(_write_plain, path, place, name, array.shape, array.dtype)
    copy = copied(derived_path(path, name, ".array"), write, f"{place}, {name}", array.nbytes)
    return np.asarray(np.memmap(copy, array.dtype, "r", shape=array.shape))


def _write_plain(
    path: Path, place: str, name: str, shape: tuple[int, ...], dtype: np.dtype, copy: Path
) -> None:
    plain = np.memmap(copy, dtype, "w+", shape=shape)
    rows = max(1, _BLOCK_BYTES * len(plain) // plain.nbytes)
    blocks = (slice(first, first + rows) for first in range(0, len(plain), rows))
    with opened(path, place) as file:
        array = file[name]
        # Blocks would expand a taller chunk again and again.
        for part in array.iter_chunks() if array.chunks and array.chunks[0] > rows else blocks:
            plain[part] = array[part]
    plain.flush()


def read_array(array: Any, place: str) -> np.ndarray:
    require_readable(array, place)
    if not is_text(array):
        return array[()]
    lines = b"\n".join(b" ".join(text.split()) for text in array[()].flat)
    text = decode_text(lines, f"{place}, {array.name[1:]}")
    return np.array(text.split("\n"), object).reshape(array.shape)


def is_text(array: Any) -> bool:
    import h5py

    return h5py.check_string_dtype(array.dtype) is not None


def _is_encoded(array: Any) -> bool:
    """One picture file in each row, as bytes of any length."""
    import h5py

    return array.ndim == 1 and h5py.check_vlen_dtype(array.dtype) == np.uint8


def holds_pictures(array: Any) -> bool:
    if _is_encoded(array):
        return True
    sides = list(array.shape[1:])
    if len(sides) == 3 and (sides[0] in _CHANNELS or sides[2] in _CHANNELS):
        del sides[0 if sides[0] in _CHANNELS else 2]
    return array.dtype.kind in "buif" and len(sides) == 2 and min(sides) >= _SMALLEST_SIDE


class Pictures:
    """Where a chunk spans rows, none is cheap, so the first read copies the array to the cache."""

    def __init__(self, array: Any, place: str) -> None:
        require_readable(array, place)
        path = Path(array.file.filename)
        self._path, self._file, self._name = path.absolute(), place, array.name[1:]
        self._place, self._stamp = f"{place}, {self._name}", f"{file_stamp(path)}:{self._name}"
        self._shape, self._dtype, self._encoded = array.shape, array.dtype, _is_encoded(array)
        self._row_bytes = array.nbytes // len(array)
        if self._row_bytes > MAX_PICTURE_BYTES:
            raise GanstackError(
                f"{self._place}: a row is over the limit of {MAX_PICTURE_BYTES:,} bytes for a "
                "picture. Shrink the pictures."
            )
        spans_rows = not self._encoded and array.chunks and array.chunks[0] > 1
        self._copy = derived_path(path, self._name, ".array") if spans_rows else None
        self._levels: Levels | None = None
        self._lock = threading.Lock()

    def name(self, row: int) -> str:
        return f"{self._place}[{row}]"

    def stamp(self, row: int) -> str:
        return f"{self._stamp}:{row}"

    def read(self, row: int) -> bytes:
        if self._encoded:
            return self._values(row).tobytes()
        with self._lock:
            levels = self._levels = self._levels or self._find_levels()
        values = self._values(row)
        if not levels.hold(span := Span.of(values)):
            raise OSError(
                f"its values run {span}, and those of the other rows from {levels.black} to "
                f"{levels.white}"
            )
        if values.ndim == 3 and len(values) in _CHANNELS:
            values = values.transpose(1, 2, 0)
        return as_png(Image.fromarray(levels.to_bytes(values.squeeze())))

    def _values(self, row: int) -> np.ndarray:
        if self._copy is None:
            with opened(self._path, self._file) as file:
                return file[self._name][row]
        write = partial(_write_plain, self._path, self._file, self._name, self._shape, self._dtype)
        copy = copied(self._copy, write, self._place, self._shape[0] * self._row_bytes)
        shape, offset = self._shape[1:], row * self._row_bytes
        return np.fromfile(copy, self._dtype, math.prod(shape), offset=offset).reshape(shape)

    def _find_levels(self) -> Levels:
        """A spread of rows decides."""
        rows = range(0, self._shape[0], max(1, self._shape[0] // _SAMPLED_ROWS))
        span = Span.over(Span.of(self._values(row)) for row in rows)
        if self._dtype == np.uint8 and span.high != 1:
            return Levels(0, 255)
        try:
            levels = span.levels()
        except ValueError as error:
            raise GanstackError(f"{self._place}: {error}.") from None
        log.info("%s: taking %d as black and %d as white.", self._place, *levels)
        return levels
