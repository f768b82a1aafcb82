"""The Inception score (Salimans et al., 2016), and the NLPP that StackGAN++ logs beside it."""

import math

import numpy as np
import torch
from torch import Tensor

PARTS = 10
_SEED = 2020  # With torch-fidelity's seed and generator, the parts are the same as its.
_CHUNK = 2048


def inception_score(logits: Tensor) -> tuple[float, float]:
    """The mean and deviation, over shuffled parts, of exp(mean KL(p(y|x) ‖ p(y)))."""
    count = len(logits)
    parts = max(1, min(PARTS, count // 2))  # A part of one picture would always score 1.
    order = torch.from_numpy(np.random.RandomState(_SEED).permutation(count))
    scores = []
    for part in range(parts):
        rows = order[part * count // parts : (part + 1) * count // parts]
        log_p = logits[rows].double().log_softmax(1)
        log_marginal = log_p.logsumexp(0) - math.log(len(rows))
        scores.append(float((log_p.exp() * (log_p - log_marginal)).sum(1).mean().exp()))
    return float(np.mean(scores)), float(np.std(scores))


def nlpp(logits: Tensor) -> float:
    """The mean negative log probability of each picture's likeliest class."""
    best = [chunk.double().log_softmax(1).amax(1) for chunk in logits.split(_CHUNK)]
    return float(-torch.cat(best).mean())
