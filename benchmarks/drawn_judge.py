"""Reads a drawn bird, or a generator's attempt at one, from its pixels alone."""

import numpy as np
from PIL import Image

from ganstack.data.drawing import PLUMAGE

# Chroma is the brightest channel less the darkest: under 45 in scenes, over 150 in plumage.
_LEAST_CHROMA = 90
_DARKEST_SCENE = 100
_FARTHEST_SHADE = 110
_BODY_AREA = (0.015, 0.6)
_LEAST_MAJORITY = 0.4


def bird_mask(picture: Image.Image) -> np.ndarray:
    """Height x width, true on the bird: vivid plumage, or the dark of beak, eye and legs."""
    pixels = np.asarray(picture.convert("RGB"))
    return (np.ptp(pixels, axis=2) >= _LEAST_CHROMA) | (pixels.max(axis=2) < _DARKEST_SCENE)


def body_colour(picture: Image.Image) -> str | None:
    """The plumage colour that covers most. None for an empty scene, a flat colour or noise."""
    pixels = np.asarray(picture.convert("RGB"), np.float32).reshape(-1, 3)
    vivid = pixels[np.ptp(pixels, axis=1) >= _LEAST_CHROMA]
    distances = np.linalg.norm(vivid[:, None] - np.array(list(PLUMAGE.values())), axis=2)
    nearest = distances.argmin(axis=1)[distances.min(axis=1) <= _FARTHEST_SHADE]
    areas = np.bincount(nearest, minlength=len(PLUMAGE))
    least, most = _BODY_AREA
    if not least <= areas.max() / len(pixels) <= most or areas.max() < _LEAST_MAJORITY * len(vivid):
        return None
    return list(PLUMAGE)[areas.argmax()]
