"""How well a clustering agrees with known classes, whatever numbers either side uses."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from scipy.stats.contingency import crosstab


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Of two labellings, in nats."""
    counts = crosstab(first, second).count
    return float(entropy(counts.sum(0)) + entropy(counts.sum(1)) - entropy(counts.ravel()))


def normalised_mutual_information(clusters: np.ndarray, classes: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies: 0 if unrelated, 1 if the same."""
    apart = sum(entropy(np.unique(each, return_counts=True)[1]) for each in (clusters, classes))
    return max(0.0, 2 * mutual_information(clusters, classes) / float(apart)) if apart else 1.0


def matched_accuracy(clusters: np.ndarray, classes: np.ndarray) -> float:
    """The share that is right once each cluster is given a class of its own, in the best way."""
    counts = crosstab(clusters, classes).count
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())
