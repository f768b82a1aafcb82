"""Which pictures train, which are scored, and the one line that describes a data set."""

import hashlib
from dataclasses import replace

from ganstack.data.record import Dataset, Split
from ganstack.errors import GanstackError

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 5000
MIN_TO_HOLD_OUT = 200
"""A smaller set needs all its pictures, and a score on 5% of them would mean nothing."""


def hold_out(dataset: Dataset, seed: int) -> tuple[Split, Split | None]:
    """The split to train on and the split to score on.

    Without a declared test split, a hash of the seed and its key places each picture, so adding
    or reordering pictures moves no other (until MAX_HELD_OUT is reached).
    """
    train = dataset.splits.get("train")
    if not train:
        raise GanstackError(
            f"{dataset.location}: it has a test split but nothing to train on. "
            "Add a train split, or set TRAIN.FLAG=false to evaluate."
        )
    if test := dataset.splits.get("test"):
        return train, test
    if len(train) < MIN_TO_HOLD_OUT:
        return train, None
    draws = ((_draw(seed, record.key), record.key) for record in train.records)
    lowest = sorted(pair for pair in draws if pair[0] < HELD_OUT_SHARE)[:MAX_HELD_OUT]
    keys = {key for _, key in lowest}
    if not keys:
        return train, None
    kept = [record for record in train.records if record.key not in keys]
    held = [record for record in train.records if record.key in keys]
    return replace(train, records=kept), replace(train, name="held-out", records=held)


def _draw(seed: int, key: str) -> float:
    digest = hashlib.sha256(f"{seed}:{key}".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8]) / 2**64


def evaluation_split(dataset: Dataset) -> Split:
    """What evaluate mode draws: the declared test split, else all of the data."""
    return dataset.splits.get("test") or dataset.splits["train"]


def describe(dataset: Dataset) -> str:
    records = [record for split in dataset.splits.values() for record in split.records]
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
