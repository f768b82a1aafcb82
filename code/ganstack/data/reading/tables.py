"""Captions as lines of a text file, and the cells of a table as people save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from ganstack.errors import GanstackError
from ganstack.files import read_text

MAX_CAPTION_CHARACTERS = 20_000
MAX_LINES_BYTES = 64 * 2**20
MAX_TABLE_BYTES = 2**30
DELIMITERS = ("\t", "|", ";", ",")

_LINE_END = re.compile(r"\r\n|[\r\n]")
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|\0")
"""A terminal's colours, and the padding of fixed-width exports."""
_CODE_FENCE = re.compile(r"```\w*")


def read_lines(path: Path) -> list[str]:
    """The stripped, non-empty lines of a file of captions or prompts."""
    return list(caption_lines(read_text(path, MAX_LINES_BYTES), str(path)))


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each non-empty line, stripped, with the number that an editor shows for it."""
    for number, line in enumerate(_LINE_END.split(text), 1):
        # Joining files leaves byte-order marks inside; DOS tools end a file with Ctrl-Z.
        line = line.strip("\ufeff\x1a").strip()
        if line and not _CODE_FENCE.fullmatch(line):
            yield number, line


def caption_lines(text: str, place: str) -> tuple[str, ...]:
    return tuple(one_line(line, place, number) for number, line in numbered_lines(text))


def clean_captions(texts: Iterable[str], place: str) -> tuple[str, ...]:
    """Each as one line, without those that are empty."""
    return tuple(one_line(text, place) for text in map(str.strip, texts) if text)


def one_line(caption: str, place: str, line: int = 0) -> str:
    """One line with single spaces, in the one form of Unicode that tokenisers expect."""
    if len(caption) > MAX_CAPTION_CHARACTERS:
        where = f"{place}, line {line}" if line else place
        raise GanstackError(
            f"{where}: a caption of {len(caption):,} characters is over the limit of "
            f"{MAX_CAPTION_CHARACTERS:,}. Shorten it, or put one caption on each line."
        )
    if not caption.isascii():  # JSON can hold half of an emoji, which is not encodable.
        caption = unicodedata.normalize("NFC", caption.encode(errors="replace").decode())
    return " ".join(_CONTROL.sub("", caption).split())


def cell_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each non-empty row, with the number of its first line.

    A row that breaks CSV's rules for quotes was typed by hand, or never meant as CSV, so its
    quotes are taken as text.
    """
    lines = io.StringIO(text, newline="")
    number = 1
    while True:
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        start, before = lines.tell(), reader.line_num
        try:
            for cells in reader:
                content = "".join(cells).strip("\ufeff\x1a").strip()
                if content and not _CODE_FENCE.fullmatch(content):
                    yield number, cells
                number += reader.line_num - before
                start, before = lines.tell(), reader.line_num
        except csv.Error:
            lines.seek(start)
            yield number, [cell.strip() for cell in lines.readline().split(delimiter)]
            number += 1
        else:
            return
