"""Keys, and turning what a user wrote into checked values."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from ganstack.errors import GanstackError

Value = bool | int | float | str | tuple[int, ...]
Form = Literal["", "path", "name or path", "host", "devices"]

_NEAR_SPELLING = 0.8
_MOST_LISTED = 20
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Entry:
    """One value as the user wrote it, and where. Empty text stands for the default."""

    text: str
    place: str


@dataclass(frozen=True)
class Key:
    """A setting under its dotted name. It has the type of its default."""

    name: str
    default: Value
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[Value, ...] = ()
    """For a switch, the words that it takes beside true and false; else all that it takes."""
    form: Form = ""
    switch: bool = False
    """Takes true and false, though its default is a word."""

    def parse(self, text: str) -> Value:
        """Raises ValueError if `text` is not among the `accepted` values."""
        if not text:
            return self.default
        for choice in self.choices or ((self.default,) if self.switch else ()):
            if str(choice).lower() == text.lower():
                return choice
        is_switch = self.switch or isinstance(self.default, bool)
        if is_switch and text.lower() in _TRUTH:
            return _TRUTH[text.lower()]
        if is_switch or self.choices:
            raise ValueError(text)
        if isinstance(self.default, str):
            return self._parse_text(text)
        if isinstance(self.default, tuple):
            items = re.split(r"\s*[,;]\s*|\s+", text.strip("[]() ,"))
            return tuple(int(self._parse_number(item)) for item in items)
        return self._parse_number(text)

    @property
    def accepted(self) -> str:
        if isinstance(self.default, bool):
            return _either(["true", "false", *self.choices])
        if self.switch:
            return _either(["true", "false", self.default])
        if self.choices:
            return _either(self.choices)
        if isinstance(self.default, str):
            return {
                "": "text",
                "host": "text",
                "devices": "GPU ids such as 0 or 0,1, mps, or -1",
            }.get(self.form, f"a {self.form}")
        kinds = {int: "a whole number", float: "a number", tuple: "a list of whole numbers"}
        kind = kinds[type(self.default)]
        if self.low is not None and self.high is not None:
            return f"{kind} from {self.low} to {self.high}"
        return kind if self.low is None else f"{kind}, {self.low} or more"

    def _parse_text(self, text: str) -> str:
        if re.search(r"[\x00-\x1f]", text):
            raise ValueError(text)
        if self.form == "devices":
            if text.lower() == "mps":
                return "mps"
            if not re.fullmatch(r"(-1([\s,;]+-1)*|[0-9]+([\s,;]+[0-9]+)*),?", text):
                raise ValueError(text)
            return ",".join(str(int(number)) for number in re.findall(r"-?[0-9]+", text))
        return str(Path(text).expanduser()) if self.form == "path" and text[:2] == "~/" else text

    def _parse_number(self, text: str) -> int | float:
        number = float(text)
        too_low = self.low is not None and number < self.low
        if too_low or not math.isfinite(number) or (self.high is not None and number > self.high):
            raise ValueError(text)
        if isinstance(self.default, float):
            return number
        # Much of the world writes a thousand as 1.000, so that is not taken for 1.
        if not number.is_integer() or re.fullmatch(r"[1-9][0-9]{0,2}\.000", text):
            raise ValueError(text)
        return int(text) if text.isdecimal() else int(number)


def parse_entries(keys: Iterable[Key], entries: Mapping[str, Entry]) -> dict[str, Value]:
    declared = {key.name.upper(): key for key in keys}
    values, unknown = {}, []
    for name, entry in entries.items():
        if name in declared:
            values[declared[name].name] = _parse(declared[name], entry)
        # A section with nothing under it is harmless. FineGAN's defaults have an empty TEST.
        elif entry.text or not (name == "TEST" or _members(name, declared)):
            unknown.append(f"{entry.place}: {_unknown(name, entry, declared)}")
    if unknown:  # A fork's config has several.
        raise GanstackError("\n".join(unknown[:_MOST_LISTED]))
    return values


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def storable(keys: Iterable[Key], given: Mapping[str, Any], keep_paths: bool) -> dict[str, Any]:
    values = dict(given)
    for key in keys:
        name, form = key.name, key.form
        if form == "host" and not keep_paths:
            del values[name]
        if form != "path" and not (form == "name or path" and os.access(values[name], os.F_OK)):
            continue
        if not keep_paths:
            del values[name]
        elif values[name] and not values[name].startswith("builtin:"):
            ending = "/" if values[name].endswith("/") else ""  # It matters in a prefix.
            values[name] = f"{Path(values[name]).absolute()}{ending}"
    return values


def _parse(key: Key, entry: Entry) -> Value:
    try:
        return key.parse(entry.text)
    except ValueError:
        hint = ""
        if isinstance(key.default, int | float) and re.fullmatch(
            r"\d+([,. ']\d{3})+|\d+,\d+", entry.text
        ):
            hint = " Write numbers with a decimal point and no thousands separator."
        elif key.form == "path":
            hint = " Put a path with backslashes in single quotes."
        raise GanstackError(
            f"{entry.place}: {key.name} is {entry.text[:80]!r}, but takes {key.accepted}.{hint}"
        ) from None


def _members(section: str, declared: Iterable[str]) -> list[str]:
    return [name for name in declared if name.startswith(f"{section}.")]


def _unknown(name: str, entry: Entry, declared: Mapping[str, Key]) -> str:
    if members := _members(name, declared):
        return f"{name} is a section and takes no value. Set one of its keys, such as {members[0]}."
    nearest = _nearest(name, declared)
    hint = f"Did you mean {nearest}? If not" if nearest else "If it is a fork's own"
    remedy = "delete that line" if ", line " in entry.place else "leave it out"
    return (
        f"there is no key {name}. {hint}, {remedy} to go on without it. "
        "docs/config.md lists the keys."
    )


def _nearest(name: str, declared: Iterable[str]) -> str | None:
    """By the last part alone, since a shared section makes any two keys look alike."""
    leaf = name.rpartition(".")[2]
    leaves = {known: known.rpartition(".")[2] for known in declared}
    close = difflib.get_close_matches(leaf, set(leaves.values()), 1, _NEAR_SPELLING)
    fitting = [known for known in leaves if leaves[known] in close]
    fitting = fitting or [known for known in leaves if known.replace(".", "_") == name]
    return next(iter(difflib.get_close_matches(name, fitting, 1, 0)), None)


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *sections, leaf = name.split(".")
        reduce(lambda section, part: section.setdefault(part, {}), sections, nested)[leaf] = value
    return nested


def _either(values: Iterable[Value]) -> str:
    *others, last = map(str, values)
    return f"{', '.join(others)} or {last}" if others else last
