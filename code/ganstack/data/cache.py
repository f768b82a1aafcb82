"""Decoded pictures on the disk.

A cache file holds the pixels of each record's views, then a table with a row for each record, then
a footer. Each row has a digest of its source, so a later run sees which pictures have changed and
decodes only those. There is one file for each split and set of views: a new one replaces the old.
"""

import hashlib
import logging
import mmap
import os
import shutil
import struct
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from rich.filesize import decimal

from ganstack.data.record import Problem, Record, Split
from ganstack.data.scan import scan
from ganstack.data.views import Rendered, Renderer
from ganstack.errors import GanstackError
from ganstack.files import PARTIAL_SUFFIX, atomic, cache_folder

log = logging.getLogger(__name__)

VERSION = 2
"""Raise it when the format changes, or the pixels that a picture renders to."""

_MAGIC = b"ganstack pictures"
_FOOTER = struct.Struct(f"<{len(_MAGIC)}sIQQ")  # Magic, version, bytes of pixels, rows.
_SAMPLE = 64
_SPARE_DISK = 200_000_000
_UNUSED_SECONDS = 30 * 24 * 3600
_REMEDY = "Set GANSTACK_CACHE to another folder, or train without it: --set DATA.CACHE=false"

Outcome = list[Rendered] | Problem


def table_type(views: int) -> np.dtype:
    """A row of the table. An unusable record has no digest."""
    return np.dtype(
        [
            ("digest", "S16"),
            ("offset", "<i8", (views,)),
            ("shape", "<i4", (views, 2)),
            ("box", "<f4", (views, 4)),
        ]
    )


def enter(table: np.ndarray, row: int, views: list[Rendered]) -> None:
    for number, (pixels, box) in enumerate(views):
        table["shape"][row, number], table["box"][row, number] = pixels.shape[:2], box


class CacheFile:
    """An open cache file. It stays readable even if another process replaces it."""

    def __init__(self, path: Path, views: int) -> None:
        """Raises ValueError unless the file is whole and of this version."""
        self._file = path.open("rb")
        self.close = weakref.finalize(self, self._file.close)
        footer_at = path.stat().st_size - _FOOTER.size
        self._file.seek(max(0, footer_at))
        magic, version, table_at, rows = _FOOTER.unpack(self._file.read().ljust(_FOOTER.size))
        row = table_type(views)
        if (magic, version, table_at + rows * row.itemsize) != (_MAGIC, VERSION, footer_at):
            self.close()
            raise ValueError(f"{path} is not a whole cache file of version {VERSION}.")
        self._file.seek(table_at)
        self.table = np.frombuffer(self._file.read(rows * row.itemsize), row)

    def pictures(self, rows: np.ndarray, view: int) -> list[np.ndarray]:
        """Read-only windows on the file, each height x width x 3.

        Pages that were read count as the process's memory for as long as they are mapped. So each
        call makes a map of its own, which goes when its windows do.
        """
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        offsets, shapes = self.table["offset"][rows, view], self.table["shape"][rows, view]
        return [
            np.ndarray((*shape, 3), np.uint8, mapped, offset)
            for offset, shape in zip(offsets.tolist(), shapes.tolist(), strict=True)
        ]

    def rendered(self, row: int) -> list[Rendered]:
        return [
            Rendered(self.pictures(np.array([row]), view)[0].copy(), tuple(box))
            for view, box in enumerate(self.table["box"][row])
        ]


def cached(split: Split, render: Renderer, workers: int) -> tuple[CacheFile, dict[int, Problem]]:
    """The up-to-date cache of a split, and why each unusable record is so, by its position."""
    names = [record.picture.name for record in split.records]
    identity = repr((render, split.name, os.path.commonprefix(names)))  # noqa: RUF071
    folder = cache_folder("pictures") / _digest(identity).hex()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another process that is caching the same pictures.")
            lock.acquire()
        try:
            return _refresh(folder, split, render, workers)
        finally:
            lock.release()
    except OSError as error:
        raise GanstackError(
            f"{folder}: cannot keep the picture cache there ({error.strerror or error}). {_REMEDY}"
        ) from error


