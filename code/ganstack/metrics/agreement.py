"""How well a clustering agrees with known classes, whatever numbers either side uses."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from scipy.stats.contingency import crosstab


def normalised_mutual_information(clusters: np.ndarray, classes: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies: 0 if unrelated, 1 if the same."""
    counts = crosstab(clusters, classes).count
    apart = entropy(counts.sum(0)) + entropy(counts.sum(1))
    return max(0.0, float(2 - 2 * entropy(counts.ravel()) / apart)) if apart else 1.0


def matched_accuracy(clusters: np.ndarray, classes: np.ndarray) -> float:
    """The share that is right once each cluster is given a class of its own, in the best way."""
    counts = crosstab(clusters, classes).count
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())
