"""Batches as a pure function of the seed and the position in the run."""

import zlib
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from itertools import count

import numpy as np
import torch
from torch import Tensor

Batch = dict[str, Tensor]
Arrays = dict[str, np.ndarray]


def stream(seed: int, *place: int | str) -> np.random.Generator:
    """The random numbers of one named place in a run, independent of every other place."""
    numbers = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in place]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=numbers))


class Field:
    """One part of a batch: pictures, embeddings, noise."""

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        """Gather the records at `indices`. Runs in any thread, and draws only from `rng`."""
        raise NotImplementedError

    def finish(self, tensors: Batch) -> Batch:
        """Turn what `read` gave, now on the training device, into what a step needs."""
        return tensors


class Column(Field):
    """A field of one array, made by `read(indices, rng)`."""

    def __init__(self, read: Callable[[np.ndarray, np.random.Generator], np.ndarray]) -> None:
        self._read = read

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        return {"": self._read(indices, rng)}


def normal(*shape: int) -> Column:
    """Standard normal noise of `shape` for each item."""
    return Column(lambda indices, rng: rng.standard_normal((len(indices), *shape), np.float32))


def normals(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Field]:
    """The fields for a sampler's `noise`."""
    return {name: normal(*shape) for name, shape in shapes.items()}


class Loader:
    """Shuffles `size` records each epoch and drops the incomplete last batch.

    A field named `real` that gives the parts "" and "box" fills `real` and `real.box`.
    """

    def __init__(
        self,
        fields: Mapping[str, Field],
        size: int,
        batch_size: int,
        seed: int,
        device: torch.device,
        purpose: str = "train",
    ) -> None:
        self.fields = fields
        self.batch_size = batch_size
        self.steps_per_epoch = size // batch_size
        self._seed, self._purpose, self._device = seed, purpose, device
        self._order = lru_cache(maxsize=2)(
            lambda epoch: stream(seed, purpose, "order", epoch).permutation(size)
        )

    def indices(self, position: int) -> np.ndarray:
        epoch, step = divmod(position, self.steps_per_epoch)
        return self._order(epoch)[step * self.batch_size : (step + 1) * self.batch_size]

    def batch(self, position: int) -> Batch:
        return self._finish(self._read(position))

    def batches(self, start: int, workers: int, stride: int = 1) -> Generator[Batch, None, None]:
        """Every `stride`-th batch from `start` on, read ahead by `workers` threads."""
        if workers == 0:
            yield from map(self.batch, count(start, stride))
        with ThreadPoolExecutor(workers, "loader") as pool:
            ahead: deque[Future[dict[str, Batch]]] = deque()
            for position in count(start, stride):
                ahead.append(pool.submit(self._read, position))
                if len(ahead) > workers:
                    yield self._finish(ahead.popleft().result())

    def _read(self, position: int) -> dict[str, Batch]:
        indices = self.indices(position)
        parts = {}
        for name, field in self.fields.items():
            arrays = field.read(indices, stream(self._seed, self._purpose, name, position))
            parts[name] = {part: self._tensor(array) for part, array in arrays.items()}
        return parts

    def _tensor(self, array: np.ndarray) -> Tensor:
        if self._device.type != "cuda":
            return torch.from_numpy(array)
        with torch.cuda.device(self._device):  # Each thread starts on GPU 0.
            return torch.from_numpy(array).pin_memory()

    def _finish(self, parts: dict[str, Batch]) -> Batch:
        batch = {}
        # CUDA keeps a pinned source alive until it is copied. MPS would read freed memory.
        pinned = self._device.type == "cuda"
        for name, tensors in parts.items():
            moved = {part: t.to(self._device, non_blocking=pinned) for part, t in tensors.items()}
            for part, tensor in self.fields[name].finish(moved).items():
                batch[f"{name}.{part}" if part else name] = tensor
        return batch
