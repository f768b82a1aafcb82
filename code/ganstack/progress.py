"""Progress through a long job that is not training."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def counted(items: Sequence[Item], description: str) -> Iterable[Item]:
    """`items`, with a passing bar on stderr if that is a terminal."""
    if not sys.stderr.isatty():
        return items
    return track(items, description, console=Console(stderr=True), transient=True)
