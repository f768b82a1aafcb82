"""Progress through a long job that is not training: a bar on a terminal, and lines in a file."""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta
from time import monotonic
from typing import TypeVar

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


def progress(*columns: ProgressColumn) -> Progress:
    """A bar on stderr with these columns, which leaves no trace. Move it with `advance`."""
    console = Console(stderr=True)
    if not console.is_terminal:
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


class _Lines(Progress):
    """A line now and then, so a short job says nothing."""

    def __init__(self, console: Console) -> None:
        super().__init__(console=console, disable=True)
        self._spoke = monotonic()

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        if (now := monotonic()) - self._spoke < _SECONDS_BETWEEN_LINES:
            return
        self._spoke, task = now, self.tasks[task_id]
        done = f"{task.percentage:.0f}%" if task.total else f"{task.completed:,.0f} so far"
        left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
        log.info("%s: %s%s.", task.description, done, left)
