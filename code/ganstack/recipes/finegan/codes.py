"""The three codes, and how the child code decides the other two."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import torch
from torch.nn.functional import one_hot

from ganstack.toolkit import Batch
from ganstack.toolkit.data import Arrays, Field

Index = TypeVar("Index", int, np.ndarray)


def tied_to(child: Index, counts: Mapping[str, int]) -> dict[str, Index]:
    """Neighbouring children share a parent, and each child has a background code of its own."""
    parent = child * counts["parent"] // counts["child"]
    return {"background": child, "parent": parent, "child": child}


def as_one_hot(indices: Batch, counts: Mapping[str, int]) -> Batch:
    return {name: one_hot(indices[name], count).to(torch.float32) for name, count in counts.items()}


class Latents(Field):
    """The generator's inputs, `per_record` for each record: `z` and the three one-hot codes."""

    def __init__(
        self, z_dim: int, counts: Mapping[str, int], tied: bool, per_record: int = 1
    ) -> None:
        self._z_dim, self._counts, self._tied, self._per_record = z_dim, counts, tied, per_record

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        size = len(indices) * self._per_record
        codes = {name: rng.integers(count, size=size) for name, count in self._counts.items()}
        if self._tied:
            codes = tied_to(codes["child"], self._counts)
        return {"z": rng.standard_normal((size, self._z_dim), np.float32), **codes}

    def finish(self, tensors: Batch) -> Batch:
        return {"z": tensors["z"], **as_one_hot(tensors, self._counts)}


def part_of(batch: Batch, field: str) -> Batch:
    """What one field gave, under the names that the generator takes."""
    prefix = f"{field}."
    return {name.removeprefix(prefix): t for name, t in batch.items() if name.startswith(prefix)}
