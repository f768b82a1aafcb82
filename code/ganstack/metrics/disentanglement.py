"""Whether each coordinate of a code follows one known factor."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import entropy

from ganstack.data.record import Record
from ganstack.metrics.agreement import mutual_information

BINS = 20

_VOTES, _GROUP = 1000, 64
_COLLAPSED = 0.05
"""Of the largest deviation. A coordinate that hardly varies would win every vote."""


def factors_of(records: Sequence[Record]) -> np.ndarray:
    """N x factors, as whole numbers: the attributes that all the records have, and that vary."""
    rows, factors = [record.attributes or {} for record in records], []
    for name in rows[0]:
        if all(name in row for row in rows):
            values = np.array([row[name] for row in rows])
            kinds, numbers = np.unique(values, return_inverse=True)
            if len(kinds) > 1:
                is_measure = values.dtype.kind == "f" and len(kinds) > BINS
                factors.append(binned(values) if is_measure else numbers)
    return np.stack(factors, 1) if factors else np.zeros((len(rows), 0), int)


def binned(values: np.ndarray) -> np.ndarray:
    return np.digitize(values, np.histogram_bin_edges(values, BINS)[1:-1])


def mig(codes: np.ndarray, factors: np.ndarray) -> float:
    """The mutual information gap (Chen et al., arXiv 1802.04942), from 0 to 1."""
    bins, gaps = [binned(each) for each in codes.T], []
    for factor in factors.T:
        *_, second, first = sorted([0, *(mutual_information(each, factor) for each in bins)])
        gaps.append((first - second) / entropy(np.bincount(factor)))
    return float(np.mean(gaps))


def factor_vae(codes: np.ndarray, factors: np.ndarray, rng: np.random.Generator) -> float:
    """Kim and Mnih's score (arXiv 1802.05983). Chance is 1 over the number of factors.

    Among pictures that share a factor, the coordinate that varies least votes for that factor.
    Half of the pictures say which factor each coordinate stands for, and the others test that.
    """
    deviations = codes.std(0)
    if not (live := deviations > _COLLAPSED * deviations.max()).any():
        return 0.0
    scaled = codes[:, live] / deviations[live]
    halves = np.array_split(rng.permutation(len(codes)), 2)
    learnt, tested = (_votes(scaled[rows], factors[rows], rng) for rows in halves)
    right = tested[np.arange(len(tested)), learnt.argmax(1)]
    return float(right.sum() / max(1, tested.sum()))


def _votes(codes: np.ndarray, factors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Coordinates x factors."""
    votes = np.zeros((codes.shape[1], factors.shape[1]), int)
    for factor in rng.integers(factors.shape[1], size=_VOTES):
        alike = np.flatnonzero(factors[:, factor] == rng.choice(factors[:, factor]))
        if len(alike) > 1:
            group = rng.choice(alike, min(_GROUP, len(alike)), replace=False)
            votes[codes[group].var(0).argmin(), factor] += 1
    return votes
