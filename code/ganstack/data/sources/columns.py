"""Which column of a table is which, going by the names that people give them."""

import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ganstack.data.reading.captions import cell_captions
from ganstack.data.sources.collect import split_called
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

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


@dataclass(frozen=True)
class Columns:
    picture: str
    captions: list[str]
    label: str | None
    split: str | None
    one_hot: Sequence[str] = ()
    """Columns that are named after the classes, of which each row marks one."""

    @classmethod
    def choose(cls, picture: str, sample: Sequence[Mapping[str, Any]], place: str) -> "Columns":
        """`sample` is the first rows, for a table whose caption column has an unusual name."""
        header = [c for c in dict.fromkeys(c for row in sample for c in row) if c != picture]
        label = next(iter(matching(header, LABEL)), None)
        split = next((c for c in matching(header, SPLIT) if _gives_splits(c, sample)), None)
        captions = caption_columns(header)
        if not captions:
            others = [column for column in header if column not in (label, split)]
            prose = [column for column in others if is_prose(row.get(column) for row in sample)]
            prose = [c for c in prose if not _NOT_CAPTIONS.search(_plain(c))]
            if len(prose) == 1:
                log.info("%s: taking the column %r as the captions.", place, prose[0])
                captions = prose
            elif prose:
                raise GanstackError(
                    f"{place}: any of the columns {', '.join(prose)} could be the captions. "
                    "Call that one `caption`, or several `caption_1` and `caption_2`."
                )
        return cls(picture, captions, label, split)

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
            return ("train", "val", "test")[int(text)]
        if (split := split_called(text)) is None:
            raise GanstackError(f"{place}: its split is {text[:40]!r}. Write train, val or test.")
        return split


def _gives_splits(column: str, sample: Sequence[Mapping[str, Any]]) -> bool:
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
