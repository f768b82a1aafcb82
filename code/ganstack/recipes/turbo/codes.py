"""A short code for each picture: what the backbone sees in it, and where its colours lie."""

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.toolkit import Batch, counted
from ganstack.toolkit.data import Arrays, Field, PictureStore, centre_crops
from ganstack.toolkit.nn import Backbone, resized
from ganstack.toolkit.text import Sentences

_THUMBNAIL = 16
_MOST_TO_FIT, _CHUNK = 4096, 16
_TEXTURE_WEIGHT = 0.7
_ROWS_FOR_EACH_PICTURE = 16


def thumbnails(pictures: Tensor) -> Tensor:
    return resized(pictures, _THUMBNAIL)


class Components(nn.Module):
    """Principal components, half whitened: the large ones lead, and do not drown the rest."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("matrix", torch.zeros(inputs, outputs))

    def fit(self, rows: Tensor, weights: Tensor | float = 1.0) -> None:
        """`weights` say how much each input counts. The result has a mean square of 1."""
        mean = rows.mean(0)
        centred = (rows - mean) * weights
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(rows))
        kept = min(self.matrix.shape)
        variances, axes = variances.flip(0)[:kept], axes.flip(1)[:, :kept]
        axes = axes * (variances.clamp(0) + 1e-4 * variances[0] + 1e-12) ** -0.25
        axes /= (centred @ axes).square().mean().sqrt().clamp(1e-6)
        self.mean.copy_(mean)
        self.matrix[:, :kept] = (axes.T * weights).T

    def forward(self, rows: Tensor) -> Tensor:
        with torch.autocast(rows.device.type, enabled=False):
            return (rows.flatten(1).to(self.mean) - self.mean) @ self.matrix


class Coder(nn.Module):
    """A model keeps it, so that further training gives pictures the codes that it knows."""

    side: Tensor
    """How many pixels it has had of each picture, or 0 before it is fitted."""

    def __init__(self, features: int, content: int, layout: int) -> None:
        super().__init__()
        self.content = Components(features, content)
        self.layout = Components(3 * _THUMBNAIL**2, layout)
        self.register_buffer("side", torch.zeros((), dtype=torch.int64))

    def forward(self, content: Tensor, pictures: Tensor) -> Tensor:
        """The layout is that of the very crop and flip that training shows."""
        return torch.cat([content, self.layout(thumbnails(pictures))], 1)

    @torch.no_grad()
    def table(self, store: PictureStore, backbone: Backbone, seen_at: int) -> Tensor:
        """N x 2 x values, on the CPU: the code of each picture, and of its mirror image."""
        fitted = bool(self.side)
        if not fitted:
            self.side.fill_(min(store.view.size, seen_at))
        order = np.random.default_rng(0).permutation(len(store))
        chunks = np.array_split(order, range(_CHUNK, len(order), _CHUNK))
        waiting, codes = [], []
        for number, chunk in enumerate(counted(chunks, "Coding pictures"), 1):
            pictures = centre_crops(store, chunk).to(self.side.device) / 127.5 - 1
            maps = backbone(resized(resized(pictures, int(self.side)), seen_at))
            waiting.append((_description(maps), thumbnails(pictures)))
            if fitted or number in (len(chunks), _MOST_TO_FIT // _CHUNK):
                features, small = (torch.cat(part) for part in zip(*waiting, strict=True))
                both = torch.stack([small, small.flip(3)], 1).flatten(0, 1).flatten(1)
                if not fitted:
                    self.content.fit(features.cpu(), _weights(features.cpu(), maps[-1].shape[1]))
                    self.layout.fit(both.cpu())
                content = self.content(features).repeat_interleave(2, 0)
                codes.append(torch.cat([content, self.layout(both)], 1).unflatten(0, (-1, 2)).cpu())
                waiting, fitted = [], True
        return torch.cat(codes)[order.argsort()]


def description_size(channels: list[int]) -> int:
    return channels[-1] + 2 * sum(channels[:-1])


def _description(maps: list[Tensor]) -> Tensor:
    """The last map's means say what a picture shows, and the others' moments its textures."""
    meaning = maps[-1].float().mean((2, 3))
    moments = (torch.std_mean(each.float(), (2, 3), correction=0) for each in maps[:-1])
    textures = [moment for pair in moments for moment in pair]
    return torch.cat([meaning.sign() * meaning.abs().sqrt(), *textures], 1)


def _weights(features: Tensor, meanings: int) -> Tensor:
    """Meaning and texture each count as a whole, however many values they have."""
    deviations = features.std(0, correction=0) + 1e-6
    meaning, texture = deviations[:meanings], deviations[meanings:]
    texture = texture + 0.05 * texture.mean()
    even = _TEXTURE_WEIGHT / (texture * len(texture) ** 0.5)
    return torch.cat([torch.ones(meanings) / meaning.norm(), even])


class CodeExamples(Field):
    """What the prior learns from in a step: many random pictures' codes, with their "embedding"."""

    def __init__(self, table: Tensor, sentences: Sentences | None, *, flip: bool) -> None:
        self._table, self._sentences, self._sides = table.numpy(), sentences, 2 if flip else 1

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        count = _ROWS_FOR_EACH_PICTURE * len(indices)
        rows = rng.integers(len(self._table), size=count)
        arrays = {"": self._table[rows, rng.integers(self._sides, size=count)]}
        if self._sentences:
            arrays["embedding"] = self._sentences.read(rows, rng)[""]
        return arrays

    def finish(self, tensors: Batch) -> Batch:
        if not self._sentences:
            return tensors
        return tensors | {"embedding": self._sentences.finish({"": tensors["embedding"]})[""]}
