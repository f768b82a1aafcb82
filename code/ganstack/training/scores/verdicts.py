"""What a run's scores say of it: whether it is learning, and which snapshot is best."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from ganstack.metrics.catalogue import HIGHER, LOWER, better
from ganstack.metrics.networks.network import PIXELS
from ganstack.monitor.curves import Curves, Point
from ganstack.monitor.report import Answer
from ganstack.storage.score_history import Row, best_of, deciding_curve

_SETBACK = 0.1
"""A score that gives back less than this share of its gain is only wavering."""


def is_learning(rows: Sequence[Row], scores: Curves) -> Answer:
    """By the figure that picks the best snapshot or, without `rows`, by one of the recipe's own."""
    if not rows:
        for tag, points in scores.items():
            if better(tag) in (LOWER, HIGHER):
                return _trend(tag, points, -1 if better(tag) == HIGHER else 1, 0)
        return Answer("Too early to say", "No snapshot has been scored.")
    last = rows[-1]
    if last["collapsed"]:
        return Answer("No", f"At step {last['step']} its samples are nearly one picture.", "bad")
    answer = _trend(*deciding_curve(rows), 1, last.get("kid_std", 0))
    why = [answer.why]
    if last.get("lost_modes"):
        why.append("Some kinds of real picture have no samples.")
    if last["protocol"].get("features", {}).get("network") == PIXELS:
        why.append("Scores on pixels are blind to detail, so look at the samples too.")
    return answer._replace(why=" ".join(why))


def best_snapshot(rows: Sequence[Row]) -> Answer:
    if not rows:
        return Answer("None yet", "Until one is scored best, commands use the newest.")
    if not (best := best_of(rows)):
        return Answer(
            "None is called best",
            "That takes validation pictures, and a scoring network that has no part in training. "
            "Commands use the newest that has not collapsed.",
        )
    tag, points = deciding_curve(rows)
    figure = f"Its {tag} on the validation pictures is {dict(points)[best['step']]:.4g}."
    return Answer(f"Step {best['step']}", f"{figure} It is kept as Model/best.safetensors.")


def _trend(tag: str, points: Sequence[Point], sign: int, noise: float) -> Answer:
    """`sign` times a value is lower when it is better."""
    first, last = points[0], points[-1]
    best = min(reversed(points), key=lambda point: sign * point[1])
    shown = [f"{value:.4g} at step {step}" for step, value in dict([first, best, last]).items()]
    why = f"{tag} was {', then '.join(shown)}. {'Lower' if sign > 0 else 'Higher'} is better."
    gain, setback = sign * (first[1] - best[1]), sign * (last[1] - best[1])
    # Whatever it lost on the way to its best was only wavering.
    moves = (sign * (b[1] - a[1]) for a, b in pairwise(points) if b[0] <= best[0])
    noise = max(noise, median([move for move in moves if move > 0] or [0]))
    if len(points) == 1:
        return Answer("Too early to say", f"{why} A trend takes two snapshots.")
    if gain <= noise:
        return Answer("Not clearly", why)
    if setback > max(noise, _SETBACK * gain):
        return Answer("It was, but has fallen back", why, "bad")
    if best[0] < (first[0] + last[0]) / 2:
        return Answer("It was, and has levelled off", why)
    return Answer("Yes", why, "good")
