"""Activation checkpointing: keep a pass's inputs, and run it again when its gradient is needed."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, TypeVar

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

Result = TypeVar("Result")


def recomputed(run: Callable[..., Result], networks: Iterable[nn.Module], *inputs: Any) -> Result:
    """`run(*inputs)`. The second run leaves no trace in the running statistics of `networks`."""
    contexts = nullcontext(), _WithoutTrace(networks)
    return checkpoint(run, *inputs, use_reentrant=False, context_fn=lambda: contexts)


class _WithoutTrace:
    """No generator, since a gradient penalty enters it once for each of its backward passes."""

    def __init__(self, networks: Iterable[nn.Module]) -> None:
        self._networks = networks

    def __enter__(self) -> None:
        self._kept = [(each, each.clone()) for net in self._networks for each in net.buffers()]

    def __exit__(self, *_: object) -> None:
        for buffer, before in self._kept:
            buffer.data.copy_(before)
        self._kept = []


class Block(nn.Module):
    """A few layers that TRAIN.RECOMPUTE treats as one."""

    recompute = False

    def __call__(self, *inputs: Any) -> Any:
        if self.recompute and torch.is_grad_enabled():
            return recomputed(super().__call__, [self], *inputs)
        return super().__call__(*inputs)
