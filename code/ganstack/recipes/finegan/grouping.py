"""Codes for real pictures, from their pixels and boxes alone: k-means on one trait for each."""

import warnings
from collections.abc import Mapping
from math import ceil

import numpy as np
from PIL import Image
from scipy.cluster.vq import kmeans2, vq

from ganstack.toolkit import GanstackError
from ganstack.toolkit.data import PictureStore, stream

_BANDS = 4
_OUTLINE_SIDE = 8
_RESTARTS = 8


def traits(pixels: np.ndarray, box: np.ndarray) -> dict[str, np.ndarray]:
    """The colours around the box, and the outline and the colour of what stands out within it."""
    pixels, (x1, y1, x2, y2) = pixels / np.float32(255), box.clip(0)
    top, left = min(int(y1), pixels.shape[0] - 1), min(int(x1), pixels.shape[1] - 1)
    inside = np.s_[top : max(ceil(y2), top + 1), left : max(ceil(x2), left + 1)]
    weights = np.ones((*pixels.shape[:2], 1), np.float32)
    weights[inside] = 1e-3  # It counts only in a row that the box fills.
    ground = (weights * pixels).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    contrast = np.linalg.norm(pixels - ground, axis=2)[inside]
    subject = contrast >= contrast.max() / 3
    outline = Image.fromarray(subject.astype(np.float32))
    return {
        "background": np.concatenate(
            [band.mean((0, 1)) for band in np.array_split(ground, _BANDS)]
        ),
        "parent": np.asarray(
            outline.resize((_OUTLINE_SIDE,) * 2, Image.Resampling.BILINEAR)
        ).ravel(),
        "child": np.median(pixels[inside][subject], axis=0),
    }


def traits_of(store: PictureStore) -> dict[str, np.ndarray]:
    """For each code, a row for each picture."""
    rows = list(map(traits, store.pictures(np.arange(len(store))), store.boxes))
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def centres_of(table: Mapping[str, np.ndarray], counts: Mapping[str, int]) -> dict[str, list]:
    """Each code's groups. They are the same for every seed, so that runs can be compared."""
    if (pictures := len(table["child"])) < (most := max(counts.values())):
        raise GanstackError(
            f"TRAIN.COEFF.RECONSTRUCTION needs a picture for each of the {most} child codes, and "
            f"there are {pictures}. Lower FINE_GRAINED_CATEGORIES, or add pictures."
        )
    return {name: _k_means(table[name], count).tolist() for name, count in counts.items()}


def _k_means(rows: np.ndarray, count: int) -> np.ndarray:
    rng = stream(0, "groups")
    rows = rows + rng.normal(0, 1e-4, rows.shape)  # k-means++ needs `count` distinct rows.
    with warnings.catch_warnings(action="ignore"):  # A try that leaves a group empty just loses.
        tries = [kmeans2(rows, count, 20, minit="++", seed=rng)[0] for _ in range(_RESTARTS)]
    return min(tries, key=lambda centres: np.square(vq(rows, centres)[1]).sum())
