"""The encoder: a discriminator's residual trunk, with styles in place of a logit."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ganstack.recipes.stylegan2.layers import Conv, DownBlock, Linear
from ganstack.recipes.stylegan2.networks import widths

_SHARED_GAIN, _OWN_GAIN = 0.5, 0.1


class Encoder(nn.Module):
    """Gives one style for all slots and a smaller change for each, so it starts out near W."""

    mean: Tensor
    spread: Tensor
    """The generator's styles lie about `mean` with this deviation."""

    def __init__(self, size: int, width: int, widest: int, slots: int, w_dim: int) -> None:
        super().__init__()
        channels = list(widths(size, width, widest).values())[::-1]
        last, hidden = channels[-1], max(4 * channels[-1], w_dim)
        self.trunk = nn.Sequential(
            Conv(3, channels[0], 1),
            *(DownBlock(*pair) for pair in pairwise(channels)),
            Conv(last, last),
            nn.Flatten(),
            Linear(16 * last, hidden, activate=True),
        )
        self.shared, self.own = Linear(hidden, w_dim), Linear(hidden, slots * w_dim)
        self.register_buffer("mean", torch.zeros(w_dim))
        self.register_buffer("spread", torch.ones(()))

    def forward(self, images: Tensor) -> Tensor:
        """B x slots x w_dim."""
        features = self.trunk(images)
        own = self.own(features).unflatten(1, (-1, len(self.mean)))
        offsets = _SHARED_GAIN * self.shared(features)[:, None] + _OWN_GAIN * own
        return self.mean + self.spread * offsets
