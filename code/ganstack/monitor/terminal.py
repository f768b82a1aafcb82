"""A progress bar on a terminal, plain lines in a pipe, and one changing output in a notebook."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic

from rich import progress as rich_progress
from rich.console import Console

from ganstack.monitor.events import Progress, Sink


def terminal(report: Path) -> Sink:
    with suppress(OSError):
        print(f"Report: {report}", flush=True)
    if Console().is_jupyter:
        return _Cell()
    return _Bar() if sys.stdout.isatty() else _Lines()


class _Lines(Sink):
    def __init__(self) -> None:
        self._pace = ""

    def progress(self, progress: Progress) -> None:
        self._pace = progress.pace

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        # Ctrl-C also ends a `| tee`, and the run has yet to save.
        with suppress(OSError):
            print(f"step {step}  {_headline(values)}  {self._pace}".rstrip(), flush=True)


class _Cell(Sink):
    def __init__(self) -> None:
        from IPython.display import display  # A notebook has it.

        self._output = display({"text/plain": "starting"}, raw=True, display_id=True)
        self._lines, self._shown = dict.fromkeys(("pace", "losses", "scores"), ""), 0.0

    def progress(self, progress: Progress) -> None:
        where = f"{progress.phase} {progress.step}  {progress.fraction:.0%}"
        self._lines["pace"] = f"{where}  {progress.pace}"
        if monotonic() - self._shown >= 1:
            self._show()

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        kind = "losses" if any(tag.endswith("_loss") for tag in values) else "scores"
        self._lines[kind] = f"step {step}  {_headline(values)}"

    def close(self) -> None:
        self._show()

    def _show(self) -> None:
        self._shown = monotonic()
        self._output.update({"text/plain": "\n".join(filter(None, self._lines.values()))}, raw=True)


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
            pace=progress.pace,
        )

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        if any(tag.endswith("_loss") for tag in values):
            self._bar.update(self._task, losses=_headline(values).replace("_loss", ""))
        else:
            self._bar.console.print(f"step {step}  {_headline(values)}", markup=False)

    def close(self) -> None:
        self._bar.stop()


def _headline(values: Mapping[str, float]) -> str:
    """The total losses, or everything if this is a line of scores."""
    tags = [tag for tag in values if tag.endswith("_loss")] or list(values)
    return "  ".join(f"{tag} {values[tag]:.3f}" for tag in tags)
