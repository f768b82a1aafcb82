"""y = Dec(Enc(a), b)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.recipes.feature_transfer.relations import Items, Relations, read_items, rows_of
from ganstack.recipes.feature_transfer.settings import Settings
from ganstack.toolkit import GanstackError, OwnData, require_finite
from ganstack.toolkit.data import Dataset, Split

ROWS_AT_ONCE = 512


def layer(inputs: int, outputs: int, dropout: float = 0) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(0.2), nn.Dropout(dropout))


class FeatureTransfer(OwnData):
    cfg: Settings
    best_by = "L1"

    def __init__(self, cfg: Settings, assets: Mapping[str, Any]) -> None:
        super().__init__(cfg, assets)
        self.size: int = assets["size"]
        size, gan = self.size, cfg.GAN
        self.encoder = nn.Sequential(
            layer(size, gan.GF_DIM, gan.DROPOUT), layer(gan.GF_DIM, gan.Z_DIM, gan.Z_DROPOUT)
        )
        # Dropout on y would teach it half of its size, which is what evaluation would then give.
        self.decoder = nn.Sequential(
            layer(gan.Z_DIM + size, gan.GF_DIM, gan.DROPOUT),
            nn.Linear(gan.GF_DIM, size),
            nn.Identity() if gan.LINEAR_OUTPUT else nn.LeakyReLU(0.2),
        )

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return self.decoder(torch.cat([self.encoder(a).to(b), b], 1)).float()

    @torch.no_grad()
    def transfer(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        y = self(*(torch.from_numpy(each).to(self.device) for each in (a, b)))
        return require_finite(y).cpu().numpy()

    @classmethod
    def read(cls, location: str) -> Items:
        return read_items(location)

    def require_fit(self, relations: Relations) -> None:
        if relations.size != self.size:
            raise GanstackError(
                f"{relations.place}: an item has {relations.size} values, but the model takes "
                f"{self.size}. Give features of the kind that it was trained on."
            )

    def scores(self, data: Dataset, split: Split) -> dict[str, float]:
        """The mean distance of y from c, over every stored a. `L1_of_b` is that of copying b."""
        assert isinstance(data, Items)
        self.require_fit(relations := data.relations)
        items, ours, copying = rows_of(split), 0.0, 0.0
        for first in range(0, len(items), ROWS_AT_ONCE):
            rows = items[first : first + ROWS_AT_ONCE]
            b, c = relations.real(relations.references[rows]), relations.real(rows)
            copying += float(np.abs(b - c).sum())
            for pair in range(relations.pairs):
                y = self.transfer(relations.random(rows * relations.pairs + pair), b)
                ours += float(np.abs(y - c).sum()) / relations.pairs
        values = len(items) * self.size
        return {"L1": ours / values, "L1_of_b": copying / values}
