"""Running out of memory, as a message that names what to lower."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from ganstack.errors import GanstackError


@contextmanager
def short_of_memory(on_gpu: str, on_cpu: str) -> Iterator[None]:
    """Each argument is the remedy, as a sentence, for when that device's memory runs out."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise GanstackError(f"The GPU ran out of memory. {on_gpu}") from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "DefaultCPUAllocator" not in str(error):
            raise
        raise GanstackError(f"Memory ran out. {on_cpu}") from error


def short_of_memory_in_steps(batch_key: str = "TRAIN.BATCH_SIZE") -> AbstractContextManager[None]:
    remedy = (
        f"Lower {batch_key} and raise TRAIN.ACCUMULATE to match, or turn on TRAIN.RECOMPUTE. "
        "--set changes them, with --resume too."
    )
    return short_of_memory(remedy, remedy)
