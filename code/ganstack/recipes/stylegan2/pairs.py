"""The latent of each picture, for refinement: from files of `project`, or the rows of an array."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from ganstack.recipes.stylegan2.networks import Generator
from ganstack.toolkit import GanstackError
from ganstack.toolkit.data import Arrays, Dataset, Split
from ganstack.toolkit.files import LatentFile


def read_latents(path: Path, data: Dataset, G: Generator, split: Split) -> Arrays:
    """`z`, or `styles` and perhaps `noise`, with a row for each record."""
    latents = (_from_files if path.is_dir() else _from_array)(path, data, G, split)
    for rows in latents.values():
        if not (finite := np.isfinite(rows).reshape(len(rows), -1).all(1)).all():
            key = split.records[int(finite.argmin())].key
            raise GanstackError(f"{path}: the latent of {key} is not finite. Make it again.")
    return latents


def _from_files(folder: Path, data: Dataset, G: Generator, split: Split) -> Arrays:
    """`project` names each after its picture, and leaves out the picture's folders."""
    names = Counter(Path(record.key).name for record in data.records)
    shapes, latents = {"styles": (G.slots, G.w_dim), "noise": (G.noise_dim,)}, []
    for record in split.records:
        path, name = folder / f"{record.key}.safetensors", Path(record.key).name
        if not path.is_file() and names[name] == 1:
            path = folder / f"{name}.safetensors"
        if not path.is_file():
            raise GanstackError(
                f"{path}: there is no such latent for {record.picture.name}. Make it with "
                "`ganstack project`, or take the picture out."
            )
        latent = LatentFile.read(path).latent
        if any(name not in latent or latent[name].shape[1:] != shapes[name] for name in shapes):
            raise GanstackError(
                f"{path} is a latent of another kind of generator than TRAIN.NET_G. "
                "Project the picture into this one."
            )
        latents.append(latent)
    return {name: torch.cat([each[name] for each in latents]).numpy() for name in shapes}


def _from_array(path: Path, data: Dataset, G: Generator, split: Split) -> Arrays:
    """By the number in a picture's name, since by their order 10.png would come before 2.png."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError):
        raise GanstackError(
            f"REFINE.LATENTS: {path} is neither a folder nor a whole array of numpy.save."
        ) from None
    shapes = {(G.slots, G.w_dim): "styles"} | ({} if G.mapping.embedding else {(G.z_dim,): "z"})
    if array.shape[1:] not in shapes or array.dtype.kind not in "fiu":
        wanted = (f"N x {' x '.join(map(str, shape))} for {name}" for shape, name in shapes.items())
        raise GanstackError(
            f"{path} holds {array.dtype} of shape {array.shape}. This model needs numbers: "
            f"{', or '.join(wanted)}."
        )
    numbers = [_number(record.key) for record in data.records]
    if len(set(numbers) & set(range(len(array)))) < len(numbers):
        raise GanstackError(
            f"{path} has {len(array):,} rows, so the names of the pictures must end in different "
            f"numbers from 0 to {len(array) - 1:,}. Those in {data.location} do not."
        )
    rows = [_number(record.key) for record in split.records]
    return {shapes[array.shape[1:]]: np.asarray(array[rows], np.float32)}


def _number(key: str) -> int:
    return int(match[0]) if (match := re.search(r"[0-9]+$", key)) else -1
