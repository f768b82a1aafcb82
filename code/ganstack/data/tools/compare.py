"""Whether two data sets hold the same, whatever their layouts and order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ganstack.data.images.decode import decode, read_bytes
from ganstack.data.images.scan import scan
from ganstack.data.lists import first_few
from ganstack.data.record import Blob, Dataset, Problem, Record, Split
from ganstack.data.sources.layouts.stackgan import EMBEDDING_FILES

_Pair = tuple[Record, Record]


def compare(a: Dataset, b: Dataset) -> dict[str, list[str]]:
    """The items that differ, by the kind of difference. Records are paired by split and key."""
    found: dict[str, list[str]] = defaultdict(list)
    for side, dataset in (("A", a), ("B", b)):
        found[f"Unusable in {side}"] += map(str, dataset.problems)
    for name in {**a.splits, **b.splits}:
        splits = [dataset.splits.get(name, Split(name, [])) for dataset in (a, b)]
        left, right = ({record.key: record for record in split.records} for split in splits)
        found["Only in A"] += [f"{name}/{key}" for key in left if key not in right]
        found["Only in B"] += [f"{name}/{key}" for key in right if key not in left]
        pairs = [(record, right[key]) for key, record in left.items() if key in right]
        pictures = scan(_same_picture, pairs, f"Comparing {name}")
        for (one, other), same in zip(pairs, pictures, strict=True):
            place = f"{name}/{one.key}"
            if isinstance(same, Problem):
                found["Unreadable pictures"].append(str(same))
            elif not same:
                found["Different pictures"].append(place)
            for kind, this, that in (
                ("captions", one.captions, other.captions),
                ("classes", _class(a, one), _class(b, other)),
                ("boxes", one.box, other.box),
            ):
                if this != that:
                    detail = "" if kind == "captions" else f": {this} and {that}"
                    found[f"Different {kind}"].append(place + detail)
        found["Different embeddings"] += _other_embeddings(splits[0], splits[1], pairs)
    return {kind: items for kind, items in found.items() if items}


def summary(differences: dict[str, list[str]]) -> str:
    if not differences:
        return "The same: splits, keys, pictures, captions, classes, boxes and embeddings."
    return "\n".join(
        f"{kind}: {len(own):,}\n  {first_few(own)}" for kind, own in differences.items()
    )


def _class(dataset: Dataset, record: Record) -> str | None:
    if record.label is None:
        return None
    name = dataset.class_names.get(record.label)
    return f"{record.label} ({name})" if name else str(record.label)


def _same_picture(pair: _Pair) -> bool:
    """The same bytes, or else the same pixels over a light and over a dark background."""
    one, other = (record.picture for record in pair)
    if read_bytes(one) == read_bytes(other):
        return True
    grounds = ("white", "black")
    return all(_pixels(one, ground) == _pixels(other, ground) for ground in grounds)


def _pixels(picture: Blob, background: str) -> tuple[tuple[int, int], bytes]:
    decoded = decode(picture, background)
    return decoded.size, decoded.tobytes()


def _other_embeddings(a: Split, b: Split, pairs: Sequence[_Pair]) -> Iterator[str]:
    for kind in EMBEDDING_FILES:
        these, those = a.embeddings(kind), b.embeddings(kind)
        if these is not None and those is not None:
            for one, other in pairs:
                if not np.array_equal(these[one.row], those[other.row]):
                    yield f"{a.name}/{one.key}"
        elif these is not None or those is not None:
            side = "A" if those is None else "B"
            yield f"{a.name}: only {side} has {kind} embeddings"
