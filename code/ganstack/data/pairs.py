"""Choosing what a picture or a caption does not match."""

import numpy as np

from ganstack.data.loader import Column
from ganstack.data.pictures import Partner
from ganstack.data.record import Split


def class_ids(split: Split) -> np.ndarray:
    """A record without a label is a class of its own."""
    names = [(r.label, -1 if r.label is not None else row) for row, r in enumerate(split.records)]
    numbers: dict[tuple[int | None, int], int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def classes(split: Split, masked: bool = True) -> Column:
    """Class numbers, or else one for each picture. A lone class would excuse every answer."""
    numbers = class_ids(split)
    numbers = numbers if masked and numbers.any() else np.arange(len(numbers))
    return Column(lambda indices, rng: numbers[indices])


def other_rows(split: Split) -> Column:
    """For each row of a batch, another row: of another class where there is one."""
    classes = class_ids(split)

    def read(indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        own = classes[indices]
        merit = rng.random((len(own), len(own))) + (own[:, None] != own)
        np.fill_diagonal(merit, -1)
        return merit.argmax(1)

    return Column(read)


def other_records(split: Split) -> Partner:
    """For each record, any record of another class, or just another if all share one class."""
    classes = class_ids(split)
    if not classes.any():
        classes = np.arange(len(classes))
    by_class, counts = np.argsort(classes, kind="stable"), np.bincount(classes)
    starts = np.cumsum(counts) - counts

    def choose(indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        own = classes[indices]
        place = rng.integers(len(classes) - counts[own])
        return by_class[np.where(place < starts[own], place, place + counts[own])]

    return choose


def sibling_records(split: Split) -> Partner:
    """For each record, another of its class, or itself if it is alone in it."""
    classes = class_ids(split)
    by_class, counts = np.argsort(classes, kind="stable"), np.bincount(classes)
    starts, places = np.cumsum(counts) - counts, np.argsort(by_class)

    def choose(indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        start, count = starts[classes[indices]], counts[classes[indices]]
        onwards = 1 + rng.integers(np.maximum(count - 1, 1))
        return by_class[start + (places[indices] - start + onwards) % count]

    return choose
