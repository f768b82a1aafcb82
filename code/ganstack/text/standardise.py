"""Putting sentence embeddings on a footing from which a generator learns quickly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.text.encoder import Lookup

_MOST_PICTURES = 4096
_MOST_CAPTIONS_EACH = 5
_FEWEST_PICTURES_WITH_SEVERAL = 200
_RIDGE = 0.1
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Standardiser:
    """The invertible map x -> (x - mean) @ matrix, which a linear layer can absorb."""

    mean: Tensor
    matrix: Tensor

    @classmethod
    def fit(cls, lookup: Lookup, first: np.ndarray, counts: np.ndarray) -> Self:
        """Picture i has the `counts[i]` captions that start at number `first[i]`."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(first))[:_MOST_PICTURES])
        first, counts = first[chosen], counts[chosen].clip(max=_MOST_CAPTIONS_EACH)
        numbers = np.concatenate([np.arange(a, a + n) for a, n in zip(first, counts, strict=True)])
        rows = torch.from_numpy(np.array(lookup(numbers), np.float32))
        mean = rows.mean(0)
        rows -= mean
        # The floor keeps rare words and dead dimensions from being blown up.
        typical = max(rows.square().mean().sqrt().item(), 0.01)
        matrix = torch.diag(1 / rows.square().mean(0).sqrt().clamp(min=typical))
        if np.count_nonzero(counts > 1) >= _FEWEST_PICTURES_WITH_SEVERAL:
            matrix = _towards_agreement(rows / typical, torch.from_numpy(counts), matrix * typical)
            matrix /= typical
        return cls(mean, matrix)

    def apply(self, raw: Tensor) -> Tensor:
        return (raw - self.mean) @ self.matrix

    def undo(self, standardised: Tensor) -> Tensor:
        return torch.linalg.solve(self.matrix, standardised, left=False) + self.mean

    @torch.no_grad()
    def fold_into(self, linear: nn.Module) -> None:
        """Make a linear layer that learned on standardised embeddings take them raw."""
        weight, bias = linear.get_parameter("weight"), linear.get_parameter("bias")
        weight.copy_(weight @ self.matrix.T)
        bias.sub_(weight @ self.mean)

    @torch.no_grad()
    def unfold_from(self, linear: nn.Module) -> None:
        weight, bias = linear.get_parameter("weight"), linear.get_parameter("bias")
        bias.add_(weight @ self.mean)
        # On the CPU, since Apple's GPU has no float64.
        weight.copy_(
            torch.linalg.solve(self.matrix.cpu().double(), weight.cpu().double().T).T.float()
        )


def _towards_agreement(rows: Tensor, counts: Tensor, otherwise: Tensor) -> Tensor:
    """Stress the directions in which the captions of one picture agree.

    What they share describes the picture and the rest is wording, which a small generator is slow
    to tell apart. This is a canonical correlation between sibling captions.
    """
    sums = rows.new_zeros(len(counts), rows.shape[1])
    sums.index_add_(0, torch.repeat_interleave(counts), rows)
    scatter = (rows.T @ rows).double()
    shared = ((sums.T @ sums).double() - scatter) / (counts * (counts - 1)).sum()
    variances, axes = torch.linalg.eigh(scatter / len(rows))
    whiten = axes * (variances + _RIDGE).rsqrt() @ axes.T
    agreement, directions = torch.linalg.eigh(whiten @ shared @ whiten)
    # Chance spreads agreement evenly about zero, so the lowest value shows how far it reaches.
    weights = (agreement + agreement.min().clamp(max=0)).clamp(min=0).sqrt()
    if weights.max() < 10 * _LEAST_WEIGHT:
        return otherwise

    matrix = (whiten @ directions * (weights / weights.max()).clamp(min=_LEAST_WEIGHT)).float()
    return matrix / (rows @ matrix).square().mean().sqrt()
