"""Decoding each picture once, however its data is named, moved or added to.

Three digests describe a picture. Its *content* is its bytes and its box, which decide its pixels.
Its *source* is cheap to get, and saves reading a file that nobody has touched. Its *place* stays
when the file is replaced, and so tells which earlier cache files are out of date.

There is a folder for each set of views, and in it a file for each list of sources.
"""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from rich.filesize import decimal

from ganstack.data.images.cache_file import VERSION, CacheFile, Decoded, new_table, write
from ganstack.data.images.decode import read_bytes
from ganstack.data.images.scan import scan
from ganstack.data.images.views import Renderer
from ganstack.data.record import Problem, Record, Split
from ganstack.errors import GanstackError
from ganstack.files import PARTIAL_SUFFIX, atomic, cache_folder

log = logging.getLogger(__name__)

_SAMPLE = 64
_SPARE_DISK = 200_000_000
_UNUSED_SECONDS = 30 * 24 * 3600
_REMEDY = "Set GANSTACK_CACHE to another folder, or train without it: --set DATA.CACHE=false"


def source_digest(record: Record) -> bytes:
    """Changes whenever the picture or its box may have, and not with the spelling of its path."""
    try:
        stamp = record.picture.stamp()
    except OSError:
        stamp = None  # Decoding it will give the cause.
    return _digest((record.picture.name.rpartition("/")[2], stamp, record.box))


def decoded(record: Record, render: Renderer, earlier: "_Earlier | None" = None) -> Decoded:
    """Reads the picture once. Raises `BadPicture`."""
    data = read_bytes(record.picture)
    content = _digest(record.box, data)
    if earlier and (found := earlier.find("content", content)):
        return found
    return Decoded(content, render(replace(record, picture=_Read(record.picture.name, data))))


def cached(split: Split, render: Renderer, workers: int) -> tuple[CacheFile, dict[int, Problem]]:
    """The up-to-date cache of a split, and why each unusable record is so, by its position."""
    sources = np.fromiter(map(source_digest, split.records), "S16")
    folder = cache_folder("pictures") / _digest((VERSION, render)).hex()
    path = folder / f"{_digest(None, sources.tobytes()).hex()}.pictures"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"))
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another process that is caching the same pictures.")
            lock.acquire()
        try:
            return _reopen(path, split, render, workers) or _build(
                path, split, sources, render, workers
            )
        finally:
            lock.release()
    except OSError as error:
        raise GanstackError(
            f"{folder}: cannot keep the picture cache there ({error.strerror or error}). {_REMEDY}"
        ) from error


def _reopen(
    path: Path, split: Split, render: Renderer, workers: int
) -> tuple[CacheFile, dict[int, Problem]] | None:
    try:
        file = CacheFile(path, len(render.views))
    except (FileNotFoundError, ValueError):
        return None
    # Try the unusable ones again: a fault in reading can pass while the stamp stays.
    failed = np.flatnonzero(file.table["content"] == b"").tolist()
    retried = scan(lambda row: bool(render(split.records[row])), failed, "Checking", workers)
    problems = {r: p for r, p in zip(failed, retried, strict=True) if isinstance(p, Problem)}
    if len(problems) < len(failed):
        file.close()
        return None
    path.touch()
    return file, problems


def _build(
    path: Path, split: Split, sources: np.ndarray, render: Renderer, workers: int
) -> tuple[CacheFile, dict[int, Problem]]:
    folder, records, views = path.parent, split.records, len(render.views)
    # With the lock held, a partial file of this name can only be what a killed process left.
    for partial in folder.glob(f".{path.name}*{PARTIAL_SUFFIX}"):
        partial.unlink()
    earlier = _Earlier(folder, views)
    table = new_table(len(records), views)
    table["source"] = sources
    table["place"] = [_digest(os.path.abspath(r.picture.name)) for r in records]  # noqa: PTH100
    outdated = {file.path for file in earlier.mostly_at(table["place"])}
    _delete_unused(folder.parent, but=outdated)

    def obtain(row: int) -> Decoded:
        return earlier.find("source", sources[row]) or decoded(records[row], render, earlier)

    if fresh := earlier.lacks(sources):
        log.info("Reading %s %s pictures into the cache at %s", f"{fresh:,}", split.name, folder)
    with closing(scan(obtain, range(len(records)), "Decoding", workers)) as outcomes:
        sample = list(islice(outcomes, _SAMPLE))
        _check_disk(folder, sample, len(records))
        with atomic(path) as partial:
            problems = write(partial, chain(sample, outcomes), table)
            earlier.close()  # Windows cannot replace or delete an open file.
    for other in outdated - {path}:
        with suppress(PermissionError):
            other.unlink(missing_ok=True)
    return CacheFile(path, views), problems


class _Earlier:
    """The usable pictures in all cache files of a folder."""

    def __init__(self, folder: Path, views: int) -> None:
        self._files: list[CacheFile] = []
        for path in folder.glob("*.pictures"):
            with suppress(OSError, ValueError):
                self._files.append(CacheFile(path, views))
        tables = [new_table(0, views), *(file.table for file in self._files)]
        self._starts = np.cumsum([len(table) for table in tables])
        usable = np.flatnonzero(np.concatenate([table["content"] != b"" for table in tables]))
        self._sorted = {}
        for column in ("source", "content"):
            digests = np.concatenate([table[column] for table in tables])[usable]
            order = digests.argsort()
            self._sorted[column] = digests[order], usable[order]

    def find(self, column: str, digest: bytes) -> Decoded | None:
        digests, rows = self._sorted[column]
        at = digests.searchsorted(digest)
        if not (digests[at : at + 1] == digest).any():
            return None
        number = self._starts.searchsorted(rows[at], "right") - 1
        return self._files[number].decoded(rows[at] - self._starts[number])

    def lacks(self, sources: np.ndarray) -> int:
        return int(np.isin(sources, self._sorted["source"][0], invert=True).sum())

    def mostly_at(self, places: np.ndarray) -> list[CacheFile]:
        return [file for file in self._files if np.isin(file.table["place"], places).mean() > 0.5]

    def close(self) -> None:
        for file in self._files:
            file.close()


@dataclass(frozen=True, slots=True)
class _Read:
    """A Blob whose bytes are at hand."""

    name: str
    data: bytes

    def stamp(self) -> str:
        return _digest(None, self.data).hex()

    def read(self) -> bytes:
        return self.data


def _delete_unused(root: Path, but: set[Path]) -> None:
    """Nothing else would ever remove the caches of data that has been moved or deleted."""
    for pattern in ("*/*.pictures", "*/*.lock", f"*/.*{PARTIAL_SUFFIX}"):
        for path in set(root.glob(pattern)) - but:
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                    path.unlink()


def _check_disk(folder: Path, sample: Sequence[Decoded | Problem], count: int) -> None:
    sizes = [sum(v.pixels.nbytes for v in d.views) for d in sample if isinstance(d, Decoded)]
    needed, free = sum(sizes) * count // max(1, len(sizes)), shutil.disk_usage(folder).free
    if needed + min(needed, _SPARE_DISK) > free:
        raise GanstackError(
            f"The cache of {count:,} pictures needs about {decimal(needed)}, and {folder.parent} "
            f"has {decimal(free)} free. {_REMEDY}"
        )


def _digest(facts: object, data: bytes = b"") -> bytes:
    digest = hashlib.blake2b(repr(facts).encode(), digest_size=16)
    digest.update(data)
    return digest.digest()
