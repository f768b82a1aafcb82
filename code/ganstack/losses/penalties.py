"""Penalties on a discriminator's gradient, and on a generator that is uneven or ignores its noise.

Each is a mean over the batch, without its weight. A `critic` gives one score for each picture.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

Critic = Callable[..., Tensor]

_ENOUGH = 0.9
_PATH_PACE = 0.01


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
    shares = real.new_empty(len(real), *[1] * (real.ndim - 1)).uniform_()
    mixes = real.lerp(fake.to(real), shares)
    return ((squared_gradient(critic, mixes) + 1e-12).sqrt() - 1).square().mean()


def matching_aware(critic: Critic, real: Tensor, *conditions: Tensor) -> Tensor:
    """DF-GAN's: the sixth power of one norm over picture and text (arXiv 2008.05865)."""
    return squared_gradient(critic, real, *conditions).pow(3).mean()


class PathLength(nn.Module):
    """A step in the styles should change all pictures alike (Karras et al., arXiv 1912.04958)."""

    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, pictures: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        """The penalty and the mean length, of pictures drawn from B x slots x size `styles`."""
        direction = torch.randn_like(pictures) / pictures[0, 0].numel() ** 0.5
        with torch.autocast(pictures.device.type, enabled=False):
            [gradient] = torch.autograd.grad(pictures, styles, direction, create_graph=True)
        lengths = (gradient.square().sum(2).mean(1) + 1e-12).sqrt()
        length = lengths.detach().mean()
        return (lengths - self.mean.lerp(length, _PATH_PACE)).square().mean(), length

    def follow(self, length: Tensor) -> None:
        """Move the running mean, which is the length to aim for."""
        self.mean.lerp_(torch.where(length.isfinite(), length, self.mean), _PATH_PACE)


def distance(first: Tensor, second: Tensor) -> Tensor:
    """The mean absolute difference of each pair of pictures or maps."""
    return (first.float() - second.float()).abs().mean((1, 2, 3))


def sameness(first: Tensor, second: Tensor, real: Tensor) -> Tensor:
    """1 if two samples of one condition are equal, and 0 once they differ nearly as much as
    unrelated `real` pictures do. The idea is that of mode seeking (arXiv 1903.05628)."""
    unrelated = distance(real, real.roll(1, 0)).mean().detach().clamp(1e-6)
    return relu(1 - distance(first, second) / (_ENOUGH * unrelated)).mean()
