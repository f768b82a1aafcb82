"""The reconstruction loss for a generator that takes codes and paints in layers."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from scipy.cluster.vq import vq
from torch import Tensor
from torch.nn import Parameter

from ganstack.recipes.finegan.codes import part_of
from ganstack.recipes.finegan.grouping import centres_of, traits_of
from ganstack.recipes.finegan.losses import background_cells
from ganstack.recipes.finegan.networks import Painting
from ganstack.recipes.finegan.settings import Settings
from ganstack.toolkit import Batch, Context, Losses
from ganstack.toolkit.data import Column, Field, Pictures, PictureStore
from ganstack.toolkit.losses import ReconstructionLoss


class Redrawing:
    """A fake takes the codes of a real picture's groups, and noise that says the rest."""

    def __init__(self, ctx: Context[Settings], subjects: PictureStore) -> None:
        cfg, self._share = ctx.cfg, ctx.cfg.TRAIN.RECONSTRUCTED_SHARE
        table = traits_of(subjects)
        centres = ctx.remember("groups", lambda: centres_of(table, cfg.code_counts))
        self.fields: dict[str, Field] = {
            # A random crop would spend most of the noise, and of the run, on the subject's place.
            "real": Pictures(centred(subjects), flip=cfg.DATA.FLIP, boxes=True),
            **{f"group.{name}": _groups(table[name], centres[name]) for name in table},
        }
        self._loss = ReconstructionLoss(ctx, cfg.picture_size, cfg.GAN.DF_DIM, cfg.GAN.Z_DIM)

    def parameters(self) -> list[Parameter]:
        return self._loss.parameters()

    def describe(self, batch: Batch) -> Batch:
        """The generator's inputs, of which the first now describe real pictures, and their cost."""
        z, nats = self._loss.describe(batch["real"], batch["latent.z"])
        assert nats is not None
        rows = ceil(self._share * len(z))
        codes = {
            f"latent.{name}": torch.cat([own[:rows], batch[f"latent.{name}"][rows:]])
            for name, own in part_of(batch, "group").items()
        }
        return {"latent.z": z, "nats": nats, **codes}

    def losses(self, painting: Painting, batch: Batch) -> Losses:
        """The background redraws the scene without its subject, and the other layers the rest."""
        real, ground = batch["real"], painting.background
        picture = painting._replace(background=ground.detach()).stages()[-1]
        targets = [real, without_subject(real, batch["real.box"])]
        # The loss averages the two errors. Halving the nats keeps their price against each.
        return self._loss.losses([picture, ground], targets, batch["nats"] / 2)


def without_subject(pictures: Tensor, boxes: Tensor) -> Tensor:
    """Each box is filled with a mean of the pixels outside it, in which the nearest count most."""
    size = pictures.shape[-1]
    outside, places = background_cells(boxes, size, 1, 1), torch.arange(size, device=boxes.device)
    near = torch.exp(-16 * (places[:, None] - places).abs() / size)
    colours, weights = (near @ each @ near for each in (pictures * outside, outside))
    return torch.where(outside > 0, pictures, colours.float() / weights.float().clamp(min=1e-20))


def centred(store: PictureStore) -> PictureStore:
    """Each picture cut to its crop, with the box as near the middle as it can be."""
    size, middles = store.view.size, (store.boxes[:, [1, 0]] + store.boxes[:, [3, 2]]) / 2
    middles = np.where(np.isnan(middles), store.shapes / 2, middles)  # `cluster` needs no boxes.
    corners = (middles - size / 2).round().astype(int).clip(0, store.shapes - size)

    def pictures(indices: np.ndarray) -> Iterator[np.ndarray]:
        for picture, (top, left) in zip(store.pictures(indices), corners[indices], strict=True):
            yield picture[top : top + size, left : left + size].copy()

    shapes, boxes = np.full_like(store.shapes, size), store.boxes - corners[:, [1, 0, 1, 0]]
    return replace(store, shapes=shapes, boxes=boxes, pictures=pictures)


def _groups(rows: np.ndarray, centres: list[list[float]]) -> Column:
    """Each record's nearest centre, as a one-hot code."""
    nearest, codes = vq(rows, np.array(centres))[0], np.arange(len(centres))
    return Column(lambda indices, _: (nearest[indices, None] == codes).astype(np.float32))
