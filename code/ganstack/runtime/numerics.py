"""The precision of a run, and the library's switches that trade exactness for speed."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

_HALVES = {"bfloat16": torch.bfloat16, "float16": torch.float16}
# cuDNN's switches belong to the process, so two threads would restore each other's.
_ONE_AT_A_TIME = threading.RLock()


def choose_precision(wanted: str, device: torch.device) -> str:
    """What TRAIN.PRECISION means on this device."""
    if wanted != "auto":
        return wanted
    if device.type != "cuda":
        return "float32"
    generation = torch.cuda.get_device_capability(device)[0]
    return "bfloat16" if generation >= 8 else "float16" if generation == 7 else "float32"


def frozen_type(wanted: str, device: torch.device) -> torch.dtype:
    """For a network that does not learn. It gains from bfloat16 on a CPU that has it, too."""
    if wanted == "auto" and device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return _HALVES.get(choose_precision(wanted, device), torch.float32)


def mixed(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Weights change within a step, so their narrow copies must not be cached."""
    half = _HALVES.get(precision)
    return torch.autocast(device.type, half, enabled=half is not None, cache_enabled=False)


@contextmanager
def exactly(device: torch.device) -> Iterator[None]:
    """For sampling. Left alone, cuDNN picks kernels by timing, and rounds products to 10 bits."""
    with (
        _ONE_AT_A_TIME,
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
    ):
        yield


@contextmanager
def tuned_backends(precision: str, *, deterministic: bool) -> Iterator[None]:
    """These switches hold for the whole process, so a caller gets its own back."""
    cudnn, matmul, utils = torch.backends.cudnn, torch.backends.cuda.matmul, torch.utils
    before = cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32
    strict = torch.are_deterministic_algorithms_enabled()
    lenient = torch.is_deterministic_algorithms_warn_only_enabled()
    filling = utils.deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]

    cudnn.benchmark = not deterministic
    cudnn.allow_tf32 = matmul.allow_tf32 = precision != "float32"
    if deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
        utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32 = before
        if deterministic:
            torch.use_deterministic_algorithms(strict, warn_only=lenient)
            utils.deterministic.fill_uninitialized_memory = filling  # type: ignore[attr-defined]
