"""How far samples lie from each other, as a share of how far real pictures do."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_MOST_ROWS = 1000


def diversity(groups: Iterable[Tensor], real: Tensor) -> float:
    """0 if the samples of each group are one picture, and 1 if they differ as real ones do."""
    spreads = [_spread(group) for group in groups]
    return sum(spreads) / len(spreads) / (_spread(real) or 1.0)


def _spread(features: Tensor) -> float:
    """The mean distance between two rows."""
    return float(torch.pdist(features[:: math.ceil(len(features) / _MOST_ROWS)]).mean())
