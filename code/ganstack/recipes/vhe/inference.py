"""From words to topics, by Gibbs sampling with the topics fixed.

A prompt has few of the terms, so this works on those alone, which a training step cannot.
"""

from collections.abc import Sequence

import numpy as np

from ganstack.recipes.vhe.topics import TINY, TOP_SHAPE

_BURN_IN, _KEPT = 50, 50


def fit_gammas(thetas: np.ndarray) -> np.ndarray:
    """A row of shapes and one of rates, which have the mean and the variance of each column."""
    means = thetas.mean(0).clip(TINY)
    shapes = (means**2 / thetas.var(0).clip(TINY**2)).clip(TOP_SHAPE, 1 / TOP_SHAPE)
    return np.stack([shapes, shapes / means])


def infer(
    bags: np.ndarray, phis: Sequence[np.ndarray], prior: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """The mean of each layer's theta over the last sweeps, for whole counts.

    `prior` holds the shapes and the rates of the top layer's gammas.
    """
    thetas = [np.ones((len(bags), phi.shape[1])) for phi in phis]
    means = [np.zeros_like(theta) for theta in thetas]
    # What the layers below add to each gamma's rate.
    exposures = [1.0]
    while len(exposures) < len(phis):
        exposures.append(np.log1p(exposures[-1]))
    rates = [*[1.0] * (len(phis) - 1), prior[1]]

    def shape(layer: int) -> np.ndarray:
        return prior[0] if layer + 1 == len(phis) else thetas[layer + 1] @ phis[layer + 1].T + TINY

    for sweep in range(_BURN_IN + _KEPT):
        counts = [_by_topic(bags, phis[0], thetas[0], rng)]
        for layer in range(1, len(phis)):
            opened = _tables(counts[-1], shape(layer - 1), rng)
            counts.append(_by_topic(opened, phis[layer], thetas[layer], rng))
        for layer in reversed(range(len(phis))):
            thetas[layer] = rng.gamma(shape(layer) + counts[layer]) / (
                rates[layer] + exposures[layer]
            )
            means[layer] += (sweep >= _BURN_IN) * thetas[layer] / _KEPT
    return means


def _by_topic(
    counts: np.ndarray, phi: np.ndarray, theta: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    rows, columns = counts.nonzero()
    odds, totals = phi[columns] * theta[rows] + 1e-300, np.zeros(theta.shape, np.int64)
    np.add.at(totals, rows, rng.multinomial(counts[rows, columns], odds / odds.sum(1)[:, None]))
    return totals


def _tables(customers: np.ndarray, shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    flat = customers.ravel()
    owners = np.repeat(np.arange(flat.size), flat)
    seats, own = np.arange(len(owners)) - (flat.cumsum() - flat)[owners], shapes.ravel()[owners]
    opens = rng.random(len(owners)) < own / (own + seats)
    return np.bincount(owners[opens], minlength=flat.size).reshape(customers.shape)
