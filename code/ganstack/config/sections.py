"""Settings as classes: a nested class is a section, and `key` declares a value in it.

mypy sees plain typed attributes, so it rejects a misspelt one. An instance is frozen.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import filter as matching
from functools import cache
from typing import Any, ClassVar, Never, Self, TypeVar, cast

from ganstack.config.keys import Entry, Form, Key, Value, nest, parse_entries, storable

V = TypeVar("V", bound=Value)


def key(
    default: V,
    help: str,
    low: float | None = None,
    high: float | None = None,
    *,
    choices: tuple[Value, ...] = (),
    form: Form = "",
    switch: bool = False,
) -> V:
    """Declares a setting, which has the type of its default. `Key` explains the options."""
    return cast(V, Key("", default, help, low, high, choices, form, switch))


class Frozen:
    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update({k: Frozen(v) if isinstance(v, dict) else v for k, v in values.items()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return repr({name: value for name, value in vars(self).items() if name[0].isupper()})

    def __setattr__(self, name: str, value: Never) -> None:
        raise AttributeError(f"Settings are frozen, so {name} stays. `replace` makes a new set.")


class Declared(Frozen, Mapping[str, Any]):
    """Read a value as `cfg.TRAIN.BATCH_SIZE`, or by its name as `cfg["TRAIN.BATCH_SIZE"]`.

    A subclass may declare a key again, or give it another default with a plain `NAME = value`.
    The three lists below hold dotted names, with spaces between.
    """

    own_keys: ClassVar[str] = ""
    """Those by which an original's config, which has no RECIPE, is known. `*` and `?` are wild."""
    ignored: ClassVar[str] = ""
    """Keys of its parent that a variant accepts, but has no use for."""
    dropped: ClassVar[str] = ""
    """Keys of its parent that a variant refuses."""

    _values: dict[str, Any]

    def __init__(self, values: Mapping[str, Any]) -> None:
        """Takes, unchecked, those of `values` that it has keys for."""
        own = {each.name: values.get(each.name, each.default) for each in self.declared()}
        super().__init__(nest(own))
        vars(self)["_values"] = own

    @classmethod
    def parse(cls, entries: Mapping[str, Entry]) -> Self:
        """The defaults, with what a user wrote laid over them."""
        return cls(parse_entries(cls.declared(), entries))

    @classmethod
    @cache
    def declared(cls) -> tuple[Key, ...]:
        keys: dict[str, Key] = {}
        _collect(cls, "", keys, set())
        keys |= {name: replace(keys[name], help="Has no effect.") for name in cls.ignored.split()}
        return tuple(each for each in keys.values() if each.name not in cls.dropped.split())

    @classmethod
    def has_own_key(cls, entries: Mapping[str, Entry]) -> bool:
        return any(matching(entries, pattern) for pattern in cls.own_keys.split())

    @classmethod
    def claims(cls, entries: Mapping[str, Entry]) -> bool:
        """Whether a config without RECIPE is one of this recipe's original."""
        return cls.has_own_key(entries)

    def checked(self) -> Self:
        """Raises GanstackError for keys that disagree, and fills in what other keys imply."""
        return self

    def replace(self, changes: Mapping[str, Any]) -> Self:
        if unknown := changes.keys() - self._values.keys():
            raise KeyError(f"There is no setting {', '.join(sorted(unknown))}.")
        return type(self)({**self._values, **changes})

    def stored(self, *, keep_paths: bool) -> dict[str, Any]:
        """Nested dicts. Paths become absolute; what will be shared has no path or host."""
        return nest(storable(self.declared(), self._values, keep_paths))

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _collect(section: type, prefix: str, keys: dict[str, Key], seen: set[tuple[str, type]]) -> None:
    """From the bases on, and each only once, so that a base never undoes what a subclass says."""
    for owner in reversed(section.__mro__):
        if (prefix, owner) in seen:
            continue
        seen.add((prefix, owner))
        for leaf, value in vars(owner).items():
            name = prefix + leaf
            if not leaf[0].isupper():
                continue
            if isinstance(value, type):
                _collect(value, f"{name}.", keys, seen)
            elif isinstance(value, Key):
                keys[name] = replace(value, name=name)
            elif name in keys:
                keys[name] = replace(keys[name], default=value)
            else:
                raise TypeError(f"{name} is new, so declare it: {leaf} = key({value!r}, HELP).")
