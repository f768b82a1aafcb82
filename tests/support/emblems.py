"""One coloured shape anywhere on 16 px of black, and a judge of them that learns nothing."""

from itertools import product

import numpy as np
from PIL import Image

COLOURS = {
    "red": (255, 0, 0),
    "yellow": (255, 255, 0),
    "green": (0, 255, 0),
    "cyan": (0, 255, 255),
    "blue": (0, 0, 255),
    "magenta": (255, 0, 255),
}
_Y, _X = np.mgrid[:8, :8] - 3.5
SHAPES = {
    "square": np.ones((8, 8), bool),
    "ring": abs(np.hypot(_X, _Y) - 3) < 1,
    "cross": np.minimum(abs(_X), abs(_Y)) < 1,
    "triangle": abs(_X) < (_Y + 5) / 2,
}
PAIRS = list(product(COLOURS, SHAPES))
PLACES = list(product(range(9), repeat=2))
LEAST_OVERLAP = 0.7
"""Intersection over union. No two of the shapes reach it."""


def mask(shape, place):
    return np.pad(SHAPES[shape], [(before, 8 - before) for before in place])


def emblem(colour, shape, place):
    return Image.fromarray((mask(shape, place)[..., None] * COLOURS[colour]).astype(np.uint8))


def held_out(shift):
    """A pair for each colour, which leaves every colour three shapes to train on."""
    return [(colour, [*SHAPES][(n + shift) % 4]) for n, colour in enumerate(COLOURS)]


def write_emblems(folder, pairs, count, seed=0):
    """`count` captioned pictures of each pair, each in another place. Returns the files' pairs."""
    rng, written = np.random.default_rng(seed), {}
    folder.mkdir(parents=True)
    for colour, shape in pairs:
        for number in rng.permutation(len(PLACES))[:count]:
            file = folder / f"{colour}_{shape}_{number}.png"
            emblem(colour, shape, PLACES[number]).save(file)
            file.with_suffix(".txt").write_text(f"a {colour} {shape}")
            written[file] = colour, shape
    return written


_KINDS = list(product(SHAPES, PLACES))
_MASKS = np.stack([mask(*kind) for kind in _KINDS])


def judge(picture):
    """The colour, the shape and the place of its bright pixels. A smudge has no shape."""
    pixels = np.asarray(picture, float)
    bright = pixels.max(2) > 127
    if not bright.any():
        return None, None, None
    colour = min(COLOURS, key=lambda name: np.linalg.norm(pixels[bright].mean(0) - COLOURS[name]))
    overlaps = (_MASKS & bright).sum((1, 2)) / (_MASKS | bright).sum((1, 2))
    shape, place = _KINDS[overlaps.argmax()]
    return colour, shape if overlaps.max() >= LEAST_OVERLAP else None, place
