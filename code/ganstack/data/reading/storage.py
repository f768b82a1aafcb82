"""Where the files of a data set lie: a folder, a zip or a tar, each with random access."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import posixpath
import re
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from ganstack.caches import cache_entry
from ganstack.errors import GanstackError
from ganstack.files import atomic, require_room

T = TypeVar("T")

MAX_EXPANSION = 200
"""How many times its own size an archive may expand to, once it is past FREE_EXPANSION bytes."""
FREE_EXPANSION = 512 * 2**20
TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
WORTH_REMEMBERING = 1000
ARCHIVE_FAULTS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, ValueError),
)

_CACHE_VERSION = 2
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_LITTER |= {"lost+found", "system volume information", "__pycache__", "icon\r", "ehthumbs.db"}
_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip, b"BZh": bz2, b"\xfd7z": lzma}
# A drive, a backslash, NUL, or a part of only dots and spaces (Windows drops trailing spaces).
_UNSAFE = re.compile(r"\A.:|[\\\0]|(?:\A|/)[. ]*(?:/|\Z)")
_COPYING = threading.Lock()


class Storage(Protocol):
    """Files by relative name. All but `names` raise OSError for a file that is not there."""

    path: Path

    def names(self) -> list[str]: ...

    def size(self, name: str) -> int: ...

    def stamp(self, name: str) -> str: ...

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """A stream at the start of the file. Read no more than its size."""


def file_stamp(path: str | Path) -> str:
    """Copying can keep a file's size and time of writing, but not its time of change."""
    s = os.stat(path)  # noqa: PTH116 - called for each picture, and Path is slow to build
    return f"{os.path.abspath(path)}:{s.st_ino}:{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}"  # noqa: PTH100


def cache_path(*identity: object) -> Path:
    digest = hashlib.sha256(repr((_CACHE_VERSION, *identity)).encode()).hexdigest()
    return cache_entry("sources", digest[:32])


def derived_path(source: Path, part: str, suffix: str) -> Path:
    """Where the cache keeps something made from `source`. It moves when the source changes."""
    return cache_path(str(source.resolve()), file_stamp(source), part).with_suffix(suffix)


def remembered(path: Path, version: str, make: Callable[[], dict[str, T]]) -> dict[str, T]:
    """What `make` gives, kept at `path` as JSON if it is large enough to have been slow."""
    with suppress(OSError, ValueError):
        kept_version, content = json.loads(path.read_bytes())
        if kept_version == version:
            return content
    content = make()
    if len(content) >= WORTH_REMEMBERING:
        with suppress(GanstackError), atomic(path) as scratch:  # A full cache costs only time.
            scratch.write_text(json.dumps([version, content]))
    return content


def copied(copy: Path, write: Callable[[Path], None], place: str | Path, size: int) -> Path:
    """A file in the cache of about `size` bytes, which `write` makes when it is first needed."""
    with _COPYING:
        if not copy.exists():
            with atomic(copy) as scratch:
                remedy = "Free some space, or set GANSTACK_CACHE to a folder on another disk."
                require_room(copy.parent, size, f"{place}: expanding it", remedy)
                write(scratch)
    return copy


