"""Word vectors in fastText's text format, read as a stream: the files have millions of words."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

import numpy as np

from ganstack.errors import GanstackError
from ganstack.files import encoding_of
from ganstack.text.tokens import folded

MAX_DIMENSION = 4096
_MAX_LINE = 32 * MAX_DIMENSION
_HEAD = 2**16
_FORMAT = "Give a fastText .vec file: `count size` on line 1, then a word and its numbers on each."


def read_vectors(path: Path, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `wanted` that it has. `Paris` stands in for `paris` unless that is there too."""
    vectors: dict[str, np.ndarray] = {}
    promised, size, rows = 0, 0, 0
    for number, line in _lines(path):
        word, numbers = (line.replace("\t", " ").partition(" ")[i] for i in (0, 2))
        if not size and word.isdecimal() and numbers.strip().isdecimal():
            promised, size = int(word), int(numbers)
            continue
        rows += 1
        key = folded(word)
        if rows == 1 or (key in wanted and (key == word or key not in vectors)):
            vector = _parse(numbers, size, f"{path}, line {number}")
            size = len(vector)
            if key in wanted:
                vectors[key] = vector
    if rows < max(promised, 1):
        raise GanstackError(
            f"{path}: it has {rows:,} words, but its first line promises {promised:,}. If it is "
            "cut short, download it again. If you have trimmed it, delete that line."
            if promised
            else f"{path}: it is empty. {_FORMAT}"
        )
    return vectors


def _parse(numbers: str, size: int, place: str) -> np.ndarray:
    try:
        vector = np.array(numbers.split(), np.float64)
    except ValueError:
        raise GanstackError(f"{place}: expected a word and then numbers. {_FORMAT}") from None
    if size and len(vector) != size:
        raise GanstackError(f"{place}: it has {len(vector)} numbers, not {size}. {_FORMAT}")
    if not 4 <= len(vector) <= MAX_DIMENSION or not (np.abs(vector) < 1e30).all():
        raise GanstackError(f"{place}: expected 4 to {MAX_DIMENSION:,} finite numbers. {_FORMAT}")
    return vector.astype(np.float32)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with ExitStack() as stack:
            file = stack.enter_context(_open(path, stack))
            # The start decides, and the few broken words of the published files do no harm.
            encoding = encoding_of(file.read(_HEAD).rpartition(b" ")[0]) or "utf-8"
            file.seek(0)
            text = stack.enter_context(io.TextIOWrapper(file, encoding, "replace"))
            for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
                if "\0" in line or len(line) == _MAX_LINE:
                    raise GanstackError(f"{path}, line {number}: this is not text. {_FORMAT}")
                if line := line.strip(" \t\n"):
                    yield number, line
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is cut short or damaged"
        raise GanstackError(f"{path}: cannot read it ({cause}). Check TEXT.VECTORS.") from None


def _open(path: Path, stack: ExitStack) -> IO[bytes]:
    """fastText publishes all three."""
    if path.suffix.lower() == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(path))
        return archive.open(max(archive.infolist(), key=lambda member: member.file_size))
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")
