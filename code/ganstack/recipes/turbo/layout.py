"""Reconstruction in the backbone's maps: some fakes must show what a real picture shows.

Only each quarter's mean is compared, which leaves the details to the discriminator. The backbone
has seen both pictures anyway, so this costs next to nothing.
"""

from math import sqrt

from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.nn.pointwise import BatchNorm

_DESCRIBED = 0.9


class LayoutEncoder(nn.Module):
    def __init__(self, channels: int, z_dim: int) -> None:
        super().__init__()
        self.describe = nn.Conv2d(channels, z_dim, 2, bias=False)
        self.norm = BatchNorm(z_dim, affine=False, track_running_stats=False)

    def forward(self, maps: Tensor, z: Tensor) -> Tensor:
        """Noise that describes `maps`, and still has a mean of 0 and a deviation of 1."""
        description = self.norm(self.describe(_quarters(maps))).flatten(1)
        return _DESCRIBED * description + sqrt(1 - _DESCRIBED**2) * z


def layout_error(fake: Tensor, real: Tensor) -> Tensor:
    return F.mse_loss(_quarters(fake).float(), _quarters(real).float())


def _quarters(maps: Tensor) -> Tensor:
    """Not by adaptive pooling, whose gradient does not repeat exactly on a GPU."""
    side = maps.shape[-1]
    if side == 1:
        return maps.expand(-1, -1, 2, 2)
    return F.avg_pool2d(maps, side - side // 2, side // 2)
