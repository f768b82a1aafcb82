"""The rows of a file that pairs picture names with captions: CSV, JSON or JSON lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ganstack.data.reading.tables import DELIMITERS, cell_rows, numbered_lines
from ganstack.data.reading.tree import base, is_picture
from ganstack.data.sources import columns
from ganstack.data.sources.collect import split_called, split_mentioned
from ganstack.errors import GanstackError

Row = tuple[str, dict[str, Any]]
"""Where it is in its file, such as `line 3`, and its cells by column."""

_HEAD_CHARACTERS = 2**16
_MAX_TITLE_ROWS = 20
_LONGEST_NAME = 1000
_NUMBERED = re.compile(r"(\S+)\s+(-?[0-9]+)(?:\s+-?[0-9]+)*")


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
        return _json_rows(text, name, place)
    return delimited_table(text, "".join(DELIMITERS), name, place)


def delimited_table(text: str, delimiters: str, name: str, place: str) -> list[Row]:
    heads = {}
    for delimiter in delimiters:
        rows = islice(cell_rows(text[:_HEAD_CHARACTERS], delimiter), _MAX_TITLE_ROWS)
        heads[delimiter] = [cells for _, cells in rows]
    starts = [(delimiter, _with_header(head)) for delimiter, head in heads.items()]
    starts += [(d, _without_header(head, d, _role(name))) for d, head in heads.items()]
    for delimiter, start in starts:
        if start:
            return list(_delimited_rows(text, delimiter, *start, place))
    return _list_rows(text, name)


def _role(name: str) -> str | None:
    """What a value without a header is, going by the name of its file or its list."""
    name = base(name).lower()
    if "partition" in name:
        return "partition"
    if re.search("caption|token", name):
        return "caption"
    return "label" if re.search("label|class", name) or split_mentioned(name) else None


def _column_for(value: object, role: str | None) -> str | None:
    """None for a number of unknown meaning."""
    if isinstance(value, str) and split_called(value) and role != "caption":
        return "split"
    if re.fullmatch(r"[-+.\d\s]*", str(value)):
        return role if role in ("label", "partition") else None
    return "label" if role == "label" and not columns.is_prose([value]) else "caption"


def _list_rows(text: str, name: str) -> list[Row]:
    """A picture on each line, and perhaps after a space its class or its caption."""
    lines = {f"line {n}": line.strip('",;\t') for n, line in numbered_lines(text)}
    lines = {where: line for where, line in lines.items() if line and not line.startswith("#")}
    lines = {w: line for w, line in lines.items() if not columns.matching([line], columns.PICTURE)}
    pairs = list(map(_cut_after_picture, lines.values()))
    numbered = [_NUMBERED.fullmatch(line) for line in lines.values()]
    # If the names repeat, the numbers are part of them: `photo 1`, `photo 2`.
    if all(numbered) and len({match[1] for match in numbered if match}) == len(lines) > 1:
        pairs = [(match[1], match[2]) for match in numbered if match]
    if not any(value for _, value in pairs):
        # Bare names could be anything, unless the file is named after a split.
        named = split_mentioned(base(name))
        return [(where, {"image": line}) for where, line in lines.items()] if named else []
    column = _column_for(pairs[0][1], _role(name))
    if not column or (column == "caption" and not columns.is_prose(value for _, value in pairs)):
        return []
    rows = ({"image": picture, column: value} for picture, value in pairs)
    return list(zip(lines, rows, strict=True))


def _cut_after_picture(line: str) -> tuple[str, str]:
    for gap in re.finditer(r"[,;]?\s+|[,;]", line[:_LONGEST_NAME]):
        if _names_picture(line[: gap.start()]):
            return line[: gap.start()], line[gap.end() :]
    return line, ""


def _records(content: Any, name: str) -> list[Any]:
    """A JSON document as a list of rows, from each of the shapes that tools give a table."""
    if isinstance(content, list):
        return [_record(item, name) for item in content]
    if not isinstance(content, dict):
        return []
    grouped = all(isinstance(value, list) for value in content.values())
    if (
        grouped
        and _role(name) == "label"
        and _of_one_type(content)
        and not any(map(is_picture, content))
    ):
        return [{"image": item, "label": label} for label in content for item in content[label]]
    if all(map(is_picture, content)) or (_role(name) and _of_one_type(content)):
        return [
            {"image": key, **value} if isinstance(value, dict) else _record([key, value], name)
            for key, value in content.items()
        ]
    lists = {key: value for key, value in content.items() if isinstance(value, list | dict)}
    if lists and all(map(split_called, lists)):
        return [
            row | {"split": split}
            for split, items in lists.items()
            for row in _records(items, split)
            if isinstance(row, dict)
        ]
    nested = [k for k, v in lists.items() if any(isinstance(i, list | dict) for i in islice(v, 1))]
    is_row = columns.matching(content.keys() - lists.keys(), columns.PICTURE)
    if len(nested) == 1 and not is_row and (len(lists) == 1 or not columns.caption_columns(nested)):
        return _records(content[nested[0]], nested[0])
    if len(lists) == len(content) and len(set(map(len, lists.values()))) == 1:  # By column.
        cells = (v.values() if isinstance(v, dict) else v for v in lists.values())
        return [dict(zip(lists, row, strict=True)) for row in zip(*cells, strict=True)]
    return [content]


def _of_one_type(content: dict[str, Any]) -> bool:
    """True of a mapping from names without an extension, whose keys are no columns or splits."""
    named = columns.matching(content, (*columns.PICTURE, "labels")) or any(
        map(split_called, content)
    )
    return not named and len(set(map(type, content.values()))) == 1


def _record(item: Any, name: str) -> Any:
    match item:
        case str() if split_mentioned(base(name)):
            return {"image": item}
        case [str(picture), value]:
            return {"image": picture, _column_for(value, _role(name)) or "number": value}
    return item


def _json_rows(text: str, name: str, place: str) -> list[Row]:
    lines = list(numbered_lines(text))
    if len(lines) != 1 and all(line[0] == "{" and line[-1] == "}" for _, line in lines[:1]):
        values = [(f"line {number}", parse_json(line, place, number)) for number, line in lines]
    else:
        items = _records(parse_json(text, place), name)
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
        others = columns.matching(above, (*columns.LABEL, *columns.SPLIT))
        if columns.matching(above, columns.PICTURE) and (others or columns.caption_columns(above)):
            return index + 1, above
    return None


def _without_header(
    head: list[list[str]], delimiter: str, role: str | None
) -> tuple[int, list[str]] | None:
    for index, cells in enumerate(head):
        pictures = [i for i, cell in enumerate(cells) if _names_picture(cell)]
        words = [i for i, c in enumerate(cells) if i not in pictures and re.search(r"[^\W\d]", c)]
        filled = [i for i, cell in enumerate(cells) if cell.strip() and i not in pictures]
        column = _column_for(cells[filled[0]], role) if len(pictures) == len(filled) == 1 else None
        if column and column != "caption":
            names = {pictures[0]: "image", filled[0]: column}
            return index, [names.get(i, f"column {i}") for i in range(max(names) + 1)]
        # Flickr8k's files of judgements pair a picture with another.
        if len(pictures) == 1 and words:
            # Later cells may be more captions, but after a comma they are the rest of this one.
            more = [i for i in words if delimiter in "\t|" and columns.is_prose([cells[i]])]
            names = {i: f"caption {i}" for i in more or words[:1]} | {pictures[0]: "image"}
            if not more and _column_for(cells[words[0]], role) == "label":
                names[words[0]] = "label"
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
