"""The processes that train one run together, one for each device."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

Value = TypeVar("Value")

SILENCE = 30.0
"""Seconds without a sign of life after which a process counts as lost."""

_BEAT = 1.0
_TO_START = 600.0
# The others wait while the leader builds a cache or scores. Only silence means a fault.
_PATIENCE = timedelta(days=30)
_LOST = (
    "Another process of this run has stopped, so this one stops too. "
    "The run goes on from its last snapshot with --resume."
)


class ProcessGroup:
    """A group of one. Its methods say what those of a larger one do."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        """Only the leader writes files and talks to the user."""
        return self.rank == 0

    def announce(self, value: Value) -> Value:
        """The leader's `value`. The others wait for it."""
        return value

    def gather(self, value: Value) -> list[Value]:
        """Everybody's `value`, by rank."""
        return [value]

    def largest(self, *numbers: float) -> Sequence[float]:
        """The maximum of each over the group. No GPU is waited for."""
        return numbers

    def copy_from_leader(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite `tensors` with the leader's."""

    def start_sum(self, tensor: Tensor) -> Any:
        """Begin to replace `tensor` by its sum over the group. `wait` takes what this returns."""

    def wait(self, started: Any) -> None:
        pass

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """So that caches are built once, and bad input is reported once."""
        if not self.leads:
            self.announce(None)
        yield
        if self.leads:
            self.announce(None)


class _Processes(ProcessGroup):
    def __init__(self, rank: int, size: int, tensors: dist.ProcessGroup | None) -> None:
        self.rank, self.size, self._tensors = rank, size, tensors

    def announce(self, value: Value) -> Value:
        box = [value]
        with _intact():
            dist.broadcast_object_list(box, 0)
        return box[0]

    def gather(self, value: Value) -> list[Value]:
        values = [value] * self.size
        with _intact():
            dist.all_gather_object(values, value)
        return values

    def largest(self, *numbers: float) -> Sequence[float]:
        values = torch.tensor(numbers, dtype=torch.float64)
        with _intact():
            dist.all_reduce(values, dist.ReduceOp.MAX)
        return values.tolist()

    def copy_from_leader(self, tensors: Sequence[Tensor]) -> None:
        with _intact(), torch.no_grad():
            for tensor in tensors:
                dense = tensor.detach().contiguous()
                dist.broadcast(dense, 0, self._tensors)
                tensor.copy_(dense)

    def start_sum(self, tensor: Tensor) -> Any:
        with _intact():
            return dist.all_reduce(tensor, group=self._tensors, async_op=True)

    def wait(self, started: Any) -> None:
        with _intact():
            started.wait()


@contextmanager
def joined(
    store: dist.Store, rank: int, size: int, *, nccl: bool, child: bool = False
) -> Iterator[ProcessGroup]:
    """Words go by gloo, and so do tensors unless each process has a GPU of its own.

    A `child` was started by the leader, and waits for it through a Ctrl-Z.
    """
    parent = os.getppid() if child and rank == size - 1 else None
    with _watching(dist.PrefixStore("alive", store), rank, size, parent):
        with _intact():
            options: dict[str, Any] = {"rank": rank, "world_size": size, "timeout": _PATIENCE}
            dist.init_process_group("gloo", store=dist.PrefixStore("group", store), **options)
            tensors: Any = dist.new_group(timeout=_PATIENCE, backend="nccl") if nccl else None
        group = _Processes(rank, size, tensors)
        try:
            yield group
        except BaseException:
            if not nccl:  # NCCL would wait for work that the others will never do.
                dist.destroy_process_group()
            raise
        group.gather(None)
    dist.destroy_process_group()


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # gloo has no type of its own for a closed connection.
        cause = str(error).strip().partition("\n")[0].rpartition("] ")[2].partition(". ")[0]
        raise GanstackError(f"{_LOST} ({cause[:200]})") from error


@contextmanager
def _watching(store: dist.Store, rank: int, size: int, parent: int | None) -> Iterator[None]:
    """End this process if the next falls silent. A wait on a GPU or a lost machine never ends.

    If the next is this one's `parent`, being there is enough.
    """
    done, beats = threading.Event(), 0

    def listen() -> None:
        """In a thread of its own, since a store on a lost machine never answers."""
        nonlocal beats
        while not done.wait(_BEAT):
            with suppress(RuntimeError):
                store.add(str(rank), 1)
                beats = store.add(str((rank + 1) % size), 0)

    def watch() -> None:
        """It counts its own turns, so that time spent suspended is no silence."""
        heard, silence = 0, 0.0
        while not done.wait(_BEAT):
            silence = 0 if beats != heard or os.getppid() == parent else silence + _BEAT
            heard = beats
            if silence > (SILENCE if heard else _TO_START):
                log.error(_LOST)
                os._exit(1)

    store.add(str(rank), 1)
    threads = [threading.Thread(target=job, daemon=True) for job in (listen, watch)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join(_BEAT)
