"""Reading text, writing files whole, and the folder for caches."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import chardet
import platformdirs
from rich.filesize import decimal

from ganstack.errors import GanstackError

PARTIAL_SUFFIX = ".partial"
OUR_CHUNK = b"gaNS"
"""An empty private chunk in each PNG that we write, by which data folders can tell them."""

_SPARE_DISK = 200_000_000


def encoding_of(data: bytes) -> str | None:
    """None if it is not text."""
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():  # UTF-16 of English is valid UTF-8 too.
            return "utf-8-sig"
    # The older encodings of DOS and mainframes would win on many a short caption.
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True)
    return found["encoding"]


def decode_text(data: bytes, name: str | Path) -> str:
    """Text as Notepad, Excel or a Unix editor saves it. `name` is for the error message."""
    with suppress(UnicodeDecodeError):
        if encoding := encoding_of(data):
            return data.decode(encoding)
    raise GanstackError(f"{name}: this is not readable as text. Save it as UTF-8.")


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise GanstackError(f"{path}: cannot read it ({error.strerror}).") from error
    if len(data) > max_bytes:
        raise GanstackError(f"{path}: it is over the limit of {max_bytes:,} bytes for such a file.")
    return decode_text(data, path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only once it is whole and on the disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in any failure. The system's own error names a scratch file, or none."""
    try:
        yield
    except OSError as error:
        cause, remedy = error.strerror or error, "Free some space or choose another folder"
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause, remedy = "a file has the name of one of its folders", "Choose another folder"
        elif isinstance(error, PermissionError | IsADirectoryError):
            remedy = "Choose another name or folder"
        raise GanstackError(
            f"{path}: cannot write it ({cause}). {remedy}; earlier files are unharmed."
        ) from error


_FILE_TYPES = (
    "avif bmp gif heic jpeg jpg mp4 pdf png svg tif tiff webm webp "
    "csv htm html json jsonl tsv txt xlsx yaml yml "
    "ckpt npy npz onnx pickle pkl pt pth safetensors "
    "7z gz h5 hdf5 parquet tar tgz zip"
)


def require_folder(out: Path) -> None:
    """For a flag that takes a folder: `--out bird.png` must not make a folder of that name."""
    if out.exists() and not out.is_dir():
        raise GanstackError(f"{out} is a file, but this command writes a folder. Choose another.")
    suffix = out.suffix.lower()
    if not out.exists() and suffix[1:] in _FILE_TYPES.split():
        raise GanstackError(
            f"{out}: this command writes a folder of files, not one {suffix} file. "
            f"Give a folder's name, such as {out.with_suffix('')}."
        )


def free_paths(folder: Path, stem: str, *endings: str, joint: str = "_") -> list[Path]:
    """One for each ending, under the first of `stem`, `stem_2`, ... that replaces no file."""
    stems = (stem if number == 1 else f"{stem}{joint}{number}" for number in count(1))
    sets = ([folder / f"{each}{ending}" for ending in endings] for each in stems)
    return next(paths for paths in sets if not any(map(os.path.lexists, paths)))


def require_room(folder: Path, needed: int, what: str, remedy: str) -> None:
    """Refuse a long job at its start if it would fill the disk."""
    if needed + min(needed, _SPARE_DISK) > (free := shutil.disk_usage(folder).free):
        raise GanstackError(
            f"{what} needs about {decimal(needed)}, and {folder} has {decimal(free)} free. {remedy}"
        )


def inside(folder: Path, relative: str) -> Path:
    """`folder / relative`, for a name that came from data and must not lead out of `folder`."""
    path = folder / relative
    if "\0" in relative or not path.resolve().is_relative_to(folder.resolve()):
        raise GanstackError(f"The name {relative!r} leads outside {folder}. Rename that item.")
    return path


def cache_folder(kind: str) -> Path:
    """Where derived files of one kind live. Deleting it costs only time."""
    root = os.environ.get("GANSTACK_CACHE") or platformdirs.user_cache_dir("ganstack")
    return Path(root) / kind