def check_expansion(path: str | Path, packed: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise GanstackError(
            f"{path}: it expands to over {MAX_EXPANSION} times its size, which is the limit for "
            "archives. If you trust it, unpack it yourself and point at the folder."
        )


def is_safe(name: str) -> bool:
    """Whether a name with forward slashes stays inside any folder that it is joined to."""
    return _UNSAFE.search(name) is None


def is_litter(part: str) -> bool:
    return part.startswith((".", "~$")) or part.lower() in _LITTER


def stream_members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The raw name, size and content of each plain file in a zip or a tar, in one pass."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as file:
                        yield entry.filename, entry.file_size, file
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content


def _member_name(archive: Path, raw: str) -> str | None:
    """The plain form of a member's name, or None for litter."""
    parts = [part for part in raw.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise GanstackError(
            f"{archive}: the member {raw!r} leads outside the archive. Pack it again without '..'."
        )
    return None if not parts or any(map(is_litter, parts)) else "/".join(parts)


def _damaged(path: Path, cause: object) -> GanstackError:
    return GanstackError(
        f"{path}: the archive is damaged or cut short ({cause}). Download or pack it again."
    )


class _Members(dict[str, T]):
    def __missing__(self, name: str) -> T:
        raise FileNotFoundError("it is not in the archive")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._prefix = f"{path.resolve()}{os.sep}"

    def names(self) -> list[str]:
        return list(self._walk("", frozenset()))

    def _walk(self, folder: str, ancestors: frozenset[str]) -> Iterator[str]:
        real = os.path.realpath(self._prefix + folder)
        if real in ancestors:  # Links are followed, but not round in a circle.
            return
        entries = [entry for entry in os.scandir(real) if not is_litter(entry.name)]
        for entry in entries:
            if entry.is_dir():
                yield from self._walk(f"{folder}{entry.name}/", ancestors | {real})
            elif entry.is_file() or entry.is_symlink():  # A dead link is reported when read.
                yield folder + entry.name

    def size(self, name: str) -> int:
        return os.stat(self._prefix + name).st_size  # noqa: PTH116

    def stamp(self, name: str) -> str:
        return file_stamp(self._prefix + name)

    def open(self, name: str) -> IO[bytes]:
        return open(self._prefix + name, "rb")  # noqa: PTH123


class Zip:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        try:
            try:  # macOS writes UTF-8 names and does not say so.
                self._zip = zipfile.ZipFile(path, metadata_encoding="utf-8")
            except UnicodeDecodeError:
                self._zip = zipfile.ZipFile(path)
        except ARCHIVE_FAULTS as error:
            raise _damaged(path, error) from error
        files = [info for info in self._zip.infolist() if not info.filename.endswith(("/", "\\"))]
        check_expansion(path, path.stat().st_size, sum(info.file_size for info in files))
        if any(info.flag_bits & 1 for info in files):
            raise GanstackError(f"{path}: it has a password. Unpack it and point at the folder.")
        self._members = _Members({n: i for i in files if (n := _member_name(path, i.filename))})

    def names(self) -> list[str]:
        return list(self._members)

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def stamp(self, name: str) -> str:
        return f"{self.size(name)}:{self._members[name].CRC}"

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._lock, self._zip.open(self._members[name]) as file:
                yield file
        except ARCHIVE_FAULTS as error:
            raise OSError(f"the zip cannot give it: {error}") from error


class Tar:
    """A compressed tar is expanded once into the cache, as it has no random access."""

    def __init__(self, path: Path, shown: Path | None = None) -> None:
        self.path = shown or path
        self._stamp = file_stamp(path)
        with path.open("rb") as file:
            head = file.read(262)
        codec = None if head[257:] == b"ustar" else _COMPRESSIONS.get(head[:3])
        self._plain = path.absolute()
        if codec:
            plain, expand = derived_path(path, "", ".tar"), partial(self._expand, path, codec)
            self._plain = copied(plain, expand, self.path, path.stat().st_size)
        self._members = _Members(remembered(derived_path(path, "index", ".json"), "", self._scan))

    def _expand(self, path: Path, codec: Any, plain: Path) -> None:
        with path.open("rb") as packed, codec.open(packed) as stream, plain.open("wb") as out:
            while block := self._next_block(stream):
                out.write(block)
                check_expansion(self.path, packed.tell(), out.tell())

    def _next_block(self, stream: IO[bytes]) -> bytes:
        try:
            return stream.read(2**20)
        except (OSError, zlib.error, lzma.LZMAError, EOFError) as error:
            raise _damaged(self.path, error) from error

    def _scan(self) -> dict[str, tuple[int, int]]:
        """The offset and size of each file."""
        members: dict[str, tuple[int, int]] = {}
        links: dict[str, str] = {}
        with self._plain.open("rb") as file:
            try:
                with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as tar:
                    for info in tar:
                        if not (name := _member_name(self.path, info.name)):
                            continue
                        if info.isfile() and not info.issparse():
                            members[name] = (info.offset_data, info.size)
                        elif info.islnk() or info.issym() or info.issparse():
                            folder = posixpath.dirname(name) if info.issym() else ""
                            links[name] = posixpath.normpath(posixpath.join(folder, info.linkname))
                    file.seek(tar.offset)
            except tarfile.TarError as error:
                raise _damaged(self.path, error) from error
            # tarfile takes a bad header after the first, or none, for the end of the archive.
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise _damaged(self.path, f"no end mark after {len(members):,} files")
        # A link that leads to no member is an empty file, which is then reported as one.
        return members | {name: members.get(target, (0, 0)) for name, target in links.items()}

    def names(self) -> list[str]:
        return list(self._members)

    def size(self, name: str) -> int:
        return self._members[name][1]

    def stamp(self, name: str) -> str:
        return f"{self._stamp}:{self._members[name][0]}"

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with self._plain.open("rb") as file:
            file.seek(self._members[name][0])
            yield file
