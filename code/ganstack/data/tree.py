"""One view over a folder or an archive, and finding files in it by the names that people give."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ganstack.data.storage import Folder, Storage, cache_path, derived_path, is_safe, remembered
from ganstack.errors import GanstackError
from ganstack.files import atomic, decode_text

PICTURE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"),
    *(".avif", ".ppm", ".pgm"),
)
MAX_PICTURE_BYTES = 2**30

_SIDECAR_ENDINGS = (".txt", ".caption", ".cls", ".json")
_USUAL_SIDECAR_BYTES = 2**16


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

    def read(self) -> bytes:
        size = self.storage.size(self.relative)
        if size > MAX_PICTURE_BYTES:
            raise OSError(f"it is over the limit of {MAX_PICTURE_BYTES:,} bytes for a picture")
        with self.storage.open(self.relative) as file:
            return file.read(size)


class Tree:
    """The files below one folder of a storage, by relative names with forward slashes."""

    def __init__(self, storage: Storage, names: Iterable[str] | None = None, root: str = ""):
        self.storage = storage
        self.names = sorted(storage.names() if names is None else names)
        self.root = root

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

    def under(self, folder: str) -> "Tree":
        names = (name.removeprefix(folder) for name in self.names if name.startswith(folder))
        return Tree(self.storage, names, self.root + folder)

    def place(self, name: str = "") -> str:
        return f"{self.storage.path}/{self.root}{name}".removesuffix("/")

    def blob(self, name: str) -> Member:
        return Member(self.storage, self.root + name)

    def size(self, name: str) -> int:
        try:
            return self.storage.size(self.root + name)
        except OSError as error:
            raise self._unreadable(name, error) from error

    def read(self, name: str, count: int) -> bytes:
        try:
            with self.storage.open(self.root + name) as file:
                return file.read(count)
        except OSError as error:
            raise self._unreadable(name, error) from error

    def text(self, name: str, max_bytes: int) -> str:
        size = self.size(name)
        if size > max_bytes:
            raise GanstackError(
                f"{self.place(name)}: it is over the limit of {max_bytes:,} bytes for such a file."
            )
        return decode_text(self.read(name, size), self.place(name))

    def sidecar(self, name: str, max_bytes: int) -> str:
        """The text of a small file of which each picture has one."""
        return self._sidecars[name] if name in self._sidecars else self.text(name, max_bytes)

    @cached_property
    def _sidecars(self) -> dict[str, str]:
        """Reading and decoding them is most of the time that it takes to open a data set."""
        names = self.ending(*_SIDECAR_ENDINGS)

        def read_all() -> dict[str, str]:
            texts = {}
            for name in names:
                with suppress(GanstackError):  # It is raised again if the file is needed.
                    texts[name] = self.text(name, _USUAL_SIDECAR_BYTES)
            return texts

        stamps = repr([(name, self.blob(name).stamp()) for name in names])
        path = cache_path(str(self.storage.path.resolve()), self.root).with_suffix(".json")
        return remembered(path, hashlib.sha256(stamps.encode()).hexdigest(), read_all)

    def file(self, name: str) -> Path:
        """A real file, for libraries that need one. An archive's member is copied to the cache."""
        if isinstance(self.storage, Folder):
            return self.storage.path / (self.root + name)
        copy = derived_path(self.storage.path, self.root + name, "") / base(name)
        if not copy.exists():
            size, source = self.size(name), self.storage.open(self.root + name)
            with atomic(copy) as partial, partial.open("wb") as out, source as file:
                while block := file.read(min(2**20, size - out.tell())):
                    out.write(block)
        return copy

    def _unreadable(self, name: str, error: OSError) -> GanstackError:
        return GanstackError(f"{self.place(name)}: cannot read it ({error.strerror or error}).")


class Finder:
    """Finds the file that an index or a table means, but never one of several that it may mean.

    Letter case, the extension, the kind of slash and leading folders may all differ.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = set(names)

    @cached_property
    def _whole(self) -> dict[str, str | None]:
        return _unique((form, name) for name in self._names for form in _forms(name))

    @cached_property
    def _tails(self) -> dict[str, str | None]:
        forms = ((form, name) for name in self._names for form in _forms(name))
        return _unique((tail, name) for form, name in forms for tail in _tails(form))

    def find(self, reference: str, folders: Iterable[str] = ("",)) -> str | None:
        """`folders` are where to look first, each with its final slash."""
        reference = reference.replace("\\", "/").removeprefix("./")
        guesses = [folder + reference for folder in folders]
        for guess in guesses:
            if guess in self._exact:
                return guess
        for guess in guesses:
            if found := self._whole.get(fold(guess)):
                return found
        # A path from another machine, or from another folder, says little about leading folders.
        shortened = self._whole if is_safe(reference) else self._tails
        forms = _forms(reference) if is_picture(reference) else (fold(reference),)
        for form in forms:
            if form in self._tails:
                return self._tails[form]
            for tail in _tails(form):
                if tail in shortened:
                    return shortened[tail]
        return None


def _forms(name: str) -> tuple[str, str]:
    folded = fold(name)
    return folded, stem(folded)


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """A mapping in which a key with several values has None."""
    mapping: dict[str, str | None] = {}
    for key, value in pairs:
        mapping[key] = value if mapping.get(key, value) == value else None
    return mapping
