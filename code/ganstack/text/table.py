"""The embeddings of a data set's captions, kept on the disk."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ganstack.caches import cache_entry
from ganstack.files import atomic

_VERSION = 2


def table_path(encoder: object, files: Iterable[Path], texts: Sequence[str]) -> Path:
    """`encoder` is JSON that, with the content of its `files`, decides the embeddings."""
    digest = hashlib.sha256(json.dumps([_VERSION, encoder]).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    for text in texts:
        digest.update(json.dumps(text).encode())
    return cache_entry("text", digest.hexdigest()[:32]).with_suffix(".npy")


def read_table(path: Path) -> np.ndarray | None:
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return None


def write_table(
    path: Path, shape: tuple[int, int], parts: Iterable[tuple[Sequence[int], np.ndarray]]
) -> np.ndarray:
    """Each part is the numbers of some rows, and those rows."""
    with atomic(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": shape}
        )
        start, row_bytes = file.tell(), 4 * shape[1]
        for numbers, rows in parts:
            # Plain writes, since a full disk under a memory map kills the process.
            for number, row in zip(numbers, rows.astype("<f4"), strict=True):
                file.seek(start + number * row_bytes)
                file.write(row.tobytes())
    return np.load(path, mmap_mode="r")
