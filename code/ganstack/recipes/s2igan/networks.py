"""What supervises the generator: a view of pictures beside the embeddings, and their relations."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from ganstack.toolkit.nn import Spec, Specified, build_image_encoder

IDENTICAL, SAME_CLASS, OTHER_CLASS = range(3)


class Matcher(Specified):
    """The paper's phi: a picture as a unit vector of the embeddings' size."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.backbone = build_image_encoder({key: spec[key] for key in ("backbone", "size")})
        self.layer = nn.Linear(self.backbone.width, spec["dimension"])

    def forward(self, images: Tensor) -> Tensor:
        return normalize(self.layer(self.backbone.features(images)).float())


class RelationClassifier(nn.Sequential):
    """Logits for the relation of two vectors. The original's fourth is never the answer."""

    def __init__(self, dimension: int) -> None:
        super().__init__(
            nn.Linear(2 * dimension, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 4)
        )

    def of(self, anchor: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        """All pairs share one batch, or its statistics would be those of a single relation."""
        pairs = torch.cat([torch.cat([anchor, other], 1) for other in others])
        return self(pairs).float().chunk(len(others))
