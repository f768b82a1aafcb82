"""A short code for each picture: what the backbone sees in it, and where its colours lie."""

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.toolkit import Batch, counted
from ganstack.toolkit.data import Arrays, Canvas, Field, PictureStore, centre_crops
from ganstack.toolkit.nn import Backbone, resized
from ganstack.toolkit.text import Sentences

_THUMBNAIL = 16
_MOST_TO_FIT, _CHUNK = 4096, 16
_TEXTURE_WEIGHT = 0.7
_ROWS_FOR_EACH_PICTURE = 16


def thumbnails(pictures: Tensor) -> Tensor:
    return resized(pictures, _THUMBNAIL)


def blended(codes: Tensor, amount: float) -> Tensor:
    """Keeps their mean and covariance. At 1, they are draws from the Gaussian that has those."""
    own = codes - (mean := codes.mean(0))
    shares = torch.randn(len(own), len(own), device=own.device) / len(own) ** 0.5
    return mean + (1 - amount**2) ** 0.5 * own + amount * (shares @ own)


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
        # In float32 this can fail to converge, where most inputs never vary, as on a plain ground.
        variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(rows))
        kept = min(self.matrix.shape)
        variances, axes = variances.flip(0)[:kept].float(), axes.flip(1)[:, :kept].float()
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

    def __init__(self, features: int, content: int, layout: int, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.content = Components(features, content)
        self.layout = Components(canvas.channels * _THUMBNAIL**2, layout)
        self.register_buffer("side", torch.zeros((), dtype=torch.int64))

    def forward(self, content: Tensor, pictures: Tensor) -> Tensor:
        """The layout is that of the very crop and flip that training shows."""
        return torch.cat([content, self.layout(thumbnails(pictures))], 1)

    @torch.no_grad()
    def table(self, store: PictureStore, backbone: Backbone, seen_at: int) -> Tensor:
        """N x 4 x values, on the CPU: each picture's code as it is, mirrored, upended, and both."""
        fitted = bool(self.side)
        if not fitted:
            self.side.fill_(min(self._canvas.side, seen_at))
        order = np.random.default_rng(0).permutation(len(store))
        chunks = np.array_split(order, range(_CHUNK, len(order), _CHUNK))
        waiting, codes = [], []
        for number, chunk in enumerate(counted(chunks, "Coding pictures"), 1):
            levels = centre_crops(store, chunk).to(self.side.device)
            pictures = self._canvas.spread(levels / 127.5 - 1)
            maps = backbone(resized(resized(pictures[:, :3], int(self.side)), seen_at))
            waiting.append((_description(maps), thumbnails(pictures)))
            if fitted or number in (len(chunks), _MOST_TO_FIT // _CHUNK):
                features, small = (torch.cat(part) for part in zip(*waiting, strict=True))
                turns = torch.stack([small.flip(axes) for axes in ([], [3], [2], [2, 3])], 1)
                if not fitted:
                    self.content.fit(features.cpu(), _weights(features.cpu(), maps[-1].shape[1]))
                    shown = turns if store.upends.any() else turns[:, :2]
                    self.layout.fit(shown.flatten(0, 1).flatten(1).cpu())
                content = self.content(features).repeat_interleave(4, 0)
                layout = self.layout(turns.flatten(0, 1))
                codes.append(torch.cat([content, layout], 1).unflatten(0, (-1, 4)).cpu())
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

    def __init__(
        self, table: Tensor, store: PictureStore, sentences: Sentences | None, *, flip: bool
    ) -> None:
        self._table, self._sentences = table.numpy(), sentences
        self._allowed_turns = (flip & ~store.sided) + 2 * store.upends  # As bits.

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        count = _ROWS_FOR_EACH_PICTURE * len(indices)
        rows = rng.integers(len(self._table), size=count)
        arrays = {"": self._table[rows, rng.integers(4, size=count) & self._allowed_turns[rows]]}
        if self._sentences:
            arrays["embedding"] = self._sentences.read(rows, rng)[""]
        return arrays

    def finish(self, tensors: Batch) -> Batch:
        if not self._sentences:
            return tensors
        return tensors | {"embedding": self._sentences.finish({"": tensors["embedding"]})[""]}
