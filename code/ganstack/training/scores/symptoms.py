"""What a run's scores show to be wrong with its generator, as sentences for the user."""

from collections.abc import Sequence

from ganstack.metrics.precision_recall import expected_coverage
from ganstack.storage.score_history import Row, rank

COLLAPSED_BELOW = 0.1
"""Of the real pictures' diversity."""
COLLAPSED_SHARE = 1 / 3
"""Of the diversity that the best snapshot had."""

_REALISTIC = 0.5
"""Below this precision, samples cover little because they are poor, whatever modes they have."""


def collapse(now: Row, earlier: Sequence[Row]) -> str:
    """Empty unless the samples are nearly one picture. `earlier` are lines that compare."""
    best = min(earlier, key=rank, default=None)
    before = best["diversity"] if best else 0.0
    if now["diversity"] >= max(COLLAPSED_BELOW, COLLAPSED_SHARE * min(before, 1.0)):
        return ""
    was = f" It was {before:.2f} at step {best['step']}." if best and not best["collapsed"] else ""
    return (
        f"The generator may have collapsed: at step {now['step']} its samples are nearly one "
        f"picture, with a diversity of {now['diversity']:.2f} where real pictures have 1.{was}"
    )


def lost_modes(now: Row, earlier: Sequence[Row]) -> str:
    """Empty unless some kinds of real picture have no samples like them."""
    samples, real = (now["protocol"][side]["count"] for side in ("samples", "real"))
    least_gap = 0.15 + 0.5 / min(samples, real) ** 0.5  # Few pictures make coverage noisy.
    widest = max(earlier, key=lambda row: row["coverage"], default=now)
    expected = expected_coverage(samples, real)

    signs = []
    if colours := now["lost_colours"]:
        signs.append(f"hardly any sample shows {' or '.join(colours)}, as real pictures do")
    covered = f"the samples cover {now['coverage']:.0%} of the real pictures"
    if widest["coverage"] - now["coverage"] > least_gap:
        signs.append(f"{covered}, down from {widest['coverage']:.0%} at step {widest['step']}")
    elif now["precision"] >= _REALISTIC and expected - now["coverage"] > least_gap:
        signs.append(f"{covered}, where other real ones would cover {expected:.0%}")
    if not signs:
        return ""
    found = ", and ".join(signs)
    return f"The generator has lost modes, or has yet to find them: at step {now['step']} {found}."


def ignored_noise(now: Row) -> str:
    if now.get("caption_diversity", 1.0) >= COLLAPSED_BELOW:
        return ""
    return (
        "The generator all but ignores its noise: the samples of one caption are nearly the same "
        "picture. Watch caption_diversity."
    )
