"""Counts, sizes, caption statistics, duplicates and problems. Every picture is decoded."""

import hashlib
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ganstack.data.images.decode import Encoded
from ganstack.data.images.deep import as_stored
from ganstack.data.images.scan import scan
from ganstack.data.images.store import listed
from ganstack.data.images.views import check_box
from ganstack.data.lists import first_few
from ganstack.data.record import Dataset, Files, Problem, Record, Split
from ganstack.data.sources.layouts.stackgan import EMBEDDING_FILES
from ganstack.data.splits import describe
from ganstack.errors import GanstackError

_DUPLICATES_SHOWN = 10


class _Seen(NamedTuple):
    size: tuple[int, int]
    format: str
    mode: str
    digest: bytes


def info(dataset: Dataset) -> str:
    problems = [*dataset.unread, *dataset.problems]
    seen: list[_Seen] = []
    copies: dict[bytes, list[tuple[str, str]]] = defaultdict(list)
    rows: list[tuple[str, str]] = []
    records = dataset.records
    for name, split in dataset.splits.items():
        outcomes = scan(_look, split.records, f"Reading {name}")
        for record, outcome in zip(split.records, outcomes, strict=True):
            if isinstance(outcome, Problem):
                problems.append(outcome)
            else:
                seen.append(outcome)
                copies[outcome.digest].append((name, record.key))
        try:
            rows += _embeddings(split)
        except GanstackError as error:
            problems.append(Problem.of(error))

    rows = [*_pictures(seen), *_captions(records), *_classes(dataset, records), *rows]
    rows += _files(dataset.files)
    rows.append(("Duplicates", _duplicates([g for g in copies.values() if len(g) > 1])))
    rows.append(("Problems", f"{len(problems):,}\n{listed(problems)}" if problems else "none"))
    return "\n".join([describe(dataset), "", *(f"{title:<19} {text}" for title, text in rows)])


def _look(record: Record) -> _Seen:
    encoded = Encoded(record.picture)
    check_box(record, encoded.size)
    digest = hashlib.sha256(repr(encoded.size).encode())
    digest.update(encoded.decode(shrink=8).tobytes())
    stored = as_stored(record.picture)
    original = encoded if stored is record.picture else Encoded(stored)
    return _Seen(encoded.size, original.format, original.mode, digest.digest())


def _pictures(seen: Sequence[_Seen]) -> Iterator[tuple[str, str]]:
    if not seen:
        return
    yield "Formats", _tally(picture.format for picture in seen)
    yield "Colour modes", _tally(picture.mode for picture in seen)
    yield "Width", _spread([picture.size[0] for picture in seen])
    yield "Height", _spread([picture.size[1] for picture in seen])
    small = {side: sum(min(picture.size) < side for picture in seen) for side in (64, 256)}
    yield "Shorter side", ", ".join(f"{n:,} under {side} px" for side, n in small.items())


def _captions(records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    captions = Counter(caption for record in records for caption in record.captions)
    if not captions:
        return
    lengths, words = [], Counter[str]()
    for caption in captions.elements():
        found = re.findall(r"\w+", caption.lower())
        lengths.append(len(found))
        words.update(found)
    once = sum(count == 1 for count in words.values())
    yield "Captions a picture", _spread([len(record.captions) for record in records])
    if bare := [record.picture.name for record in records if not record.captions]:
        yield (
            "Without a caption",
            f"{len(bare):,} (see `ganstack data caption`)\n  {first_few(bare)}",
        )
    if authors := [record.captioned_by for record in records if record.captioned_by]:
        yield "Captions written by", _tally(authors)
    yield "Words a caption", _spread(lengths)
    yield "Different captions", f"{len(captions):,}"
    yield "Different words", f"{len(words):,}, of which {once:,} occur once"
    yield "Commonest words", ", ".join(word for word, _ in words.most_common(12))


def _classes(dataset: Dataset, records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    if sizes := Counter(record.label for record in records if record.label is not None):
        yield "Pictures a class", _spread(list(sizes.values()))
        labels = [{r.label for r in split.records} - {None} for split in dataset.splits.values()]
        if len(labels) > 1:
            each = (
                f"{name} {len(own):,}" for name, own in zip(dataset.splits, labels, strict=True)
            )
            shared = f"{'both' if len(labels) == 2 else 'all'} {len(set.intersection(*labels)):,}"
            yield "Classes", f"{', '.join(each)}, in {shared}"
    if boxes := sum(record.box is not None for record in records):
        yield "Boxes", f"{boxes:,}"


def _embeddings(split: Split) -> Iterator[tuple[str, str]]:
    for kind in EMBEDDING_FILES:
        if (array := split.embeddings(kind)) is not None:
            yield f"Embeddings, {split.name}", f"{kind}, {' x '.join(map(str, array.shape))}"


def _files(kinds: Sequence[Files]) -> Iterator[tuple[str, str]]:
    lines = []
    for kind in kinds:
        name = kind.example if kind.count == 1 else f"{kind.count:,} {kind.ending or 'other'}"
        example = f", such as {kind.example}" if kind.count > 1 and kind.fate != "read" else ""
        lines.append(f"  {name}{example}: {kind.fate} ({kind.why})")
    if lines:
        yield "Files", "\n".join([f"{sum(kind.count for kind in kinds):,}", *lines])


def _duplicates(groups: Sequence[Sequence[tuple[str, str]]]) -> str:
    if not groups:
        return "none"
    leaks = [group for group in groups if len({split for split, _ in group}) > 1]
    summary = f"{sum(len(group) - 1 for group in groups):,} with the same pixels as another"
    if leaks:
        summary += f"; {len(leaks):,} in more than one split, which flatters scores"
    ordered = sorted(groups, key=lambda group: group[0][0] == group[-1][0])
    lines = [first_few(["/".join(picture) for picture in group], 4, " = ") for group in ordered]
    return f"{summary}\n  {first_few(lines, _DUPLICATES_SHOWN)}"


def _tally(values: Iterable[str]) -> str:
    return ", ".join(f"{value} {count:,}" for value, count in Counter(values).most_common())


def _spread(values: Sequence[int]) -> str:
    least, most = min(values), max(values)
    if least == most:
        return f"{least:,}"
    return f"{least:,} to {most:,}, median {statistics.median_low(values):,}"
