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


def losses_and_scores(rows: Sequence[Mapping[str, Any]]) -> tuple[Curves, Curves]:
    """A run's first row holds a step's losses. Rows that share no tag with it hold scores."""
    of_a_step = set(rows[0]) - {"step"} if rows else set()
    return (
        curves_of(row for row in rows if not of_a_step.isdisjoint(row)),
        curves_of(row for row in rows if of_a_step.isdisjoint(row)),
    )


def thinned(points: Sequence[Point]) -> list[Point]:
    """Means over runs of neighbours, each at its last step."""
    span = -(-len(points) // _MOST_POINTS)
    runs = (points[start : start + span] for start in range(0, len(points), span))
    return [(run[-1][0], sum(value for _, value in run) / len(run)) for run in runs]
