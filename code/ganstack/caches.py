"""What the cache holds, who is using it, and its pruning.

The cache's folder may hold other things, so a ledger in it says what is ours. It has an empty file
for each entry, touched at each use. Each process also lists there the entries that it has asked
for, and holds a lock while it lives. The system frees that lock even after a kill.
"""

import atexit
import logging
import re
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock
from rich.filesize import decimal

from ganstack.errors import GanstackError
from ganstack.files import cache_folder

log = logging.getLogger(__name__)

_LEDGER = ".ganstack"
_DAY = 24 * 3600
_MOST_DAYS = 30
_SHARE_OF_DISK = 0.25
_DIGEST = "[0-9a-f]{32}"
_ENTRY = re.compile(rf"[a-z]+(-{_DIGEST})+")
_FILE = re.compile(rf"\.?({_DIGEST})(\.[a-z]+)?(\.\d+\.partial)?")

_leases: dict[Path, BaseFileLock] = {}


@dataclass(frozen=True)
class _Entry:
    name: str
    files: list[Path]
    size: int
    used: float
    in_use: bool


def cache_entry(kind: str, *digests: str) -> Path:
    """A place in the cache, with any one suffix, that stays for as long as this process lives."""
    root, name = cache_folder("").absolute(), "-".join((kind, *digests))
    # If the cache cannot be written, whoever writes the entry says so.
    with suppress(OSError), _ledger(root) as ledger:
        if root not in _leases:
            lease = FileLock(ledger / f"{uuid.uuid4().hex}.lock", thread_local=False)
            lease.acquire()
            _leases[root] = lease
            atexit.register(prune, root)
        with Path(_leases[root].lock_file).with_suffix(".uses").open("a") as uses:
            uses.write(f"{name}\n")
        (ledger / name).touch()
    return root.joinpath(kind, *digests)


def cache(*, empty: bool = False) -> dict[str, dict[str, int]]:
    """Do what `ganstack cache` does.

    Args:
        empty: First delete all that no living process has used. That includes this process.

    Returns:
        For each kind of entry: how many `entries` there are, their `bytes`, how many of those
        bytes are `in_use`, and how many were `freed`.
    """
    kinds: dict[str, dict[str, int]] = {}
    if not (root := cache_folder("").absolute()).exists():
        return kinds
    try:
        with _ledger(root):
            for entry in _entries(root):
                blank = dict.fromkeys(("entries", "bytes", "in_use", "freed"), 0)
                kind = kinds.setdefault(entry.name.partition("-")[0], blank)
                if empty and not entry.in_use:
                    kind["freed"] += _delete(root, entry)
                else:
                    kind["entries"] += 1
                    kind["bytes"] += entry.size
                    kind["in_use"] += entry.size * entry.in_use
    except OSError as error:
        raise GanstackError(
            f"{error.filename or root}: cannot manage the cache ({error.strerror or error}). "
            "Check that GANSTACK_CACHE names a folder that you may write to."
        ) from error
    return dict(sorted(kinds.items()))


def prune(root: Path | None = None) -> None:
    """Delete what is long unused and, while the cache is too large, what was not used today."""
    if not (root := root or cache_folder("").absolute()).is_dir():
        return
    freed = 0
    with suppress(OSError), _ledger(root) as ledger:
        entries = sorted(_entries(root), key=lambda entry: entry.used)
        excess = sum(e.size for e in entries) - _SHARE_OF_DISK * shutil.disk_usage(root).total
        for entry in entries:
            days = 1 if freed < excess else _MOST_DAYS
            with suppress(OSError):
                if entry.in_use:  # So the entries of a long run age from its end.
                    (ledger / entry.name).touch()
                elif time.time() - entry.used > days * _DAY:
                    freed += _delete(root, entry)
    if freed:
        log.info("Pruned %s of unused files from the cache at %s.", decimal(freed), root)


@contextmanager
def _ledger(root: Path) -> Iterator[Path]:
    """Locked, so that no entry is asked for between the look at it and its deletion."""
    (ledger := root / _LEDGER).mkdir(parents=True, exist_ok=True)
    with FileLock(ledger / "lock", timeout=60):
        yield ledger


def _entries(root: Path) -> list[_Entry]:
    ledger, busy = root / _LEDGER, _in_use(root / _LEDGER)
    # Picture caches from before the ledger are known by their suffix.
    older = root.glob("pictures/*/*.pictures")
    marks = {"-".join(path.relative_to(root).with_suffix("").parts): path for path in older}
    marks |= {path.name: path for path in ledger.iterdir()}
    places = {name: root.joinpath(*name.split("-")) for name in marks if _ENTRY.fullmatch(name)}
    files = defaultdict(list)
    for folder in {place.parent for place in places.values()}:
        for path in folder.glob("*"):
            if match := _FILE.fullmatch(path.name):
                files[folder / match[1]].append(path)
    entries = []
    for name, place in places.items():
        if files[place]:
            size, used = sum(map(_size, files[place])), marks[name].stat().st_mtime
            entries.append(_Entry(name, files[place], size, used, name in busy))
        elif name not in busy:
            (ledger / name).unlink(missing_ok=True)
    return entries


def _in_use(ledger: Path) -> set[str]:
    """Also clears away the lists of processes that have ended."""
    names: set[str] = set()
    for uses in ledger.glob("*.uses"):
        try:
            with FileLock(uses.with_suffix(".lock"), timeout=0):
                uses.unlink()
            uses.with_suffix(".lock").unlink(missing_ok=True)
        except OSError:  # The lock is held, or is another user's.
            with suppress(FileNotFoundError):
                names.update(uses.read_text().split())
    return names


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):  # A partial file may be renamed at any moment.
        return sum(map(_size, path.iterdir())) if _is_folder(path) else path.lstat().st_size
    return 0


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _delete(root: Path, entry: _Entry) -> int:
    for path in entry.files:
        if _is_folder(path):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    (root / _LEDGER / entry.name).unlink(missing_ok=True)
    return entry.size