def _refresh(
    folder: Path, split: Split, render: Renderer, workers: int
) -> tuple[CacheFile, dict[int, Problem]]:
    # With the lock held, a partial file can only be what a killed process left.
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        partial.unlink()
    records = split.records
    digests = np.array([_source_digest(record) for record in records], "S16")
    path = folder / f"{_digest(digests.tobytes().hex()).hex()}.pictures"
    earlier = sorted(folder.glob("*.pictures"), key=lambda other: other != path)
    old = None
    with suppress(ValueError, IndexError):
        old = CacheFile(earlier[0], len(render.views))

    if old and earlier[0] == path:
        # Try the unusable ones again: a file's permissions can change while its stamp does not.
        failed = np.flatnonzero(old.table["digest"] == b"").tolist()
        retried = scan(lambda row: bool(render(records[row])), failed, "Checking", workers)
        problems = {r: p for r, p in zip(failed, retried, strict=True) if isinstance(p, Problem)}
        if len(problems) == len(failed):
            path.touch()
            return old, problems

    _delete_unused(folder)
    known = {digest: row for row, digest in enumerate(old.table["digest"]) if digest} if old else {}

    def obtain(row: int) -> list[Rendered]:
        if old and digests[row] in known:
            return old.rendered(known[digests[row]])
        return render(records[row])

    fresh = sum(digest not in known for digest in digests)
    if fresh:
        log.info("Decoding %s %s pictures into the cache at %s", f"{fresh:,}", split.name, folder)
    with closing(scan(obtain, range(len(records)), "Decoding", workers)) as outcomes:
        sample = list(islice(outcomes, _SAMPLE))
        _check_disk(folder, sample, len(records))
        with atomic(path) as partial:
            problems = _write(partial, chain(sample, outcomes), digests, len(render.views))
            if old:
                old.close()  # Windows cannot replace or delete an open file.
    for other in set(earlier) - {path}:
        with suppress(PermissionError):
            other.unlink()
    return CacheFile(path, len(render.views)), problems


def _write(
    path: Path, outcomes: Iterator[Outcome], digests: np.ndarray, views: int
) -> dict[int, Problem]:
    table, problems = np.zeros(len(digests), table_type(views)), {}
    with path.open("wb") as file:
        for row, outcome in enumerate(outcomes):
            if isinstance(outcome, Problem):
                problems[row] = outcome
                continue
            enter(table, row, outcome)
            table["digest"][row] = digests[row]
            for number, view in enumerate(outcome):
                table["offset"][row, number] = file.tell()
                file.write(view.pixels.data)
        file.write(table.tobytes() + _FOOTER.pack(_MAGIC, VERSION, file.tell(), len(table)))
    return problems


def _delete_unused(own: Path) -> None:
    """Nothing else would ever remove the caches of data that has been moved or deleted."""
    for pattern in ("*/*.pictures", f"*/.*{PARTIAL_SUFFIX}"):
        for path in own.parent.glob(pattern):
            with suppress(OSError):
                if path.parent != own and time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                    path.unlink()


def _check_disk(folder: Path, sample: Sequence[Outcome], count: int) -> None:
    sizes = [sum(v.pixels.nbytes for v in views) for views in sample if isinstance(views, list)]
    needed, free = sum(sizes) * count // max(1, len(sizes)), shutil.disk_usage(folder).free
    if needed + min(needed, _SPARE_DISK) > free:
        raise GanstackError(
            f"The cache of {count:,} pictures needs about {decimal(needed)}, and {folder.parent} "
            f"has {decimal(free)} free. {_REMEDY}"
        )


def _source_digest(record: Record) -> bytes:
    try:
        stamp = record.picture.stamp()
    except OSError:
        stamp = None  # Decoding it will give the cause.
    return _digest(repr((record.picture.name, stamp, record.box)))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
