"""Perceptual path length (Karras et al., arXiv 1812.04948): how fast styles change pictures."""

import numpy as np
from torch import Tensor

STEP = 1e-4
"""The share of the way from one style to another that a pair of pictures lies apart."""


def path_length(distances: Tensor) -> float:
    """From the perceptual distances of such pairs, less the lowest and the highest hundredth."""
    lengths = distances.cpu().double().numpy() / STEP**2
    low, high = (
        np.percentile(lengths, 1, method="lower"),
        np.percentile(lengths, 99, method="higher"),
    )
    return float(lengths[(low <= lengths) & (lengths <= high)].mean())
