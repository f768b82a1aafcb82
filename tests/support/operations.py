"""What a CUDA graph would record of a step, seen on the CPU."""

from collections import defaultdict

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

aten = torch.ops.aten
READS_BACK = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}
READS_BACK |= {aten._unique2, aten._linalg_check_errors, aten.is_nonzero}


class Operations(TorchDispatchMode):
    """Each operation with its arguments, and tensors as their shapes."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace != "profiler":
            described = tree_map(lambda a: tuple(a.shape) if torch.is_tensor(a) else a, args)
            # Apple's GPU has no float64.
            assert not any(torch.is_tensor(a) and a.dtype == torch.float64 for a in args), function
            self.seen.append((function, repr(described)))
        return function(*args, **kwargs or {})


class Recorder:
    """Stands in for `ctx.graphs`, and keeps the operations of each step under its kind."""

    def __init__(self):
        self.by_kind = defaultdict(list)

    def run(self, kind, step, batch):
        with Operations() as operations:
            losses = step(batch)
        self.by_kind[kind].append(operations.seen)
        return losses
