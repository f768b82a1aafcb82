"""The rows of a file that pairs picture names with captions: CSV, JSON or JSON lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ganstack.data.sources import columns
from ganstack.data.tables import DELIMITERS, cell_rows, numbered_lines
from ganstack.data.tree import is_picture
from ganstack.errors import GanstackError

Row = tuple[str, dict[str, Any]]
"""Where it is in its file, such as `line 3`, and its cells by column."""

_HEAD_CHARACTERS = 2**16
_MAX_TITLE_ROWS = 20


def picture_name(cell: object) -> str:
    """Flickr's token files number the captions of a picture: `name.jpg#0`."""
    name, mark, number = str(cell).strip().rpartition("#")
    return name if mark and number.isdigit() else name + mark + number


def _names_picture(cell: str) -> bool:
    """Not true of a whole row that ends in a picture's name, cut at the wrong delimiter."""
    return is_picture(picture_name(cell)) and "\t" not in cell.strip() and "|" not in cell


def parse_json(text: str, place: str, line: int = 1) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise GanstackError(
            f"{place}, line {line + error.lineno - 1}: this is not valid JSON "
            f"({error.msg}, column {error.colno}). Correct it, or download the file again."
        ) from error
    except (RecursionError, ValueError) as error:
        raise GanstackError(
            f"{place}: this JSON is nested too deeply, or has a huge number."
        ) from error


def read_rows(text: str, name: str, place: str) -> list[Row]:
    """Empty if the text is not a table of pictures."""
    if name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return _json_rows(text, place)
    heads = {}
    for delimiter in DELIMITERS:
        rows = islice(cell_rows(text[:_HEAD_CHARACTERS], delimiter), _MAX_TITLE_ROWS)
        heads[delimiter] = [cells for _, cells in rows]
    starts = [(delimiter, _with_header(head)) for delimiter, head in heads.items()]
    starts += [(delimiter, _without_header(head, delimiter)) for delimiter, head in heads.items()]
    for delimiter, start in starts:
        if start:
            return list(_delimited_rows(text, delimiter, *start, place))
    return []


def _json_rows(text: str, place: str) -> list[Row]:
    lines = list(numbered_lines(text))
    if len(lines) != 1 and all(line[0] == "{" and line[-1] == "}" for _, line in lines[:1]):
        values = [(f"line {number}", parse_json(line, place, number)) for number, line in lines]
    else:
        content = parse_json(text, place)
        if isinstance(content, dict) and all(map(is_picture, content)):
            content = [
                {"image": name, **(value if isinstance(value, dict) else {"caption": value})}
                for name, value in content.items()
            ]
        items = content if isinstance(content, list) else [content]
        values = [(f"item {number}", item) for number, item in enumerate(items, 1)]
    if not values or not isinstance(values[0][1], dict):
        return []
    for where, value in values:
        if not isinstance(value, dict):
            raise GanstackError(f"{place}, {where}: expected an object, as the first one is.")
    return values


def _with_header(head: list[list[str]]) -> tuple[int, list[str]] | None:
    """How many rows come before the data, and the names of the columns."""
    above: list[str] = []
    for index, cells in enumerate(head):
        filled = [cell for cell in cells if cell.strip()]
        if any(map(_names_picture, filled)):
            # With unusual names, such as in another language, it is the row above the data.
            return (index, above) if len(filled) > 1 and sum(map(bool, above)) > 1 else None
        above = [cell.strip() for cell in cells]
        if columns.matching(above, columns.PICTURE) and (
            columns.caption_columns(above) or columns.matching(above, columns.LABEL)
        ):
            return index + 1, above
    return None


def _without_header(head: list[list[str]], delimiter: str) -> tuple[int, list[str]] | None:
    for index, cells in enumerate(head):
        pictures = [i for i, cell in enumerate(cells) if _names_picture(cell)]
        words = [i for i, c in enumerate(cells) if i not in pictures and re.search(r"[^\W\d]", c)]
        # Flickr8k's files of judgements pair a picture with another.
        if len(pictures) == 1 and words:
            # Later cells may be more captions, but after a comma they are the rest of this one.
            more = [i for i in words if delimiter in "\t|" and columns.is_prose([cells[i]])]
            names = {i: f"caption {i}" for i in more or words[:1]} | {pictures[0]: "image"}
            width = len(cells) if delimiter in "\t|" else max(names) + 1
            return index, [names.get(i, f"column {i}") for i in range(width)]
    return None


def _delimited_rows(
    text: str, delimiter: str, skip: int, header: list[str], place: str
) -> Iterator[Row]:
    while not header[-1]:
        header = header[:-1]
    names = [f"{c} {i}" if not c or c in header[:i] else c for i, c in enumerate(header)]
    ends_in_caption = names[-1] in columns.caption_columns(names)
    # The reader drops the space after a delimiter, which people do type inside a sentence.
    joint = " " if delimiter == "\t" else f"{delimiter} "
    for number, cells in islice(cell_rows(text, delimiter), skip, None):
        while not cells[-1].strip() and len(cells) > 1:
            cells.pop()
        if [cell.strip() for cell in cells] == header:  # Two tables were joined.
            continue
        if len(cells) > len(names):
            if not ends_in_caption:
                raise GanstackError(
                    f"{place}, line {number}: it has {len(cells)} cells, but the header has "
                    f'{len(names)}. Put "quotes" round a cell that contains {delimiter!r}.'
                )
            cells[len(names) - 1 :] = [joint.join(cells[len(names) - 1 :])]
        elif delimiter == "|" and len(cells) == len(names) - 1:
            # One row of Flickr30k's results.csv lacks the bar after its caption's number.
            cells[-1:] = re.sub(r"^([0-9]+)\s+", r"\1|", cells[-1]).split("|")
        yield f"line {number}", dict(zip(names, cells, strict=False))
