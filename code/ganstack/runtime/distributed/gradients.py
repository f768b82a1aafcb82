"""Averaging gradients over a group while the backward pass that finds them still runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from ganstack.runtime.distributed.group import ProcessGroup

BUCKET_BYTES = 25 * 2**20


@contextmanager
def averaged(parameters: Sequence[Parameter], group: ProcessGroup) -> Iterator[None]:
    """Around a backward pass. Gradients leave in buckets, each as soon as it is full.

    They leave in one fixed order, last layer first, so that all processes send the same buckets.
    """
    waiting, ready = list(parameters), set()
    bucket: list[Tensor] = []
    sent: list[tuple[Any, Tensor, list[Tensor]]] = []

    def send() -> None:
        flat = torch.cat([_as_stored(gradient) for gradient in bucket]).div_(group.size)
        sent.append((group.start_sum(flat), flat, bucket.copy()))
        bucket.clear()

    def take_next() -> None:
        if (gradient := waiting.pop().grad) is not None:
            bucket.append(gradient)
            if sum(each.nbytes for each in bucket) >= BUCKET_BYTES:
                send()

    def arrived(parameter: Tensor) -> None:
        ready.add(parameter)
        while waiting and waiting[-1] in ready:
            take_next()

    hooks = [parameter.register_post_accumulate_grad_hook(arrived) for parameter in parameters]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
    while waiting:
        take_next()
    if bucket:
        send()
    for started, flat, gradients in sent:
        group.wait(started)
        parts = flat.split([gradient.numel() for gradient in gradients])
        torch._foreach_copy_([_as_stored(gradient) for gradient in gradients], list(parts))


def _as_stored(gradient: Tensor) -> Tensor:
    """A flat view in the order of memory, which is that of its parameter in every process."""
    return gradient.as_strided([gradient.numel()], [1])
