"""The columns of a table that has no captions or classes under any of the usual names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ganstack.data.reading.captions import is_language
from ganstack.data.sources.columns import Columns, class_label

Rows = Sequence[Mapping[str, Any]]

_SAMPLE_ROWS = 1000
_BESIDE_THE_POINT = re.compile(
    r"(.*[\W_])?(url|link|licen[cs]e|author|photographer|owner|user|credit|copyright|source|date|"
    r"time|year|md5|sha[0-9]*|hash|path|file|format|camera|status|width|height|size|bytes|fold)s?"
    r"([\W_].*)?|(image|photo)?[\W_]?id|index|unnamed.*| ?[0-9]*"
)
_OF_CAPTIONS = re.compile("title|caption|descr|summary|^alt$")
_OF_CLASSES = re.compile("species|breed|label|class|categor|genre|style|type|kind|diagnosis")


def unknown(chosen: Columns, rows: Rows) -> list[str]:
    """Those that have no role, and whose names do not show them to be beside the point."""
    known = {chosen.picture, chosen.label, chosen.split, *chosen.captions, *chosen.one_hot}
    header = dict.fromkeys(column for row in _sample(rows) for column in row)
    return [c for c in header if c not in known and not _BESIDE_THE_POINT.fullmatch(c.lower())]


def interpret(chosen: Columns, rows: Rows) -> tuple[Columns, list[str]]:
    """The columns with any role that is plain, and else those that might have one."""
    if chosen.captions or chosen.label:
        return chosen, []
    cells = {column: _cells(column, rows) for column in unknown(chosen, rows)}
    marks = [column for column, values in cells.items() if values and set(values) <= {0, 1}]
    if len(marks) > 1:
        if all(sum(class_label(row.get(c)) == 1 for c in marks) <= 1 for row in rows):
            return replace(chosen, one_hot=marks), []
        return chosen, marks
    likely = [c for c, values in cells.items() if _may_describe(c, values, alone=len(cells) == 1)]
    named = [c for c in likely if _OF_CAPTIONS.search(c.lower()) or _OF_CLASSES.search(c.lower())]
    if len(named or likely) == 1:
        [column] = named or likely
        in_words = all(isinstance(value, str) for value in cells[column])
        if in_words and _OF_CAPTIONS.search(column.lower()):
            return replace(chosen, captions=[column]), []
        if _OF_CLASSES.search(column.lower()) or (in_words and _repeats(cells[column])):
            return replace(chosen, label=column), []
    return chosen, likely


def _sample(rows: Rows) -> Rows:
    return rows[:: len(rows) // _SAMPLE_ROWS + 1]


def _cells(column: str, rows: Rows) -> list[int | str]:
    values = (row.get(column) for row in _sample(rows))
    labels = (class_label(v[0] if isinstance(v, list) and v else v) for v in values)
    return [label for label in labels if label is not None]


def _repeats(values: list[int | str]) -> bool:
    return 1 < len(set(values)) <= len(values) / 2


def _may_describe(column: str, values: list[int | str], alone: bool) -> bool:
    """Not so measurements, addresses and serial numbers."""
    if all(isinstance(value, int) for value in values):
        return bool(values) and bool(
            _OF_CLASSES.search(column.lower()) or (alone and _repeats(values))
        )
    words = [value for value in values if isinstance(value, str) and is_language(value)]
    if not _repeats(values):
        words = [word for word in words if not re.fullmatch(r"\S*[0-9]\S*", word[:200])]
    return len(words) > len(values) / 2
