"""The arithmetic of a job, and the least time in which a device could do it."""

from collections import Counter
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from ganstack.runtime.devices import synchronise

_TRIES = 10


class Operations(TorchDispatchMode):
    """Counts those of products and convolutions, by the type of their numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[torch.dtype] = Counter()

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result, operator = function(*args, **kwargs or {}), function.overloadpacket
        if operator is torch.ops.aten.convolution_backward:
            # Each gradient costs what the convolution does. PyTorch's formula forgets the groups.
            gradient, x, weight, transposed, wanted = (args[n] for n in (0, 1, 2, 7, 10))
            each = 2 * (x if transposed else gradient).numel() * weight[0].numel()
            self.counts[x.dtype] += each * sum(wanted[:2])
        elif operator in flop_registry:
            count = flop_registry[operator](*args, **kwargs or {}, out_val=result)
            self.counts[args[0].dtype] += count
        return result


def peak_speed(counts: Mapping[torch.dtype, int], device: torch.device) -> float:
    """Operations a second, if those of each type ran at the device's peak for that type."""
    seconds = sum(count / _peak(dtype, device) for dtype, count in counts.items() if count)
    return sum(counts.values()) / seconds


def time_per_call(job: Callable[[], object], seconds: float, device: torch.device) -> float:
    """Over as many calls as fit in `seconds`, and at least one."""
    synchronise(device)
    calls, started = 0, perf_counter()
    while not calls or perf_counter() - started < seconds:
        job()
        calls += 1
    synchronise(device)
    return (perf_counter() - started) / calls


def _peak(dtype: torch.dtype, device: torch.device) -> float:
    """Products and convolutions come from different libraries, and either may be the quicker."""
    side, images = (8192, 256) if device.type == "cuda" else (1024, 1)
    matrix, maps, weight = (
        torch.randn(shape, device=device).to(dtype)
        for shape in ((side, side), (images, 256, 48, 48), (256, 256, 3, 3))
    )
    maps, weight = (t.contiguous(memory_format=torch.channels_last) for t in (maps, weight))
    return max(
        _speed(lambda: matrix @ matrix, device),
        _speed(lambda: F.conv2d(maps, weight, padding=1), device),
    )


def _speed(job: Callable[[], object], device: torch.device) -> float:
    with Operations() as operations:
        job()
    # One at a time, or the host would queue minutes of them.
    return operations.counts.total() / min(time_per_call(job, 0, device) for _ in range(_TRIES))
