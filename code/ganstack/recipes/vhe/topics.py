"""The Poisson gamma belief network: its likelihood, its prior, and the sampler of its topics.

A bag is Poisson(Phi_1 theta_1), and theta_l is Gamma(Phi_(l+1) theta_(l+1), 1).
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

TOP_SHAPE = 0.01
TINY = 1e-10
_CONCENTRATION = 0.1


class TopicLayer(nn.Module):
    phi: Tensor
    """A column for each topic, which sums to 1 over what lies below."""
    size: Tensor
    """A running count of the words of each topic, which scales its steps."""

    def __init__(self, below: int, topics: int) -> None:
        super().__init__()
        phi = torch.empty(below, topics).uniform_(0.2, 1)
        self.register_buffer("phi", phi / phi.sum(0))
        self.register_buffer("size", torch.zeros(topics))

    def move(self, counts: Tensor, noise: Tensor, step: Tensor) -> None:
        """One step of TLASGR-MCMC (Cong et al., 2017), unless it is not finite."""
        forgetting, stride = (step + 1) ** -0.7, (1 + step / 21) ** -0.7
        size = self.size.lerp(counts.sum(0), forgetting).clamp_min(1e-6)
        counts, stride = counts + _CONCENTRATION, stride / size
        phi = self.phi + stride * (counts - self.phi * counts.sum(0))
        phi += noise * (2 * stride * self.phi).sqrt()
        phi = (phi - (phi.sum(0) - 1) * self.phi).clamp_min(TINY)
        sound = phi.isfinite().all()
        self.phi.copy_(torch.where(sound, phi / phi.sum(0), self.phi))
        self.size.copy_(torch.where(sound, size, self.size))


class Topics(nn.Module):
    """Sampled, not optimised, so it has buffers only."""

    steps: Tensor

    def __init__(self, terms: int, topics: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(TopicLayer(*pair) for pair in pairwise([terms, *topics]))
        self.register_buffer("steps", torch.zeros(()))

    @property
    def phis(self) -> list[Tensor]:
        return [layer.get_buffer("phi") for layer in self.layers]

    def explain(self, thetas: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The rate of each term, and the shape of each layer's prior."""
        with torch.autocast(thetas[0].device.type, enabled=False):
            rates, *shapes = (
                (theta @ phi.T).clamp_min(TINY)
                for theta, phi in zip(thetas, self.phis, strict=True)
            )
        return rates, [*shapes, torch.full_like(thetas[-1], TOP_SHAPE)]

    @torch.no_grad()
    def evidence(self, bags: Tensor, thetas: Sequence[Tensor], longest: int) -> Tensor:
        """For `learn`: the counts that each layer gives to each of its topics, and normal noise."""
        found, counts = [], bags
        for n, (theta, phi) in enumerate(zip(thetas, self.phis, strict=True)):
            if n:
                counts = tables(counts, self.explain(thetas)[1][n - 1], longest)
            shares = split(counts, phi * theta[:, None])
            found.append(shares.sum(0).flatten())
            counts = shares.sum(1)
        flat = torch.cat(found)
        return torch.stack([flat, torch.randn_like(flat)])

    def learn(self, evidence: Tensor, batches: int, batches_per_epoch: float) -> None:
        """`evidence` is a mean over `batches`, noise included, so every process has the same."""
        sizes = [phi.numel() for phi in self.phis]
        for layer, (counts, noise) in zip(self.layers, evidence.split(sizes, 1), strict=True):
            assert isinstance(layer, TopicLayer)
            counts, noise = counts.view_as(layer.phi), noise.view_as(layer.phi)
            layer.move(batches_per_epoch * counts, batches**0.5 * noise, self.steps)
        self.steps += 1


def log_likelihood(bags: Tensor, rates: Tensor) -> Tensor:
    return (bags * rates.log() - rates - torch.lgamma(bags + 1)).sum()


def split(counts: Tensor, odds: Tensor) -> Tensor:
    """A multinomial draw of each count over the last axis of `odds`, as a tree of binomials."""
    topics = odds.shape[-1]
    levels = [pad(odds.clamp_min(1e-30), (0, 2 ** (topics - 1).bit_length() - topics))]
    while levels[-1].shape[-1] > 1:
        levels.append(levels[-1].unflatten(-1, (-1, 2)).sum(-1))
    shares = counts[..., None]
    for whole, halves in pairwise(reversed(levels)):
        left = torch.binomial(shares, (halves[..., ::2] / whole).nan_to_num())
        shares = torch.stack([left, shares - left], -1).flatten(-2)
    return shares[..., :topics]


def tables(customers: Tensor, shapes: Tensor, most: int) -> Tensor:
    """The Chinese restaurant's count: customer i opens a table with the chance a / (a + i)."""
    seats, shapes = torch.arange(most, device=customers.device), shapes[..., None]
    opens = torch.rand(*customers.shape, most, device=seats.device) < shapes / (shapes + seats)
    return (opens & (seats < customers[..., None])).sum(-1).float()
