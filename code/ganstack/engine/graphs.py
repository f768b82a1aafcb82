"""Replaying a whole step as one CUDA graph, so that the GPU never waits for Python."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import torch
from torch import Tensor

from ganstack.data.loader import Batch

Step = Callable[[Batch], dict[str, Tensor]]

# Ordinary steps come first. They tune the convolutions and make the optimisers' state.
_REHEARSALS = 2


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    batch: Batch
    tags: list[str]
    losses: Tensor


class Graphs:
    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._recordings: dict[Hashable, _Recording] = {}
        self._rehearsed: Counter[Hashable] = Counter()
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, kind: Hashable, step: Step, batch: Batch) -> dict[str, Tensor]:
        """Steps of one `kind` must run the same operations, on batches of the same shapes."""
        if self._rehearsed[kind] < _REHEARSALS:
            self._rehearsed[kind] += 1
            return self._rehearse(step, batch)
        if kind not in self._recordings:
            self._recordings[kind] = self._record(step, batch)
        recording = self._recordings[kind]
        for name, tensor in batch.items():
            recording.batch[name].copy_(tensor)
        recording.graph.replay()
        return dict(zip(recording.tags, recording.losses.clone(), strict=True))

    def _rehearse(self, step: Step, batch: Batch) -> dict[str, Tensor]:
        """On the stream that will record, since autograd ties each parameter to a stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses

    def _record(self, step: Step, batch: Batch) -> _Recording:
        """Nothing runs yet. The loader's threads go on pinning memory meanwhile."""
        graph, batch = torch.cuda.CUDAGraph(), {name: t.clone() for name, t in batch.items()}
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            losses = step(batch)
            stacked = torch.stack([*losses.values()])
        return _Recording(graph, batch, list(losses), stacked)
