"""The language in a caption file or a cell, without any markup, numbers or list syntax."""

import ast
import html
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator

from ganstack.data.reading.tables import numbered_lines, one_line
from ganstack.data.reading.tree import is_picture
from ganstack.errors import GanstackError

_PLAIN = re.compile(r"[A-Za-z]+ [A-Za-z ,.'-]*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]+)?%?", re.IGNORECASE)
_ADDRESS = re.compile(r"\w+://\S+")
_NO_VALUE = re.compile(r"n/a|nan|none|null|#(?:n/a|[a-z/0]+[!?])", re.IGNORECASE)

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
# As JSON, Python, NumPy (without commas), R and PostgreSQL write a list of strings.
_LIST = re.compile(rf"(?:c\(|[\[({{])(?:{_STRING}|null|None|nan|[\s,\[\]])*[\])}}]", re.DOTALL)

_BULLET = re.compile(r"(?:(?:[-*+>\u2022\u2013]|[0-9]{1,2}[.)])\s+)+")
_HEADING = re.compile(r"#{1,6}\s+")
_TITLE = re.compile(r"(?:\*\*|__)[^*_]+(?::(?:\*\*|__)|(?:\*\*|__):)")
_LEAD = re.compile(r"(?:image )?(?:caption|description)(?: [0-9]+)?:\s*", re.IGNORECASE)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,2}|`)(?=\w)([^*`]{1,500}?)(?<=\S)\1(?![\w*])")
_LINK = re.compile(r"(!?)\[([^\[\]]*)\]\([^()\s]*\)")
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(think|script|style)>.*?(?:</\1>|\Z)", re.DOTALL)
_TAG = re.compile(r"<(/?)([|?!]?[\w:-]+\|?)(?:\s[^<>]*)?/?>")
_LONE_TAG = re.compile(r"br|hr|img|p|li|s|start|end|[bes]os|pad|unk|[|?!].*", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")


def is_language(text: str) -> bool:
    """False for a rule, a row of numbers with or without a name, an address or an empty cell."""
    if _PLAIN.fullmatch(text):
        return True
    if _NO_VALUE.fullmatch(text) or _ADDRESS.fullmatch(text):
        return False
    tokens = re.findall(r"[^\s,;|:\[\]()]+", text)
    numbers = [token for token in tokens if _NUMBER.fullmatch(token)]
    words = [t for t in tokens if not (_NUMBER.fullmatch(t) or is_picture(t)) and _is_word(t)]
    return bool(words) and len(numbers) < max(4, 2 * len(words))


def _is_word(token: str) -> bool:
    """Emoji count, but not the lines that boxes are drawn with."""
    return any(
        c.isalpha() or (unicodedata.category(c) == "So" and not "\u2500" <= c <= "\u25ff")
        for c in token
    )


def file_captions(text: str, place: str) -> tuple[str, ...]:
    """One for each line that says something."""
    if (items := _listed(text.strip())) is not None:
        return cell_captions(items, place)
    if text.lstrip().startswith(("<?xml", "<annotation")):
        return ()
    captions: list[str] = []
    titles: list[str] = []
    for number, line in numbered_lines(_without_tags(text)):
        if _PLAIN.fullmatch(line):
            captions.append(one_line(line, place, number))
        elif (items := _listed(line)) is not None:
            captions += cell_captions(items, place)
        elif is_language(plain := _without_markdown(one_line(line, place, number))):
            is_title = _HEADING.match(line) or _TITLE.fullmatch(line)
            (titles if is_title else captions).append(plain)
    return tuple(captions or titles)


def cell_captions(values: Iterable[object], place: str) -> tuple[str, ...]:
    """A cell is one caption however many lines it has, unless it is a list."""
    captions: list[str] = []
    for text in _texts(values, place):
        lines = [line for _, line in numbered_lines(_without_tags(text))]
        if len(lines) > 1 and all(map(_BULLET.match, lines)):
            captions += cell_captions(lines, place)
            continue
        parts = (_without_markdown(line) for line in lines if len(lines) == 1 or is_language(line))
        if is_language(caption := one_line(" ".join(parts), place)):
            captions.append(caption)
    return tuple(captions)


def _texts(values: Iterable[object], place: str) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict):  # As Karpathy's splits and Visual Genome give a sentence.
            named = [value[key] for key in ("raw", "caption", "text", "phrase") if key in value]
            value = named[0] if named else value
        if isinstance(value, dict | bytes):
            raise GanstackError(f"{place}: a caption must be text, or a list of texts.")
        if isinstance(value, str) and (items := _listed(value.strip())) is not None:
            value = items
        if isinstance(value, list):
            yield from _texts(value, place)
        elif isinstance(value, str):
            yield value


def _listed(text: str) -> list[str] | None:
    """The strings of a list that was written out as text."""
    if not _LIST.fullmatch(text):
        return None
    return [_unquoted(string) for string in re.findall(_STRING, text, re.DOTALL)]


def _unquoted(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # Of an escape that Python does not know.
            return json.loads(string) if string[0] == '"' else ast.literal_eval(string)
    except (ValueError, SyntaxError):
        return string[1:-1]


def _without_tags(text: str) -> str:
    """A word in angle brackets that is never closed stays: `<sks>` names a subject."""
    if "<" in text:
        text = _UNSEEN.sub("", text)
        closed = {name for slash, name in _TAG.findall(text) if slash}

        def strip(tag: re.Match[str]) -> str:
            if tag[2] not in closed and not _LONE_TAG.fullmatch(tag[2]):
                return tag[0]
            return " " if tag[2].lower() in ("br", "p", "li", "div") else ""

        text = _TAG.sub(strip, text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_markdown(line: str) -> str:
    for start in (_HEADING, _BULLET):
        line = line[mark.end() :] if (mark := start.match(line)) else line
    line = _LINK.sub(lambda link: "" if link[1] else link[2], line)
    line = _EMPHASIS.sub(r"\2", line).strip("| ")
    return line[lead.end() :] if (lead := _LEAD.match(line)) else line
