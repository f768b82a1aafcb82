"""Logged scalars as curves, small enough to draw."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Point = tuple[int, float]
Curves = dict[str, list[Point]]

_MOST_POINTS = 400


def curves_of(rows: Iterable[Mapping[str, Any]]) -> Curves:
    """From the rows of a metrics.jsonl, in which a value that was not finite is null."""
    curves: Curves = {}
    for row in rows:
        for tag, value in row.items():
            if tag != "step" and isinstance(value, int | float):
                curves.setdefault(tag, []).append((row["step"], value))
    return curves


def thinned(points: Sequence[Point]) -> list[Point]:
    """Means over runs of neighbours, each at its last step."""
    span = -(-len(points) // _MOST_POINTS)
    runs = (points[start : start + span] for start in range(0, len(points), span))
    return [(run[-1][0], sum(value for _, value in run) / len(run)) for run in runs]
