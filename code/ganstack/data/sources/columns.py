"""Which column of a table is which, going by the names that people give them."""

import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ganstack.data.reading.captions import cell_captions, is_language
from ganstack.data.sources.collect import split_called
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

Cells = Sequence[Mapping[str, Any]]
"""The rows of a table, each by column."""

# Each in order of preference.
PICTURE = (
    *("filename", "image", "imagename", "imagepath", "imagefile", "imagefilename", "filepath"),
    *("file", "path", "img", "imgpath", "imgname", "picture", "photo", "jpg", "png", "webp"),
    *("images", "imageid", "name", "id", "key"),
)
CAPTION = ("caption", "text", "prompt", "description", "comment", "sentence", "txt", "alttext")
LABEL = ("label", "class", "classname", "category", "cls", "labels", "classid", "target")
SPLIT = ("split", "partition", "set", "subset")

# Two words, or a few letters of a script that has no spaces.
_PHRASE = re.compile(r"[^\W\d][,;:.]? +[^\W\d]|[\u0e00-\u0eff\u3040-\u9fff]{3}")
_NOT_CAPTIONS = re.compile("author|artist|photographer|credit|licen[cs]e|copyright|source|error")
_NO_VALUE = re.compile(r"|-|N/?A|n/a|null|NULL|#[A-Z/0]+[!?]?")
_SAMPLE_ROWS = 1000
_BESIDE_THE_POINT = re.compile(
    r"(.*[\W_])?(url|link|licen[cs]e|author|photographer|owner|user|credit|copyright|source|date|"
    r"time|year|md5|sha[0-9]*|hash|path|file|format|camera|status|width|height|size|bytes|fold)s?"
    r"([\W_].*)?|(image|photo)?[\W_]?id|index|unnamed.*| ?[0-9]*"
)
_OF_CAPTIONS = re.compile("title|caption|descr|summary|^alt$")
_OF_CLASSES = re.compile("species|breed|label|class|categor|genre|style|type|kind|diagnosis")


def _plain(column: str) -> str:
    return re.sub(r"[\W_]", "", column.lower())


def matching(header: Iterable[str], names: Sequence[str]) -> list[str]:
    """The columns that have one of `names`, the preferred ones first."""
    known = [column for column in header if _plain(column) in names]
    return sorted(known, key=lambda column: names.index(_plain(column)))


def caption_columns(header: Sequence[str]) -> list[str]:
    """The columns of the best name there is: `Caption`, `captions` or `caption_1`, `caption_2`."""
    for form in (r"{}s?\d*", r"(en|image|short|long){0}|{0}(text|en)"):
        for name in CAPTION:
            if found := [c for c in header if re.fullmatch(form.format(name), _plain(c))]:
                return found
    return []


def only_prose(cells: Mapping[str, Iterable[object]], place: str) -> list[str]:
    """The one column of phrases, if there is one, going by the first `cells` of each."""
    prose = [c for c in cells if is_prose(cells[c]) and not _NOT_CAPTIONS.search(_plain(c))]
    if len(prose) > 1:
        raise GanstackError(
            f"{place}: any of the columns {', '.join(prose)} could be the captions. "
            "Call that one `caption`, or several `caption_1` and `caption_2`."
        )
    if prose:
        log.info("%s: taking the column %r as the captions.", place, prose[0])
    return prose


@dataclass(frozen=True)
class Columns:
    picture: str
    captions: list[str]
    label: str | None
    split: str | None
    one_hot: Sequence[str] = ()
    """Columns that are named after the classes, of which each row marks one."""

    @classmethod
    def choose(cls, picture: str, sample: Cells, place: str) -> "Columns":
        """`sample` is the first rows, for a table whose caption column has an unusual name."""
        header = [c for c in dict.fromkeys(c for row in sample for c in row) if c != picture]
        label = next(iter(matching(header, LABEL)), None)
        split = next((c for c in matching(header, SPLIT) if _gives_splits(c, sample)), None)
        others = {c: [row.get(c) for row in sample] for c in header if c not in (label, split)}
        return cls(picture, caption_columns(header) or only_prose(others, place), label, split)

    def captions_of(self, row: Mapping[str, Any], place: str) -> tuple[str, ...]:
        return cell_captions((row.get(column) for column in self.captions), place)

    def label_of(self, row: Mapping[str, Any]) -> int | str | None:
        if self.label:
            return class_label(row.get(self.label))
        return next((name for name in self.one_hot if class_label(row.get(name)) == 1), None)

    def split_of(self, row: Mapping[str, Any], place: str) -> str | None:
        value = row.get(self.split) if self.split else None
        if value is None or _NO_VALUE.fullmatch(text := str(value).strip()):
            return None
        if _plain(self.split or "") == "partition" and text in ("0", "1", "2"):  # As in CelebA.
            return ("train", "validation", "test")[int(text)]
        if (split := split_called(text)) is None:
            raise GanstackError(f"{place}: its split is {text[:40]!r}. Write train, val or test.")
        return split


def _gives_splits(column: str, sample: Cells) -> bool:
    """A `set` may as well be one of playing cards."""
    named = any(split_called(str(row.get(column))) for row in sample)
    return named or _plain(column) in ("split", "partition")


def class_label(value: object) -> int | str | None:
    """A class number, or else a name. A negative number is the usual mark for no class."""
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None if _NO_VALUE.fullmatch(text) else text
    if not 0 <= number < math.inf:
        return None
    return int(number) if number.is_integer() and "_" not in text else text


def is_prose(values: Iterable[object]) -> bool:
    texts = [value[0] if isinstance(value, list) and value else value for value in values]
    phrases = [isinstance(text, str) and bool(_PHRASE.search(text[:200])) for text in texts]
    return sum(phrases) > len(phrases) / 2


def unknown(chosen: Columns, rows: Cells) -> list[str]:
    """The columns that have no role, and whose names do not show them to be beside the point."""
    known = {chosen.picture, chosen.label, chosen.split, *chosen.captions, *chosen.one_hot}
    header = dict.fromkeys(column for row in _sample(rows) for column in row)
    return [c for c in header if c not in known and not _BESIDE_THE_POINT.fullmatch(c.lower())]


def interpret(chosen: Columns, rows: Cells) -> tuple[Columns, list[str]]:
    """Without usual names: the columns with any plain role, and else those that might have one."""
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


def _sample(rows: Cells) -> Cells:
    return rows[:: len(rows) // _SAMPLE_ROWS + 1]


def _cells(column: str, rows: Cells) -> list[int | str]:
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
