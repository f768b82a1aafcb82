"""What the discriminator learns: a small head on each of the frozen backbone's maps."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.toolkit.losses import among_known
from ganstack.toolkit.nn import BatchNorm, Conv4

_MOST_CELLS = 5
_MATCH_DIM = 64
_MATCH_WEIGHT = 0.125
_SHARPNESS = 10


class Verdict(NamedTuple):
    logits: Tensor
    """B x cells."""
    content: Tensor
    """B x _MATCH_DIM: what the head sees, in the space of its keys."""


class Head(nn.Module):
    mean: Tensor
    gain: Tensor

    def __init__(self, channels: int, side: int, width: int, text_dim: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("gain", torch.ones(channels, 1, 1))
        layers: list[nn.Module] = [nn.Conv2d(channels, width, 1), nn.LeakyReLU(0.2, True)]
        while side > _MOST_CELLS:
            norm = BatchNorm(width, track_running_stats=False)
            layers += [Conv4(width, width), norm, nn.LeakyReLU(0.2, True)]
            side //= 2
        outputs = 1 + (_MATCH_DIM if text_dim else 0)
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, outputs, 3, padding=1))
        self.key = nn.Linear(text_dim, _MATCH_DIM) if text_dim else None

    def calibrate(self, real: Sequence[Tensor]) -> None:
        """From batches of real pictures' maps. The floor keeps dead channels from blowing up."""
        maps = torch.cat([*real]).float()
        deviation, mean = torch.std_mean(maps, (0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        self.gain.copy_(1 / (deviation[:, None, None] + 0.05 * maps.std() + 1e-8))

    def standardise(self, maps: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.gain, maps, self.gain)

    def keys(self, text: Tensor | None = None) -> Tensor | None:
        return None if self.key is None else self.key(text)

    def forward(self, maps: Tensor, key: Tensor | None) -> Verdict:
        """Each cell's logit says how real it looks, plus how well it suits the text's `key`."""
        cells = self.layers(maps).flatten(2)
        logits, content = cells[:, 0], cells[:, 1:]
        if key is not None:
            logits = logits + _MATCH_WEIGHT * (content * key[:, :, None]).sum(1)
        return Verdict(logits, content.mean(2))


def contrastive(content: Tensor, keys: Tensor, own: Tensor, known: Tensor | None = None) -> Tensor:
    """The cross-entropy of picking each picture's `own` key among all, by their cosines."""
    cosines = F.normalize(content.float()) @ F.normalize(keys.float()).T
    return F.cross_entropy(among_known(_SHARPNESS * cosines.float(), known, own), own)
