"""Progress through a long job that is not training: a bar on a terminal, and lines elsewhere."""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta
from importlib import import_module
from time import monotonic
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 10
_SECONDS_IN_A_NOTEBOOK = 1


def progress(*columns: ProgressColumn) -> Progress:
    """A bar on stderr with these columns, which leaves no trace. Move it with `advance`."""
    console = Console(stderr=True)
    if console.is_jupyter or not console.is_terminal:
        return _Lines(console)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
    )


def counted(items: Sequence[Item], description: str) -> Iterator[Item]:
    """`items`, with progress as they are taken."""
    with progress(TaskProgressColumn()) as bar:
        task = bar.add_task(description, total=len(items))
        for item in items:
            yield item
            bar.advance(task)


class CellLine:
    """One line of a notebook's cell, which each text replaces."""

    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, text: str) -> None:
        content = {"text/plain": text}
        if self._handle:
            self._handle.update(content, raw=True)
        else:  # Every notebook has IPython, so ganstack need not depend on it.
            display = import_module("IPython.display").display
            self._handle = display(content, raw=True, display_id=True)

    def clear(self) -> None:
        if self._handle:
            self.show("")


class _Lines(Progress):
    """A line now and then, so a short job says nothing. In a notebook, each replaces the last."""

    def __init__(self, console: Console) -> None:
        super().__init__(console=console, disable=True)
        self._spoke = monotonic()
        self._line = CellLine() if console.is_jupyter else None

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        pause = _SECONDS_IN_A_NOTEBOOK if self._line else _SECONDS_BETWEEN_LINES
        if (now := monotonic()) - self._spoke < pause:
            return
        self._spoke, task = now, self.tasks[task_id]
        done = f"{task.percentage:.0f}%" if task.total else f"{task.completed:,.0f} so far"
        left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
        (self._line.show if self._line else log.info)(f"{task.description}: {done}{left}.")

    def stop(self) -> None:
        if self._line:
            self._line.clear()
