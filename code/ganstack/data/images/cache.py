"""Decoding each picture once, however its data is named, moved or added to.

Three digests describe a picture. Its *content* is its bytes and its box, which decide its pixels.
Its *source* is cheap to get, and saves reading a file that nobody has touched. Its *place* stays
when the file is replaced, and so tells which earlier cache files are out of date.

There is a folder for each set of views, and in it a file for each list of sources.
"""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ganstack.caches import cache_entry, prune
from ganstack.data.images.cache_file import VERSION, CacheFile, Decoded, fill, new_table
from ganstack.data.images.decode import read_bytes
from ganstack.data.images.scan import scan
from ganstack.data.images.views import Renderer
from ganstack.data.record import Problem, Record, Split
from ganstack.errors import GanstackError
from ganstack.files import PARTIAL_SUFFIX, atomic, require_room

log = logging.getLogger(__name__)

_SAMPLE = 64
_REMEDY = "Set GANSTACK_CACHE to another folder, or train without it: --set DATA.CACHE=false"


def source_digest(record: Record) -> bytes:
    """Changes whenever the picture or its box may have, and not with the spelling of its path."""
    try:
        stamp = record.picture.stamp()
    except OSError:
        stamp = None  # Decoding it will give the cause.
    return _digest((record.picture.name.rpartition("/")[2], stamp, record.box))


def decoded(record: Record, render: Renderer, earlier: Sequence[CacheFile] = ()) -> Decoded:
    """Reads the picture once. Raises `BadPicture`."""
    data = read_bytes(record.picture)
    content = _digest(record.box, data)
    return _find(earlier, "content", content) or Decoded(content, render(record, data))


def cached(split: Split, render: Renderer, workers: int) -> tuple[CacheFile, dict[int, Problem]]:
    """The up-to-date cache of a split, and why each unusable record is so, by its position."""
    sources = np.fromiter(map(source_digest, split.records), "S16")
    digests = _digest((VERSION, render)).hex(), _digest(None, sources.tobytes()).hex()
    path = cache_entry("pictures", *digests).with_suffix(".pictures")
    folder = path.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(FileLock(path.with_suffix(".lock"))):
            whole = _reopen(path, split, render, workers)
            return whole or _build(path, split, sources, render, workers)
    except OSError as error:
        raise GanstackError(
            f"{folder}: cannot keep the picture cache there ({error.strerror or error}). {_REMEDY}"
        ) from error


def _locked(lock: FileLock) -> AbstractContextManager[object]:
    with suppress(Timeout):
        return lock.acquire(timeout=1)
    log.info("Waiting for another process that is caching the same pictures.")
    return lock.acquire()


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
    return file, problems


def _build(
    path: Path, split: Split, sources: np.ndarray, render: Renderer, workers: int
) -> tuple[CacheFile, dict[int, Problem]]:
    folder, records, views = path.parent, split.records, len(render.views)
    # With the lock held, a partial file of this name can only be what a killed process left.
    for partial in folder.glob(f".{path.name}*{PARTIAL_SUFFIX}"):
        partial.unlink()
    earlier = list(_files_in(folder, views))
    table = new_table(len(records), views)
    table["source"] = sources
    table["place"] = [_digest(os.path.abspath(r.picture.name)) for r in records]  # noqa: PTH100
    outdated = {f.path for f in earlier if np.isin(f.table["place"], table["place"]).mean() > 0.5}
    prune()  # The earlier files are open, and so can still be copied from.

    def obtain(row: int) -> Decoded:
        return _find(earlier, "source", sources[row]) or decoded(records[row], render, earlier)

    known = [file.table["source"][file.table["content"] != b""] for file in earlier]
    if fresh := np.isin(sources, np.concatenate([sources[:0], *known]), invert=True).sum():
        log.info("Reading %s %s pictures into the cache at %s", f"{fresh:,}", split.name, folder)
    with closing(scan(obtain, range(len(records)), "Decoding", workers)) as outcomes:
        sample = list(islice(outcomes, _SAMPLE))
        _check_disk(folder, sample, len(records))
        with atomic(path) as partial, partial.open("wb") as out:
            problems = fill(table, chain(sample, outcomes), out)
            for file in earlier:  # Windows cannot replace or delete an open file.
                file.close()
    for other in outdated - {path}:
        with suppress(PermissionError):
            other.unlink(missing_ok=True)
    return CacheFile(path, views), problems


def _files_in(folder: Path, views: int) -> Iterator[CacheFile]:
    for path in folder.glob("*.pictures"):
        with suppress(OSError, ValueError):
            yield CacheFile(path, views)


def _find(files: Sequence[CacheFile], column: str, digest: bytes) -> Decoded | None:
    return next((found for file in files if (found := file.find(column, digest))), None)


def _check_disk(folder: Path, sample: Sequence[Decoded | Problem], count: int) -> None:
    sizes = [sum(v.pixels.nbytes for v in d.views) for d in sample if isinstance(d, Decoded)]
    needed = sum(sizes) * count // max(1, len(sizes))
    require_room(folder.parent, needed, f"The cache of {count:,} pictures", _REMEDY)


def _digest(facts: object, data: bytes = b"") -> bytes:
    digest = hashlib.blake2b(repr(facts).encode(), digest_size=16)
    digest.update(data)
    return digest.digest()
