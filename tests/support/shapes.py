"""Coloured shapes on greys, which a tiny network learns in seconds."""

import numpy as np
import torch
from PIL import Image, ImageDraw

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}
SHAPES = ("square", "disc")


def draw_shape(colour, shape, rng):
    picture = Image.new("RGB", (20, 20), (int(rng.integers(40, 216)),) * 3)
    x, y = rng.integers(1, 7, size=2)
    pen = ImageDraw.Draw(picture)
    (pen.rectangle if shape == "square" else pen.ellipse)((x, y, x + 12, y + 12), COLOURS[colour])
    return picture


def write_shapes(folder, colours, caption=lambda colour, shape, rng: f"a {colour} {shape}"):
    """A class for each colour, with 16 pictures to train on and 8 to test on."""
    rng = np.random.default_rng(0)
    for split, count in (("train", 16), ("test", 8)):
        for colour in colours:
            (home := folder / split / colour).mkdir(parents=True)
            for number in range(count):
                shape = SHAPES[number % 2]
                draw_shape(colour, shape, rng).save(home / f"{number}.png")
                (home / f"{number}.txt").write_text(caption(colour, shape, rng))
    return folder


def unseen_shapes(colours, seed=1):
    """A new 16 px picture for each of `colours`, as the networks take them."""
    rng = np.random.default_rng(seed)
    pictures = [draw_shape(c, rng.choice(SHAPES), rng).crop((2, 2, 18, 18)) for c in colours]
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 127.5 - 1


def colours_of(images, among):
    """The colour nearest to that of each picture's middle."""
    middles = (images[:, :, 6:10, 6:10].mean((2, 3)) + 1) * 127.5
    distances = torch.cdist(middles, torch.tensor([COLOURS[name] for name in among]).float())
    return [among[number] for number in distances.argmin(1)]


def share_equal(found, expected):
    return np.mean([one == other for one, other in zip(found, expected, strict=True)])
