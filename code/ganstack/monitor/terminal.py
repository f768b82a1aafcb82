"""A progress bar on a terminal, plain lines in a pipe."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from rich import progress as rich_progress

from ganstack.monitor.events import Progress, Sink


def terminal() -> Sink:
    return _Bar() if sys.stdout.isatty() else _Lines()


class _Lines(Sink):
    def __init__(self) -> None:
        self._pace = ""

    def progress(self, progress: Progress) -> None:
        self._pace = _pace(progress)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        # Ctrl-C also ends a `| tee`, and the run has yet to save.
        with suppress(OSError):
            print(f"step {step}  {_headline(values)}  {self._pace}".rstrip(), flush=True)


class _Bar(Sink):
    def __init__(self) -> None:
        self._bar = rich_progress.Progress(
            rich_progress.TextColumn("{task.description}"),
            rich_progress.BarColumn(bar_width=16),
            rich_progress.TaskProgressColumn(),
            rich_progress.TextColumn("{task.fields[pace]}"),
            rich_progress.TextColumn("{task.fields[losses]}", markup=False),
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("starting", total=1, pace="", losses="")
        self._bar.start()

    def progress(self, progress: Progress) -> None:
        self._bar.update(
            self._task,
            description=f"{progress.phase} {progress.step}",
            completed=progress.fraction,
            pace=_pace(progress),
        )

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        if any(tag.endswith("_loss") for tag in values):
            self._bar.update(self._task, losses=_headline(values).replace("_loss", ""))
        else:
            self._bar.console.print(f"step {step}  {_headline(values)}", markup=False)

    def close(self) -> None:
        self._bar.stop()


def _pace(progress: Progress) -> str:
    left = timedelta(seconds=round(progress.seconds_left))
    return f"{progress.images_per_second:.1f} images/s, {left} left"


def _headline(values: Mapping[str, float]) -> str:
    """The total losses, or everything if this is a line of scores."""
    tags = [tag for tag in values if tag.endswith("_loss")] or list(values)
    return "  ".join(f"{tag} {values[tag]:.3f}" for tag in tags)
