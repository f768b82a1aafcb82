"""A reconstruction loss for any generator, as in VAE-GAN (Larsen et al., arXiv 1512.09300).

A discriminator is a slow teacher of shapes. So a fake takes its noise from an encoding of a real
picture, and has to redraw that picture. This costs no second pass of the generator, and it cannot
be satisfied by a generator that ignores its noise.
"""

from collections.abc import Sequence
from math import ceil

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ganstack.losses.terms import kl_to_normal
from ganstack.nn.blocks import Logits, Trunk

# The squared error that one nat in the noise must save. The text costs nothing, so the generator
# takes from it all that it can.
_PRICE_OF_A_NAT = 0.001


class NoiseEncoder(Trunk):
    """Encodes the first `share` of each batch. The other fakes keep their random noise."""

    def __init__(self, size: int, width: int, z_dim: int, share: float) -> None:
        super().__init__(size, width)
        self.head = Logits(self.channels, 2 * z_dim)
        self.share = share

    def forward(self, reals: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """`z` moved to where it describes `reals`, and how many nats a picture that takes."""
        rows = ceil(self.share * len(z))
        mu, logvar = self.head(self.features(reals[:rows])).chunk(2, 1)
        described = mu + z[:rows] * (logvar / 2).exp()
        return torch.cat([described, z[rows:]]), kl_to_normal(mu, logvar) * z.shape[1]

    def loss(self, fakes: Sequence[Tensor], reals: Sequence[Tensor], nats: Tensor) -> Tensor:
        """A mean over the scales and the whole batch, in which the other fakes count as right."""
        rows = ceil(self.share * len(fakes[0]))
        errors = [mse_loss(a[:rows].float(), b[:rows]) for a, b in zip(fakes, reals, strict=True)]
        return self.share * torch.stack(errors).mean() + _PRICE_OF_A_NAT * nats
