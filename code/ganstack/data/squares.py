"""Drawn data sets whose factors are known: squares, with a place, a size and a colour."""

import random
from dataclasses import asdict, dataclass
from itertools import cycle, islice, product
from pathlib import Path

from PIL import Image, ImageChops

from ganstack.data.images.decode import as_png
from ganstack.data.record import Dataset, Record, Split

SIDE = 32
COLOURS = {
    "red": (230, 50, 50),
    "green": (50, 200, 70),
    "blue": (70, 100, 240),
    "yellow": (240, 220, 60),
}
PLACES, SIZES = range(7, 26), range(6, 15, 2)
_PAIR_SIZE, _PAIR_GAP = 10, 2


@dataclass(frozen=True, slots=True)
class Square:
    """`x` and `y` are its centre. It is a Blob."""

    x: int
    y: int
    size: int
    colour: str

    @property
    def name(self) -> str:
        return f"{self.colour}_{self.size}_at_{self.x}_{self.y}"

    def stamp(self) -> str:
        return f"{self.name} {COLOURS[self.colour]} {SIDE}"

    def read(self) -> bytes:
        return as_png(self.picture())

    def picture(self) -> Image.Image:
        picture, half = Image.new("RGB", (SIDE, SIDE)), self.size // 2
        box = self.x - half, self.y - half, self.x + half, self.y + half
        picture.paste(COLOURS[self.colour], box)
        return picture


@dataclass(frozen=True, slots=True)
class Pair:
    """Two squares in one picture. It is a Blob."""

    first: Square
    second: Square

    @property
    def name(self) -> str:
        return f"{self.first.name}_and_{self.second.name}"

    def stamp(self) -> str:
        return f"{self.first.stamp()} {self.second.stamp()}"

    def read(self) -> bytes:
        return as_png(ImageChops.lighter(self.first.picture(), self.second.picture()))


def drawn_pairs(count: int | None = None) -> Dataset:
    """`count` pairs to train on (3,000 by default), and a tenth as many to test on."""
    count, splits = count or 3000, {}
    for name, size in (("train", count), ("test", max(2, count // 10))):
        rng = random.Random(f"pairs {name}")
        records = [Record(f"{name}_{row:06d}", _any_pair(rng), row=row) for row in range(size)]
        splits[name] = Split(name, records)
    return Dataset(Path("drawn pairs of squares"), "drawn pairs of squares", splits, {})


def _any_pair(rng: random.Random) -> Pair:
    """Of one size, in any colours, and anywhere that they do not touch."""
    while True:
        a, b = (
            Square(rng.choice(PLACES), rng.choice(PLACES), _PAIR_SIZE, rng.choice([*COLOURS]))
            for _ in range(2)
        )
        if max(abs(a.x - b.x), abs(a.y - b.y)) >= _PAIR_SIZE + _PAIR_GAP:
            return Pair(a, b)


def drawn_squares(count: int | None = None) -> Dataset:
    """A tenth of all possible squares are for the test split. By default the rest train."""
    squares = [Square(*factors) for factors in product(PLACES, PLACES, SIZES, COLOURS)]
    random.Random("squares").shuffle(squares)
    test, train = squares[: len(squares) // 10], squares[len(squares) // 10 :]
    count = count or len(train)
    splits = {
        "train": _split("train", list(islice(cycle(train), count))),
        "test": _split("test", test[: max(2, count // 9)]),
    }
    return Dataset(Path("drawn squares"), "drawn squares", splits, dict(enumerate(COLOURS)))


def _split(name: str, squares: list[Square]) -> Split:
    records = [
        Record(
            f"{square.colour}/{name}_{row:06d}",
            square,
            (f"a {square.colour} square",),
            list(COLOURS).index(square.colour),
            row=row,
            attributes=asdict(square),
        )
        for row, square in enumerate(squares)
    ]
    return Split(name, records)
