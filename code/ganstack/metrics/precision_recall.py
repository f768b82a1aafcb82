"""Precision and recall by nearest neighbours (Kynkäänniemi et al., 2019)."""

from collections.abc import Iterator

import torch
from torch import Tensor

NEIGHBOURS = 3
_MOST_ENTRIES = 2**24


def precision(samples: Tensor, real: Tensor) -> float:
    """The share of samples that lie as near a real picture as its third neighbour does."""
    return _share_inside(samples, real)


def recall(samples: Tensor, real: Tensor) -> float:
    """The share of real pictures that lie as near a sample as its third neighbour does."""
    return _share_inside(real, samples)


def _share_inside(points: Tensor, centres: Tensor) -> float:
    nearest = min(NEIGHBOURS + 1, len(centres))  # A centre is its own nearest.
    radii = torch.cat(
        [block.topk(nearest, largest=False).values[:, -1] for block in _squares(centres, centres)]
    )
    inside = sum(int((block <= radii).any(1).sum()) for block in _squares(points, centres))
    return inside / len(points)


def _squares(points: Tensor, centres: Tensor) -> Iterator[Tensor]:
    """Squared distances, some rows at a time. `torch.cdist` would copy `centres` for each."""
    lengths = torch.linalg.vector_norm(centres, dim=1).square()
    for rows in points.split(max(1, _MOST_ENTRIES // len(centres))):
        yield torch.addmm(lengths, rows, centres.T, alpha=-2).add_(rows.square().sum(1, True))
