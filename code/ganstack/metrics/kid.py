"""Kernel distance: the unbiased MMD² under a cubic kernel (Bińkowski et al., 2018)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

SUBSETS = 100
SUBSET_SIZE = 1000
_SEED = 2020  # With torch-fidelity's seed and generator, the subsets are the same as its.
_MOST_ENTRIES = 4096**2


def kid(samples: Tensor, real: Tensor) -> tuple[float, float]:
    """The mean and deviation over subsets. Between like sets it scatters around zero."""
    size, rng = min(SUBSET_SIZE, len(samples), len(real)), np.random.RandomState(_SEED)
    drawn, true = [], []
    for _ in range(1 if len(samples) == len(real) == size else SUBSETS):
        drawn.append(torch.from_numpy(rng.choice(len(samples), size, replace=False)))
        true.append(torch.from_numpy(rng.choice(len(real), size, replace=False)))
    within = _sums(samples, drawn, samples, drawn) + _sums(real, true, real, true)
    between = _sums(samples, drawn, real, true)
    estimates = (within[:, 0] - within[:, 1]) / (size * (size - 1)) - 2 * between[:, 0] / size**2
    return float(estimates.mean()), float(estimates.std(correction=0))


def _sums(a: Tensor, rows: Sequence[Tensor], b: Tensor, columns: Sequence[Tensor]) -> Tensor:
    """The sum and the trace of the kernel matrix of each pair of subsets."""
    pairs = zip(rows, columns, strict=True)
    if len(a) * len(b) <= _MOST_ENTRIES:  # The subsets overlap, so one matrix serves them all.
        whole = _kernel(a, b)
        blocks = (whole[i[:, None], j] for i, j in pairs)
    else:
        blocks = (_kernel(a[i], b[j]) for i, j in pairs)
    return torch.stack([torch.stack([block.sum(), block.trace()]) for block in blocks])


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    return (a.double() @ b.double().T).div_(a.shape[1]).add_(1).pow_(3)
