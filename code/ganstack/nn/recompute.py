"""Activation checkpointing: keep a pass's inputs, and run it again when its gradient is needed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

Result = TypeVar("Result")


def recomputed(run: Callable[..., Result], networks: Iterable[nn.Module], *inputs: Any) -> Result:
    """`run(*inputs)`. The second run leaves no trace in the running statistics of `networks`."""

    @contextmanager
    def without_trace() -> Iterator[None]:
        kept = [(buffer, buffer.clone()) for network in networks for buffer in network.buffers()]
        try:
            yield
        finally:
            for buffer, before in kept:
                buffer.data.copy_(before)

    return checkpoint(
        run, *inputs, use_reentrant=False, context_fn=lambda: (nullcontext(), without_trace())
    )


class Block(nn.Module):
    """A few layers that TRAIN.RECOMPUTE treats as one."""

    recompute = False

    def __call__(self, *inputs: Any) -> Any:
        if self.recompute and torch.is_grad_enabled():
            return recomputed(super().__call__, [self], *inputs)
        return super().__call__(*inputs)
