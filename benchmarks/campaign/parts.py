"""Folders as archives that are cut into parts of a limited size."""

import hashlib
import tarfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

Parts = Mapping[str, str]
"""The SHA-256 of each part of one archive, by its file name, in order."""


def split(folder: Path, name: str, out: Path, part_bytes: int) -> Parts:
    """Write what `folder` holds, with links followed, as `name.000` and so on in `out`."""
    parts = {}
    with TemporaryFile(dir=out) as whole:
        with tarfile.open(fileobj=whole, mode="w:gz", compresslevel=1, dereference=True) as tar:
            tar.add(folder, ".")
        whole.seek(0)
        for number, content in enumerate(iter(partial(whole.read, part_bytes), b"")):
            (file := out / f"{name}.{number:03d}").write_bytes(content)
            parts[file.name] = hashlib.sha256(content).hexdigest()
    return parts


def lacking(parts: Parts, bundle: Path) -> list[str]:
    """Those that are absent, cut short or damaged."""
    return [
        name
        for name, digest in parts.items()
        if not (bundle / name).is_file()
        or hashlib.sha256((bundle / name).read_bytes()).hexdigest() != digest
    ]


def join(parts: Parts, bundle: Path, folder: Path) -> None:
    with TemporaryFile(dir=folder) as whole:
        whole.writelines((bundle / name).read_bytes() for name in parts)
        whole.seek(0)
        with tarfile.open(fileobj=whole) as tar:
            tar.extractall(folder, filter="data")
