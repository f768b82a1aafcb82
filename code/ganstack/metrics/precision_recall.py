"""Precision and recall (Kynkäänniemi et al., 2019), and coverage (Naeem et al., 2020)."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

NEIGHBOURS = 3
COVERAGE_NEIGHBOURS = 5
_MOST_ENTRIES = 2**24


def precision(samples: Tensor, real: Tensor) -> float:
    """The share of samples that lie as near a real picture as its third neighbour does."""
    radii = _radii(real, NEIGHBOURS)
    inside = sum(int((block <= radii).any(1).sum()) for block in _squares(samples, real))
    return inside / len(samples)


def recall(samples: Tensor, real: Tensor) -> float:
    """The share of real pictures that lie as near a sample as its third neighbour does."""
    return precision(real, samples)


def coverage(samples: Tensor, real: Tensor) -> float:
    """The share of real pictures that have a sample nearer than their fifth neighbour.

    Unlike recall, it cannot be raised by samples that are scattered far and wide.
    """
    nearest = torch.cat([block.amin(1) for block in _squares(real, samples)])
    return int((nearest <= _radii(real, COVERAGE_NEIGHBOURS)).sum()) / len(real)


def expected_coverage(samples: int, real: int) -> float:
    """That of so many samples from the real distribution itself."""
    nearest = range(1, min(COVERAGE_NEIGHBOURS + 1, real))
    return 1 - math.prod((real - n) / (samples + real - n) for n in nearest)


def _radii(centres: Tensor, neighbours: int) -> Tensor:
    nearest = min(neighbours + 1, len(centres))  # A centre is its own nearest.
    return torch.cat(
        [block.topk(nearest, largest=False).values[:, -1] for block in _squares(centres, centres)]
    )


def _squares(points: Tensor, centres: Tensor) -> Iterator[Tensor]:
    """Squared distances, some rows at a time. `torch.cdist` would copy `centres` for each."""
    lengths = torch.linalg.vector_norm(centres, dim=1).square()
    for rows in points.split(max(1, _MOST_ENTRIES // len(centres))):
        yield torch.addmm(lengths, rows, centres.T, alpha=-2).add_(rows.square().sum(1, True))
