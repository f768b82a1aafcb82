"""One self-contained page about one run or several: samples, scores, curves and settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ganstack.config import read_entries
from ganstack.files import atomic
from ganstack.monitor.curves import Curves, curves_of, thinned
from ganstack.monitor.events import Preview, Sink
from ganstack.monitor.inline import data_uri
from ganstack.monitor.records import read_metrics
from ganstack.sharing import MACHINE_KEYS, without_folders

_MOST_FRAMES = 24
_PLOT_SIZE = 300, 130
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ganstack.monitor", "."), autoescape=True, trim_blocks=True
)


@dataclass(frozen=True)
class RunFiles:
    name: str
    config: Path
    metrics: Path
    sheets: Mapping[int, Path]
    panels: Mapping[str, Path]
    """A recipe's own pictures, by title."""


class Report(Sink):
    """Writes the page again at every snapshot, from what the other sinks have put on disk."""

    def __init__(self, files: Callable[[], RunFiles], path: Path) -> None:
        self._files, self._path = files, path

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        write_report([self._files()], self._path)


def write_report(runs: Sequence[RunFiles], path: Path) -> None:
    losses, scores = zip(*(_losses_and_scores(run.metrics) for run in runs), strict=True)
    settings = _settings(runs)
    loss_charts = _charts(losses)
    page = _TEMPLATES.get_template("report.html").render(
        names=_names(runs),
        frames=[_frames(run.sheets) for run in runs],
        panels=[
            (title, number, _inline(file, file.stat().st_mtime_ns))
            for number, run in enumerate(runs)
            for title, file in run.panels.items()
        ],
        latest={
            tag: [own[tag][-1] if tag in own else None for own in scores] for tag in _tags(scores)
        },
        score_charts=_charts(scores),
        total_charts=[chart for chart in loss_charts if chart["tag"].endswith("_loss")],
        term_charts=[chart for chart in loss_charts if not chart["tag"].endswith("_loss")],
        settings={
            key: [text and without_folders(text) for text in texts]
            for key, texts in settings.items()
        },
        differing=[key for key, texts in settings.items() if len(set(texts)) > 1],
    )
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8")


def _names(runs: Sequence[RunFiles]) -> list[str]:
    """Equal names are told apart by their order, since their folders are private."""
    names = [without_folders(run.name) for run in runs]
    return [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def _settings(runs: Sequence[RunFiles]) -> dict[str, list[str | None]]:
    """By key, the value in each run."""
    configs = [read_entries(run.config) for run in runs]
    keys = sorted(key for key in _tags(configs) if key not in MACHINE_KEYS)
    return {key: [own[key].text if key in own else None for own in configs] for key in keys}


def _losses_and_scores(metrics: Path) -> tuple[Curves, Curves]:
    """A run's first row holds a step's losses. Rows that share no tag with it hold scores."""
    rows = list(read_metrics(metrics))
    of_a_step = set(rows[0]) - {"step"} if rows else set()
    return (
        curves_of(row for row in rows if not of_a_step.isdisjoint(row)),
        curves_of(row for row in rows if of_a_step.isdisjoint(row)),
    )


def _tags(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(tag for run in runs for tag in run))


def _charts(runs: Sequence[Curves]) -> list[dict[str, Any]]:
    charts = []
    for tag in _tags(runs):
        lines = {n: np.array(thinned(run[tag])) for n, run in enumerate(runs) if tag in run}
        every = np.concatenate(list(lines.values()))
        low, high = every.min(0), every.max(0)
        for number, points in lines.items():
            unit = np.where(high > low, (points - low) / np.maximum(high - low, 1e-30), 0.5)
            lines[number] = (np.abs(unit - (0, 1)) * _PLOT_SIZE).round(1)
        charts.append({"tag": tag, "low": low, "high": high, "lines": lines})
    return charts


def _frames(sheets: Mapping[int, Path]) -> list[tuple[int, str]]:
    """An even choice of the sheets that includes the first and the last."""
    steps = sorted(sheets)
    places = np.linspace(0, len(steps) - 1, min(len(steps), _MOST_FRAMES)).round().astype(int)
    chosen = [steps[place] for place in places]
    return [(step, _inline(sheets[step], sheets[step].stat().st_mtime_ns)) for step in chosen]


@lru_cache(maxsize=4 * _MOST_FRAMES)
def _inline(path: Path, modified: int) -> str:
    with Image.open(path) as picture:
        return data_uri(picture)
