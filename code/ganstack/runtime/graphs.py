"""Replaying a whole step as one CUDA graph, so that the GPU never waits for Python."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from ganstack.data.loader import Batch
from ganstack.runtime.devices import first_line

log = logging.getLogger(__name__)

Step = Callable[[Batch], dict[str, Tensor]]

# Ordinary steps come first. They tune the convolutions and make the optimisers' state.
_WARM_UP_STEPS = 2


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    batch: Batch
    tags: list[str]
    losses: Tensor


class Graphs:
    """If a step cannot be recorded, all steps run in the ordinary way from then on."""

    def __init__(self) -> None:
        self.on = True
        self._stream = torch.cuda.Stream()
        self._recordings: dict[Hashable, _Recording] = {}
        self._warm_ups: Counter[Hashable] = Counter()
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, kind: Hashable, step: Step, batch: Batch) -> dict[str, Tensor]:
        """Steps of one `kind` must run the same operations, on batches of the same shapes."""
        if self.on and kind not in self._recordings and self._warm_ups[kind] >= _WARM_UP_STEPS:
            try:
                self._recordings[kind] = self._record(step, batch)
            except RuntimeError as error:  # Nothing has run, so the step is still to take.
                self._give_up(error)
        if kind not in self._recordings:
            self._warm_ups[kind] += 1
            return self._warm_up(step, batch)
        recording = self._recordings[kind]
        for name, tensor in batch.items():
            recording.batch[name].copy_(tensor)
        recording.graph.replay()
        return dict(zip(recording.tags, recording.losses.clone(), strict=True))

    def _warm_up(self, step: Step, batch: Batch) -> dict[str, Tensor]:
        """On the stream that will record, since autograd ties each parameter to a stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses

    def _record(self, step: Step, batch: Batch) -> _Recording:
        """Nothing runs yet. The loader's threads go on pinning memory meanwhile."""
        graph, batch = torch.cuda.CUDAGraph(), {name: t.clone() for name, t in batch.items()}
        device, stream = torch.cuda.current_device(), torch.cuda.current_stream()
        generator = torch.cuda.default_generators[device]
        before = generator.clone_state()
        try:
            with torch.cuda.graph(
                graph, self._pool, self._stream, capture_error_mode="thread_local"
            ):
                losses = step(batch)
                stacked = torch.stack([*losses.values()])
        except RuntimeError:
            # PyTorch may leave its stream, generator and allocator as if it were still recording.
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(before)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(device, self._pool)
            raise
        return _Recording(graph, batch, list(losses), stacked)

    def _give_up(self, error: RuntimeError) -> None:
        self.on = False
        self._recordings.clear()
        log.warning(
            "A step cannot be recorded as a CUDA graph, so the run goes on without. %s.",
            first_line(error),
        )
