"""One view over a folder or an archive, and the account of what became of each file in it."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ganstack.data.reading.storage import (
    Folder,
    Storage,
    cache_path,
    copied,
    derived_path,
    remembered,
)
from ganstack.data.reading.tables import MAX_LINES_BYTES, MAX_TABLE_BYTES
from ganstack.errors import GanstackError
from ganstack.files import decode_text

COMMON_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"),
    *(".avif", ".ppm", ".pgm"),
)
PICTURE_ENDINGS = (
    *COMMON_ENDINGS,
    *(".heic", ".heif", ".hif", ".jxl", ".jp2", ".j2k", ".jpf", ".jpx", ".mpo", ".apng", ".psd"),
    *(".pbm", ".pnm", ".pfm", ".tga", ".qoi", ".pcx", ".dds", ".dib", ".sgi", ".ras", ".ico"),
)
CAPTION_ENDINGS = (".txt", ".caption", ".captions", ".cap", ".text", ".prompt", ".tags", ".md")
SIDECAR_ENDINGS = (*CAPTION_ENDINGS, ".cls", ".json")
MAX_PICTURE_BYTES = 2**30

_USUAL_SIDECAR_BYTES = 2**16
_AFTER_A_PICTURE = re.compile(rf"(.+)(?:{'|'.join(map(re.escape, PICTURE_ENDINGS))})\.")


def is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_ENDINGS)


def fold(name: str) -> str:
    """Equal for names that look the same but for letter case."""
    return unicodedata.normalize("NFC", name).lower().replace("\N{NO-BREAK SPACE}", " ")


def parent(name: str) -> str:
    """The folder of a name, with its final slash; empty at the top."""
    return name[: name.rfind("/") + 1]


def base(name: str) -> str:
    return name[name.rfind("/") + 1 :]


def stem(name: str) -> str:
    """The whole name but for its extension."""
    dot = name.rfind(".")
    return name[:dot] if dot > name.rfind("/") else name


def title(name: str) -> str:
    """Without its folders, extension and letter case."""
    return fold(stem(base(name)))


def owner(name: str) -> str:
    """What `a.jpg`, `A.txt`, `a.jpg.txt` and `a.jpg.out.pp3` have in common."""
    own = fold(base(name))
    match = None if is_picture(own) else _AFTER_A_PICTURE.match(own)
    return match[1] if match else stem(own)


class Fate(NamedTuple):
    verb: Literal["read", "passed over", "not read"]
    why: str


_fate = cache(Fate)
"""One object for all the files of a kind."""


@dataclass(frozen=True, slots=True)
class Member:
    """A Blob that is one file of a folder or an archive."""

    storage: Storage
    relative: str

    @property
    def name(self) -> str:
        return f"{self.storage.path}/{self.relative}"

    def stamp(self) -> str:
        try:
            return self.storage.stamp(self.relative)
        except OSError:
            return "missing"

    def read(self, max_bytes: int = MAX_PICTURE_BYTES) -> bytes:
        size = self.storage.size(self.relative)
        if size > max_bytes:
            raise OSError(f"it is over the limit of {max_bytes:,} bytes for such a file")
        with self.storage.open(self.relative) as file:
            return file.read(size)


class Tree:
    """The files below one folder of a storage, by relative names with forward slashes.

    Whoever reads a file, or knows why it need not be read, says so here. The rest are leftovers.
    """

    def __init__(self, storage: Storage, names: Iterable[str] | None = None) -> None:
        self.storage = storage
        self.names = sorted(storage.names() if names is None else names)
        self.root = ""
        self.fates: dict[str, Fate] = {}
        """By the name in the storage. Every part of a tree shares these and the doubts."""
        self.doubts: dict[str, str] = {}

    @cached_property
    def pictures(self) -> list[str]:
        return list(filter(is_picture, self.names))

    @cached_property
    def _others(self) -> dict[str, str]:
        return {name: name.lower() for name in self.names if not is_picture(name)}

    @cached_property
    def _by_lower(self) -> dict[str, str]:
        return {lower: name for name, lower in self._others.items()}

    def ending(self, *endings: str) -> list[str]:
        """The files other than pictures whose names end so, in any letter case."""
        return [name for name, lower in self._others.items() if lower.endswith(endings)]

    def find(self, name: str) -> str | None:
        """The real name of a file other than a picture, in whatever letter case it has."""
        return self._by_lower.get(name.lower())

    def rest(self, folder: str = "") -> "Tree":
        """The files that have no fate yet, or those of them in one folder."""
        names = self.unaccounted(name for name in self.names if name.startswith(folder))
        part = Tree(self.storage, (name.removeprefix(folder) for name in names))
        part.root, part.fates, part.doubts = self.root + folder, self.fates, self.doubts
        return part

    def use(self, name: str, role: str) -> None:
        self.fates[self.root + name] = _fate("read", role)

    def pass_over(self, names: Iterable[str], why: str) -> None:
        self.fates.update({self.root + name: _fate("passed over", why) for name in names})

    def doubt(self, name: str, cause: str) -> None:
        """Leave a file that may hold data unread, and say what is wrong with it."""
        self.fates.pop(self.root + name, None)
        self.doubts[self.root + name] = cause

    def unaccounted(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.root + name not in self.fates]

    def place(self, name: str = "") -> str:
        return f"{self.storage.path}/{self.root}{name}".removesuffix("/")

    def picture(self, name: str) -> Member:
        """A picture that is used. It need not be there: reading it then says so."""
        member = Member(self.storage, self.root + name)
        if name in self._picture_set:
            self.fates[member.relative] = _fate("read", "pictures")
        return member

    @cached_property
    def _picture_set(self) -> frozenset[str]:
        return frozenset(self.pictures)

    def size(self, name: str) -> int:
        return self.storage.size(self.root + name)

    def read(self, name: str, max_bytes: int = MAX_TABLE_BYTES) -> bytes:
        try:
            return Member(self.storage, self.root + name).read(max_bytes)
        except OSError as error:
            raise GanstackError(
                f"{self.place(name)}: cannot read it ({error.strerror or error})."
            ) from error

    def head(self, name: str, count: int) -> bytes:
        """Its first bytes, or none if it cannot be read."""
        with suppress(OSError), self.storage.open(self.root + name) as file:
            return file.read(min(count, self.size(name)))
        return b""

    def text(self, name: str, max_bytes: int = MAX_TABLE_BYTES) -> str:
        return decode_text(self.read(name, max_bytes), self.place(name))

    def sidecar(self, name: str) -> str:
        """The text of a small file of which each picture has one."""
        return self._sidecars[name] if name in self._sidecars else self.text(name, MAX_LINES_BYTES)

    @cached_property
    def _sidecars(self) -> dict[str, str]:
        """Reading and decoding them is most of the time that it takes to open a data set."""
        names = self.ending(*SIDECAR_ENDINGS)

        def read_all() -> dict[str, str]:
            texts = {}
            for name in names:
                with suppress(GanstackError):  # It is raised again if the file is needed.
                    texts[name] = self.text(name, _USUAL_SIDECAR_BYTES)
            return texts

        stamps = repr([(name, Member(self.storage, self.root + name).stamp()) for name in names])
        path = cache_path(str(self.storage.path.resolve()), self.root).with_suffix(".json")
        return remembered(path, hashlib.sha256(stamps.encode()).hexdigest(), read_all)

    def file(self, name: str) -> Path:
        """A real file, for libraries that need one. An archive's member is copied to the cache."""
        if isinstance(self.storage, Folder):
            return self.storage.path / (self.root + name)
        size = self.size(name)

        def write(copy: Path) -> None:
            with self.storage.open(self.root + name) as file, copy.open("wb") as out:
                while block := file.read(min(2**20, size - out.tell())):
                    out.write(block)

        folder = derived_path(self.storage.path, self.root + name, "")
        return copied(folder / base(name), write, self.place(name), size)
