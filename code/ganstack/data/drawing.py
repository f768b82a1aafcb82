"""Draws one bird. Its colours are given; its place, size and pose follow from its number."""

import math
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from ganstack.data.record import Box

Colour = tuple[int, int, int]
Shape = tuple[np.ndarray, Colour]
"""A filled outline. Points are complex numbers x + iy, with y downwards."""

SIDE = 96
PLUMAGE: dict[str, Colour] = {
    "red": (222, 30, 34),
    "yellow": (250, 212, 20),
    "green": (28, 180, 36),
    "turquoise": (16, 205, 210),
    "blue": (30, 60, 230),
    "pink": (245, 66, 200),
}
# Top and bottom of a gradient. All are far greyer than any plumage and lighter than the legs.
SCENES: dict[str, tuple[Colour, Colour]] = {
    "in the sky": ((178, 198, 220), (228, 234, 238)),
    "in a meadow": ((208, 218, 212), (146, 168, 130)),
    "at dusk": ((126, 120, 152), (208, 182, 170)),
    "on a beach": ((200, 212, 218), (216, 202, 174)),
    "in the fog": ((196, 198, 200), (146, 150, 156)),
}
_HORN: Colour = (44, 36, 32)
_OVERSAMPLING = 3
_CIRCLE = np.exp(2j * np.pi * np.arange(28) / 28)
_FOLDED_WING = np.array([0, 0.12 - 0.22j, 0.45 - 0.28j, 1.3, 0.7 + 0.27j, 0.35 + 0.32j, 0.1 + 0.2j])
_RAISED_WING = np.array([-0.28j, 0.6 - 0.36j, 1.35 - 0.3j, 1 + 0.08j, 0.55 + 0.28j, 0.3j, -0.1])


@dataclass(frozen=True, slots=True)
class Bird:
    number: int
    body: str
    wing: str
    scene: str

    def box(self) -> Box:
        points = np.concatenate([outline for outline, _ in self._shapes()])
        left, top = int(points.real.min()), int(points.imag.min())
        return left, top, int(points.real.max()) + 1 - left, int(points.imag.max()) + 1 - top

    def picture(self, ground: Image.Image | None = None) -> Image.Image:
        """The bird in its scene, or on another `ground`."""
        large = (SIDE * _OVERSAMPLING,) * 2
        canvas = (ground or self._scene()).resize(large, Image.Resampling.NEAREST)
        pen = ImageDraw.Draw(canvas)
        for outline, colour in self._shapes():
            pen.polygon((outline * _OVERSAMPLING).view(float).tolist(), colour)
        return canvas.reduce(_OVERSAMPLING)

    def _scene(self) -> Image.Image:
        rng = random.Random(f"backdrop {self.number}")
        top, bottom = np.array(SCENES[self.scene]) + rng.uniform(-10, 10)
        horizon, softness = rng.uniform(0.35, 0.75), rng.uniform(0.12, 0.45)
        blend = (1 + np.tanh((np.linspace(0, 1, SIDE) - horizon) / softness)) / 2
        column = (top + blend[:, None, None] * (bottom - top)).astype(np.uint8)
        return Image.fromarray(column)

    def _shapes(self) -> list[Shape]:
        rng = random.Random(f"pose {self.number}")
        shapes = _posed(rng, PLUMAGE[self.body], PLUMAGE[self.wing])
        scale = SIDE * rng.uniform(0.145, 0.21)
        outlines = [scale * outline for outline, _ in shapes]
        points = np.concatenate(outlines)
        shift = complex(
            rng.uniform(4 - points.real.min(), SIDE - 4 - points.real.max()),
            rng.uniform(8 - points.imag.min(), SIDE - 8 - points.imag.max()),
        )
        return [
            (outline + shift, shape[1]) for outline, shape in zip(outlines, shapes, strict=True)
        ]


def _posed(rng: random.Random, body: Colour, wing: Colour) -> list[Shape]:
    """A bird that faces right, from back to front. Its trunk is two units long, centred on 0."""
    pose = rng.choice(["perched", "perched", "flying", "flying", "pecking"])
    lean = {"perched": (-30, -14), "flying": (-10, 4), "pecking": (14, 24)}[pose]
    tilt = _turn(rng.uniform(*lean))
    trunk = _CIRCLE.real + 1j * rng.uniform(0.66, 0.8) * _CIRCLE.imag
    tail = -0.6 + _turn(rng.uniform(8, 18)) * np.array([-0.3j, -1 - 0.26j, -0.9, -1 + 0.22j, 0.3j])
    head = tilt * (0.9 - (0.45j if pose == "perched" else 0.25j))
    gaze = _turn(rng.uniform(35, 50) if pose == "pecking" else rng.uniform(-10, 5))
    if pose == "flying":
        feathers = -0.05 + 1.15 * _turn(rng.uniform(-128, -112)) * _RAISED_WING.conj()
    else:
        feathers = 0.45 + 1.2 * _turn(rng.uniform(165, 185)) * _FOLDED_WING

    shapes: list[Shape] = []
    for hip in (-0.2 + 0.5j, 0.15 + 0.5j):
        if pose == "flying":
            shapes.append((_stroke(tilt * hip, tilt * (hip - 0.55 + 0.42j)), _HORN))
        else:
            foot = hip.real + rng.uniform(-0.1, 0.1) + 1.25j
            shapes += [(_stroke(hip, foot), _HORN), (_stroke(foot - 0.06, foot + 0.22), _HORN)]
    eye = head + gaze * (0.14 - 0.12j)
    return [
        *shapes,
        (head + gaze * np.array([0.4 - 0.15j, 0.92 + 0.04j, 0.4 + 0.19j]), _HORN),
        (tilt * tail, body),
        (tilt * trunk, body),
        (head + 0.52 * _CIRCLE, body),
        (tilt * feathers, wing),
        (eye + 0.15 * _CIRCLE, (250, 250, 250)),
        (eye + 0.09 * _CIRCLE + 0.02 * gaze, _HORN),
    ]


def _turn(degrees: float) -> complex:
    return complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))


def _stroke(start: complex, end: complex) -> np.ndarray:
    across = 0.045j * (end - start) / abs(end - start)
    return np.array([start + across, end + across, end - across, start - across])
