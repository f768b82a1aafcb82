"""Fréchet distance between Gaussians fitted to two sets of features (Heusel et al., 2017)."""

import torch
from torch import Tensor

_CHUNK = 2048


def fid(samples: Tensor, real: Tensor) -> float:
    """With each covariance written as RᵀR, the trace of √(Σ₁Σ₂) is the nuclear norm of R₁R₂ᵀ.

    That takes no root of a singular matrix, so a few samples give a real, finite figure too.
    """
    (mean1, root1), (mean2, root2) = _gaussian(samples), _gaussian(real)
    shared = torch.linalg.svdvals(root1 @ root2.T).sum()
    spread = root1.square().sum() + root2.square().sum() - 2 * shared
    return max(0.0, float((mean1 - mean2).square().sum() + spread))


def _gaussian(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and a matrix R such that RᵀR is the covariance."""
    (count, width), chunks = features.shape, features.split(_CHUNK)
    mean = torch.stack([chunk.double().sum(0) for chunk in chunks]).sum(0) / count
    if count <= width:
        return mean, (features - mean) / (count - 1) ** 0.5
    scatter = mean.new_zeros(width, width)
    for chunk in chunks:
        centred = chunk - mean
        scatter.addmm_(centred.T, centred)
    variances, axes = torch.linalg.eigh(scatter / (count - 1))
    return mean, (axes * variances.clamp(min=0).sqrt()).T
