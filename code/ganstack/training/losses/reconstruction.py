"""The reconstruction loss as a trainer uses it: see `Reconstruction`."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import Parameter

from ganstack.config.shared import Reconstruction
from ganstack.losses.reconstruction import NoiseEncoder
from ganstack.training.context import Context
from ganstack.training.recipe import Losses


class ReconstructionLoss:
    """With its weight at 0 it has no network, changes no noise and gives no loss."""

    def __init__(self, ctx: Context[Reconstruction], size: int, width: int, z_dim: int) -> None:
        train = ctx.cfg.TRAIN
        self._weight, self.encoder = train.COEFF.RECONSTRUCTION, None
        if self._weight and z_dim:
            encoder = NoiseEncoder(size, width, z_dim, train.RECONSTRUCTED_SHARE)
            self.encoder = ctx.network("E", encoder)

    def parameters(self) -> list[Parameter]:
        return list(self.encoder.parameters()) if self.encoder else []

    def describe(self, reals: Tensor, z: Tensor) -> tuple[Tensor, Tensor | None]:
        """The noise to draw from, and its cost for `losses`."""
        return self.encoder(reals, z) if self.encoder else (z, None)

    def losses(
        self, fakes: Sequence[Tensor], reals: Sequence[Tensor], nats: Tensor | None
    ) -> Losses:
        if self.encoder is None or nats is None:
            return {}
        return {"G_reconstruction": self._weight * self.encoder.loss(fakes, reals, nats)}
