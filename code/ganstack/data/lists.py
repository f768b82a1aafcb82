"""Grouping the items of a list, and showing only the start of a long one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """A key without items gives an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def first_few(texts: Sequence[object], most: int = 5, joint: str = "\n  ") -> str:
    more = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return joint.join([*map(str, texts[:most]), *more])
