"""The lines of a scores.jsonl, and which snapshot they speak for."""

from collections.abc import Sequence
from typing import Any

from ganstack.metrics.catalogue import tag_of

Row = dict[str, Any]
"""One scoring: its figures and `protocol`, with `step`, `best`, `collapsed` and `yardstick`."""


def comparable(rows: Sequence[Row], yardstick: str | None) -> list[Row]:
    """Those from one network and one set of pictures. A line without a yardstick has no peer."""
    return [row for row in rows if yardstick and row.get("yardstick") == yardstick]


def rank(row: Row) -> tuple[bool, float]:
    """Lower is better. KID decides, since few samples do not bias it."""
    return row["collapsed"], row["kid"]


def best_of(rows: Sequence[Row]) -> Row | None:
    """By the yardstick of the newest line: one that the run has left says nothing of its end."""
    peers = comparable(rows, rows[-1].get("yardstick")) if rows else []
    return next((row for row in reversed(peers) if row["best"]), None)


def deciding_curve(rows: Sequence[Row]) -> tuple[str, list[tuple[int, float]]]:
    """The tag of the figure whose lowest value is best, and its values by step."""
    last = rows[-1]
    if own := last["protocol"].get("figures"):
        name = tag = last.get("best_by", own[0])
    else:
        name, tag = "kid", tag_of("kid", last["protocol"])
    peers = comparable(rows, last.get("yardstick")) or [last]
    return tag, [(row["step"], row[name]) for row in peers]


def before_collapse(rows: Sequence[Row]) -> Row | None:
    """The last sound line of a run that has collapsed since."""
    if not rows or not rows[-1]["collapsed"]:
        return None
    return next((row for row in reversed(rows) if not row["collapsed"]), None)
