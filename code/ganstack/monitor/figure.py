"""The figure of a comparison: how the deciding score fell, and where each score ended."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from PIL import Image

from ganstack.files import atomic
from ganstack.metrics.catalogue import LOWER, better
from ganstack.monitor.curves import Curves
from ganstack.monitor.tables import names_in
from ganstack.sheets import save_png

_COLUMNS = 3
_STYLE = {
    "text.parse_math": False,  # Labels hold users' text.
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
}


@dataclass(frozen=True)
class Series:
    """Runs that differ only in their seeds."""

    label: str
    curves: Sequence[Curves]
    scores: Mapping[str, Sequence[float]]


def draw_figure(series: Sequence[Series], stem: Path) -> None:
    """As `stem`.png and `stem`.svg."""
    from matplotlib import rc_context  # It is slow to import, and only this needs it.
    from matplotlib.figure import Figure

    traced = names_in([run for each in series for run in each.curves])
    scored = names_in([each.scores for each in series])
    count = len(traced) + len(scored)
    columns, rows = min(count, _COLUMNS), -(-count // _COLUMNS)
    with rc_context(_STYLE):
        size = max(6, 3.6 * columns), 2.6 * rows + 0.25 * len(series)
        page = Figure(size, layout="constrained")
        panels = [page.add_subplot(rows, columns, number + 1) for number in range(count)]
        for panel, tag in zip(panels, traced, strict=False):
            panel.set(title=f"{tag}\n{LOWER}", xlabel="step")
            for number, each in enumerate(series):
                for points in (run[tag] for run in each.curves if tag in run):
                    panel.plot(*zip(*points, strict=True), ".-", c=f"C{number}")
        for panel, tag in zip(panels[len(traced) :], scored, strict=True):
            panel.set(title=f"{tag}\n{better(tag)}", xlim=(0.4, len(series) + 0.6))
            panel.set_xticks(range(1, len(series) + 1))
            for number, each in enumerate(series):
                if values := each.scores.get(tag):
                    panel.plot([number + 1] * len(values), values, "o", c=f"C{number}", alpha=0.6)
                    panel.plot(number + 1, fmean(values), "_", c=f"C{number}", markersize=22)
        for number, each in enumerate(series):
            panels[0].plot([], [], "o-", c=f"C{number}", label=f"{number + 1}: {each.label}")
        page.legend(loc="outside lower center", frameon=False)
        with atomic(stem.with_suffix(".svg")) as partial:
            page.savefig(partial, format="svg", bbox_inches="tight", metadata={"Date": None})
        page.savefig(png := io.BytesIO(), format="png", bbox_inches="tight", dpi=150)
    save_png(Image.open(png), stem.with_suffix(".png"))
