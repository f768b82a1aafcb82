"""One self-contained page about one run or several: samples, scores, curves and settings."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
from PIL import Image

from ganstack.config import read_entries
from ganstack.files import atomic
from ganstack.metrics.catalogue import LOWER, better
from ganstack.monitor.curves import Curves, thinned
from ganstack.monitor.events import Preview, Progress, Sink
from ganstack.monitor.inline import data_uri
from ganstack.monitor.records import SHOWS_REAL
from ganstack.monitor.tables import names_in
from ganstack.sharing import MACHINE_KEYS, distinct_names, without_folders

_MOST_FRAMES = 24
_PLOT_SIZE = 300, 130
_SECONDS_BETWEEN_WRITES = 10
_SHARE_OF_TIME = 0.01
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ganstack.monitor", "."), autoescape=True, trim_blocks=True
)


class Answer(NamedTuple):
    short: str
    why: str
    mood: str = ""
    """`good`, `bad` or neither."""


class _Picture(NamedTuple):
    source: str
    width: int
    height: int


@dataclass(frozen=True)
class RunFiles:
    name: str
    config: Path
    losses: Curves
    scores: Curves
    sheets: Mapping[int, Path]
    sheets_are_real: bool
    """True of a Translator's, even of those that lack the mark."""
    real: Path
    """A real picture for each row of the sheets. The file may be absent."""
    panels: Mapping[str, Path]
    """A recipe's own pictures, by title."""
    learning: Answer
    best: Answer
    best_step: int | None
    best_by: str
    """The tag of the score that picks the best snapshot."""

    @property
    def step(self) -> int:
        return max((points[-1][0] for points in self.losses.values()), default=0)


class Report(Sink):
    """Writes a run's own page again and again, from what the other sinks have put on disk."""

    def __init__(self, files: Callable[[], RunFiles], path: Path) -> None:
        self._files, self._path = files, path
        self._status, self._due = "Starting", 0.0

    def rewind(self, step: int, redone: Mapping[str, float] | None) -> None:
        self._write(self._status)

    def progress(self, progress: Progress) -> None:
        self._status = f"Training: step {progress.step}, {progress.fraction:.0%}, {progress.pace}"
        if time.monotonic() >= self._due:
            self._write(self._status)

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        self._write(self._status)

    def close(self) -> None:
        self._write("")

    def _write(self, status: str) -> None:
        started = time.monotonic()
        try:
            write_report([self._files()], self._path, status=status)
        finally:  # A long run has a large page, which is then written less often.
            pause = (time.monotonic() - started) / _SHARE_OF_TIME
            self._due = started + max(_SECONDS_BETWEEN_WRITES, pause)


def write_report(
    runs: Sequence[RunFiles], path: Path, *, with_real: bool = False, status: str | None = None
) -> None:
    """A page with a `status` is a run's own, and the status is empty once training has ended.

    That page links to real pictures, which stay behind when it is mailed. Any other page holds
    them `with_real`, or else leaves them out.
    """
    own = status is not None
    shown = partial(_picture, with_real=with_real, link_from=path.parent if own else None)

    settings = settings_of([run.config for run in runs])
    scores, deciding = [run.scores for run in runs], {run.best_by for run in runs}
    losses = _charts([run.losses for run in runs], runs)
    page = _TEMPLATES.get_template("report.html").render(
        runs=runs,
        names=distinct_names([run.name for run in runs]),
        own=own,
        status=status,
        written=round(time.time()),
        films=[
            [(s, p) for s in _steps(run) if (p := shown(run.sheets[s], run.sheets_are_real))]
            for run in runs
        ],
        reals=[shown(run.real) for run in runs],
        panels=[
            (title, number, picture)
            for number, run in enumerate(runs)
            for title, file in run.panels.items()
            if (picture := shown(file))
        ],
        latest={tag: [each.get(tag, [None])[-1] for each in scores] for tag in names_in(scores)},
        score_charts=sorted(_charts(scores, runs), key=lambda chart: chart["tag"] not in deciding),
        total_charts=[chart for chart in losses if chart["tag"].endswith("_loss")],
        term_charts=[chart for chart in losses if not chart["tag"].endswith("_loss")],
        settings={
            key: [text and without_folders(text) for text in texts]
            for key, texts in settings.items()
        },
        differing=[key for key, texts in settings.items() if len(set(texts)) > 1],
    )
    with atomic(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")


def summary(run: RunFiles) -> str:
    """The answers and one sheet, as a piece of a page. Notebooks get shared too."""
    step = run.best_step if run.best_step in run.sheets else max(run.sheets, default=None)
    picture = None if step is None else _picture(run.sheets[step], run.sheets_are_real)
    return _TEMPLATES.get_template("summary.html").render(run=run, step=step, picture=picture)


def settings_of(configs: Sequence[Path]) -> dict[str, list[str | None]]:
    """By key, the value in each run."""
    entries = [read_entries(config) for config in configs]
    keys = sorted(key for key in names_in(entries) if key not in MACHINE_KEYS)
    return {key: [own[key].text if key in own else None for own in entries] for key in keys}


def _charts(curves: Sequence[Curves], runs: Sequence[RunFiles]) -> list[dict[str, Any]]:
    charts = []
    for tag in names_in(curves):
        lines = {n: np.array(thinned(own[tag])) for n, own in enumerate(curves) if tag in own}
        every = np.concatenate(list(lines.values()))
        low, high, rings = every.min(0), every.max(0), {}
        for number, points in lines.items():
            unit = np.where(high > low, (points - low) / np.maximum(high - low, 1e-30), 0.5)
            lines[number] = (np.abs(unit - (0, 1)) * _PLOT_SIZE).round(1)
            if tag == runs[number].best_by:
                rings[number] = lines[number][points[:, 0] == runs[number].best_step]
        way = LOWER if rings else better(tag)
        charts.append(
            {"tag": tag, "better": way, "low": low, "high": high, "lines": lines, "rings": rings}
        )
    return charts


def _steps(run: RunFiles) -> list[int]:
    """An even choice of the sheets that includes the first, the last and the best."""
    steps = sorted(run.sheets)
    places = np.linspace(0, len(steps) - 1, min(len(steps), _MOST_FRAMES)).round().astype(int)
    return [step for place, step in enumerate(steps) if place in places or step == run.best_step]


def _picture(
    file: Path, real: bool = False, *, with_real: bool = False, link_from: Path | None = None
) -> _Picture | None:
    """None if it cannot be read, or may not be shown."""
    try:
        changed = file.stat().st_mtime_ns
        picture, marked = _inline(file, changed)
    except OSError:
        return None
    if with_real or not (real or marked):
        return picture
    if link_from is None:
        return None
    return picture._replace(source=f"{quote(file.relative_to(link_from).as_posix())}?{changed}")


@lru_cache(maxsize=4 * _MOST_FRAMES)
def _inline(path: Path, changed: int) -> tuple[_Picture, bool]:
    with Image.open(path) as picture:
        return _Picture(data_uri(picture), *picture.size), SHOWS_REAL in picture.info
