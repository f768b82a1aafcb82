"""Running out of memory, as a message that names what to lower."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from ganstack.config import Config
from ganstack.errors import GanstackError

# Only CUDA's own allocator has a type of error for it.
_SIGNS_ON_GPU = ("MPS backend out of memory", "CUDA error: out of memory", "_ALLOC_FAILED")
_WIDTHS = ("GAN.GF_DIM", "GAN.DF_DIM", "GAN.MAX_DIM")


@contextmanager
def short_of_memory(on_gpu: str, on_cpu: str) -> Iterator[None]:
    """Each argument is the remedy, as a sentence, for when that device's memory runs out."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if _on_gpu(error):
            raise GanstackError(f"The GPU ran out of memory. {on_gpu}") from error
        if is_out_of_memory(error):
            raise GanstackError(f"Memory ran out. {on_cpu}") from error
        raise


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error) or _on_gpu(error)


def short_of_memory_in_steps(batch_key: str = "TRAIN.BATCH_SIZE") -> AbstractContextManager[None]:
    remedy = (
        f"Lower {batch_key} and raise TRAIN.ACCUMULATE to match, or turn on TRAIN.RECOMPUTE. "
        "--set changes them, with --resume too."
    )
    return short_of_memory(f"{remedy} TRAIN.CUDA_GRAPHS=false can halve the need.", remedy)


def short_of_memory_for_networks(cfg: Config) -> AbstractContextManager[None]:
    """For all that comes before the first step, when no batch exists yet."""
    keys = [f"{name} (now {cfg[name]})" for name in _WIDTHS if name in cfg]
    smaller = f"Lower {' or '.join(keys)}" if keys else "Choose smaller encoders"
    remedy = f"The networks and their optimisers alone do not fit. {smaller}, or use"
    return short_of_memory(f"{remedy} a larger GPU.", f"{remedy} a larger machine.")


def _on_gpu(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(s in str(error) for s in _SIGNS_ON_GPU)
