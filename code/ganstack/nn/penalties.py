"""Penalties on a discriminator's gradient, and on a generator that ignores its noise.

Each is a mean over the batch, without its weight. A `critic` gives one score for each picture.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import relu

Critic = Callable[..., Tensor]

_ENOUGH = 0.9


def squared_gradient(critic: Critic, *inputs: Tensor) -> Tensor:
    """For each picture, the squared norm of its score's gradient with respect to all `inputs`."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    scores = critic(*leaves).float().sum()
    with torch.autocast(scores.device.type, enabled=False):
        gradients = torch.autograd.grad(scores, leaves, create_graph=True)
    return torch.stack([part.float().square().flatten(1).sum(1) for part in gradients]).sum(0)


def zero_centred(critic: Critic, images: Tensor) -> Tensor:
    """R1 on real pictures, and R2 on generated ones (Mescheder et al., arXiv 1801.04406)."""
    return squared_gradient(critic, images).mean() / 2


def one_centred(critic: Critic, real: Tensor, fake: Tensor) -> Tensor:
    """WGAN-GP's, on random mixes of the two (Gulrajani et al., arXiv 1704.00028)."""
    mixes = real.lerp(fake.to(real), torch.rand_like(real[:, :1, :1, :1]))
    return ((squared_gradient(critic, mixes) + 1e-12).sqrt() - 1).square().mean()


def matching_aware(critic: Critic, real: Tensor, *conditions: Tensor) -> Tensor:
    """DF-GAN's: the sixth power of one norm over picture and text (arXiv 2008.05865)."""
    return squared_gradient(critic, real, *conditions).pow(3).mean()


def distance(first: Tensor, second: Tensor) -> Tensor:
    """The mean absolute difference of each pair of pictures or maps."""
    return (first.float() - second.float()).abs().mean((1, 2, 3))


def sameness(first: Tensor, second: Tensor, real: Tensor) -> Tensor:
    """1 if two samples of one condition are equal, and 0 once they differ nearly as much as
    unrelated `real` pictures do. The idea is that of mode seeking (arXiv 1903.05628)."""
    unrelated = distance(real, real.roll(1, 0)).mean().detach().clamp(1e-6)
    return relu(1 - distance(first, second) / (_ENOUGH * unrelated)).mean()
