"""Files of sentence embeddings, read without running code from them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torchfile

from ganstack.data.reading.pickles import read_pickle
from ganstack.errors import GanstackError
from ganstack.files import decode_text

MAX_VALUES = 2**30
"""Over twice the embeddings of all COCO's training captions."""


def read_embeddings(path: Path) -> tuple[np.ndarray, list[str]]:
    """M x T float32 embeddings, and their M captions, or none if the file has none.

    The file may hold one embedding, a row for each, or pictures x captions x T.
    """
    try:
        path.open("rb").close()
        content, captions = _load(path)
    except GanstackError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GanstackError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None
    except Exception as error:  # Damage surfaces as nearly any type.
        raise GanstackError(
            f"{path}: it is cut short, damaged or not a {path.suffix} file of numbers. "
            "Download or save it again."
        ) from error
    array = embeddings_in(content, path, "captions x size", (1, 2, 3))
    _require_within_limit(array.size, path)
    rows = array.reshape(-1, array.shape[-1]).copy()
    if captions and len(captions) != len(rows):
        raise GanstackError(
            f"{path}: it has {len(captions):,} captions but {len(rows):,} embeddings. "
            "Save one embedding for each caption."
        )
    return rows, captions


def embeddings_in(
    content: object, place: str | Path, shape: str, ranks: Sequence[int]
) -> np.ndarray:
    """Finite float32 numbers, in an array of one of `ranks`. `shape` is for messages."""
    expected = f"{place}: expected numbers in the shape {shape}"
    try:
        array = np.asarray(content)
        array = np.asarray(array.tolist()) if array.dtype.hasobject else array
    except ValueError as error:
        raise GanstackError(f"{expected}, but its rows differ in length.") from error
    if array.dtype.kind not in "biuf" or array.ndim not in ranks or not array.size:
        raise GanstackError(f"{expected}, but found {array.dtype} in the shape {array.shape}.")
    with np.errstate(over="ignore"):
        array = array.astype(np.float32, copy=False)
    if not np.isfinite([array.min(), array.max()]).all():
        raise GanstackError(f"{place}: it holds NaN or infinity. Compute the embeddings again.")
    return array


def _require_within_limit(values: int, path: Path) -> None:
    if values > MAX_VALUES:
        raise GanstackError(f"{path}: it is over the limit of {MAX_VALUES:,} values. Split it.")


def _load(path: Path) -> tuple[object, list[str]]:
    match path.suffix.lower():
        case ".t7":
            return _from_torch7(path)
        case ".npy":
            return np.load(path, mmap_mode="r", allow_pickle=False), []
        case ".pickle" | ".pkl":
            return read_pickle(path), []
        case ".safetensors":
            return _from_safetensors(path), []
    raise GanstackError(
        f"{path}: embeddings are read from .t7, .npy, .safetensors, .pickle and .pkl files. "
        "Save them as one."
    )


def _from_safetensors(path: Path) -> np.ndarray:
    with safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        if len(names) != 1 and "embeddings" not in names:
            raise GanstackError(
                f"{path}: it holds {len(names)} tensors. Save just one, or name it `embeddings`."
            )
        return file.get_tensor(names[0] if len(names) == 1 else "embeddings").float().numpy()


def _from_torch7(path: Path) -> tuple[object, list[str]]:
    """StackGAN's table: the tensors `fea_txt` and the strings `raw_txt`."""
    with _WholeReads(io.FileIO(path)) as file:
        table = torchfile.T7Reader(file, use_list_heuristic=False).read_obj()
    if not isinstance(table, dict) or b"fea_txt" not in table:
        raise GanstackError(f"{path}: expected a Torch7 table with the embeddings in fea_txt.")
    tensors = [_within_storage(tensor) for tensor in _lua_list(table[b"fea_txt"])]
    _require_within_limit(sum(tensor.size for tensor in tensors), path)
    rows = [row for tensor in tensors for row in tensor.reshape(-1, tensor.shape[-1])]
    return rows, [decode_text(text, path) for text in _lua_list(table.get(b"raw_txt", {}))]


def _lua_list(value: Any) -> list[Any]:
    return [value[i + 1] for i in range(len(value))] if isinstance(value, dict) else [value]


def _within_storage(tensor: Any) -> np.ndarray:
    """torchfile believes a tensor's shape and strides, however little data came with them."""
    storage = tensor.base.base
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.strides, strict=True))
    if min(tensor.strides) < 0 or last + tensor.itemsize > storage.nbytes:
        raise EOFError
    return tensor


class _WholeReads(io.BufferedReader):
    """torchfile would take the start of a string for all of it."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if len(data) != size:
            raise EOFError
        return data
