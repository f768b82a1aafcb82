"""A reconstruction loss for any generator, as in VAE-GAN (Larsen et al., arXiv 1512.09300).

A discriminator is a slow teacher of shapes. So each fake takes its noise from an encoding of a real
picture, and has to redraw that picture. This costs no second pass of the generator, and it cannot
be satisfied by a generator that ignores its noise.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ganstack.nn.blocks import Logits, Trunk
from ganstack.nn.losses import kl_to_normal

# The squared error that one nat in the noise must save. The text costs nothing, so the generator
# takes from it all that it can.
_PRICE_OF_A_NAT = 0.001


class NoiseEncoder(Trunk):
    def __init__(self, size: int, width: int, z_dim: int) -> None:
        super().__init__(size, width)
        self.head = Logits(self.channels, 2 * z_dim)

    def forward(self, reals: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """`z` moved to where it describes `reals`, and how many nats a picture that takes."""
        mu, logvar = self.head(self.features(reals)).chunk(2, 1)
        return mu + z * (logvar / 2).exp(), kl_to_normal(mu, logvar) * z.shape[1]


def reconstruction_loss(fakes: Sequence[Tensor], reals: Sequence[Tensor], nats: Tensor) -> Tensor:
    errors = [mse_loss(fake, real) for fake, real in zip(fakes, reals, strict=True)]
    return torch.stack(errors).mean() + _PRICE_OF_A_NAT * nats
