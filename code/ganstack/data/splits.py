"""Which pictures train, which validate, and the one line that describes a data set."""

import hashlib
from collections.abc import Collection
from dataclasses import replace

from ganstack.data.reading.tree import base, parent
from ganstack.data.record import Dataset, Split
from ganstack.data.sources.collect import shared_folder
from ganstack.errors import GanstackError

HELD_OUT = "held-out"
"""The name of the validation pictures that were taken out of a training split."""
MIN_TO_HOLD_OUT = 32
"""A smaller set needs all its pictures."""
MAX_HELD_OUT = 500


def hold_out(dataset: Dataset, seed: int = 0) -> tuple[Split, Split | None]:
    """The pictures to train on, and those to validate on. The test split is neither.

    Data without a validation split gives up a twentieth of its training pictures, or an eighth if
    that makes no more than 32. A hash of each key picks them, so their order does not matter.
    """
    train = training_split(dataset)
    if "validation" in dataset.splits or len(train) < MIN_TO_HOLD_OUT:
        return divide(dataset, ())
    count = min(MAX_HELD_OUT, max(len(train) // 20, min(len(train) // 8, 32)))
    return divide(dataset, [key for _, key in _draws(train, seed)[:count]])


def divide(dataset: Dataset, keys: Collection[str]) -> tuple[Split, Split | None]:
    """As `hold_out`, for a run that has already chosen the `keys` to hold out."""
    train, chosen = training_split(dataset), set(keys)
    if not (held := [record for record in train.records if record.key in chosen]):
        return train, dataset.splits.get("validation")
    kept = [record for record in train.records if record.key not in chosen]
    return replace(train, records=kept), replace(train, name=HELD_OUT, records=held)


def unrecorded_keys(dataset: Dataset) -> list[str]:
    """What a run of version 0.1 held out. Its files do not say, since the rule was fixed."""
    train = training_split(dataset)
    if len(dataset.splits) > 1 or len(train) < 200:
        return []
    return [key for draw, key in _draws(train, 0)[:5000] if draw < 0.05]


def undivided(dataset: Dataset) -> Dataset:
    """All the pictures as one train split, in the order and under the keys of a plain folder."""
    records = sorted(dataset.records, key=lambda record: record.picture.name)
    top = shared_folder(record.picture.name for record in records)
    records = [
        replace(r, key=parent(r.picture.name).removeprefix(top) + base(r.key), row=row)
        for row, r in enumerate(records)
    ]
    return replace(dataset, splits={"train": Split("train", records)})


def training_split(dataset: Dataset) -> Split:
    if not (train := dataset.splits.get("train")):
        raise GanstackError(
            f"{dataset.location}: it has a {evaluation_split(dataset).name} split but nothing to "
            "train on. Add a train split, or set TRAIN.FLAG=false to evaluate."
        )
    return train


def evaluation_split(dataset: Dataset) -> Split:
    """What evaluate mode draws: the test split, else the validation split, else all of the data."""
    splits = dataset.splits
    return splits.get("test") or splits.get("validation") or splits["train"]


def _draws(split: Split, seed: int) -> list[tuple[float, str]]:
    """Each key under a number from 0 to 1, lowest first."""

    def draw(key: str) -> float:
        digest = hashlib.sha256(f"{seed}:{key}".encode(errors="surrogatepass")).digest()
        return int.from_bytes(digest[:8]) / 2**64

    return sorted((draw(record.key), record.key) for record in split.records)


def describe(dataset: Dataset) -> str:
    records = dataset.records
    labels = {record.label for record in records} - {None}
    counts = (
        _count(len(records), "picture", "pictures"),
        _count(sum(len(record.captions) for record in records), "caption", "captions"),
        _count(len(labels), "class", "classes"),
    )
    splits = ", ".join(f"{name} {len(split):,}" for name, split in dataset.splits.items())
    unusable = f"; {len(dataset.problems):,} unusable" if dataset.problems else ""
    return f"{dataset.layout}: {', '.join(counts)} ({splits}{unusable})"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}" if number else f"no {many}"
