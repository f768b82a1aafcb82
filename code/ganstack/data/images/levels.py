"""Which values are black and white, where pixels have more than 8 bits or are floats.

Files do not record it: a 12-bit scanner writes 0 to 4,095 into 16 bits. So the values decide.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_DEPTHS = (8, 10, 12, 14, 16)
_OVERSHOOT = 0.15
"""The share of a range by which floats may leave it, as bicubic resizing makes them do."""
_NEARLY_BLACK = 1 / 8


class Span(NamedTuple):
    """The values that some pictures have."""

    low: float
    high: float
    floats: bool

    @classmethod
    def of(cls, values: np.ndarray) -> "Span":
        return cls(float(values.min()), float(values.max()), values.dtype.kind == "f")

    @classmethod
    def over(cls, spans: Iterable["Span"]) -> "Span":
        """A picture with NaN has no say."""
        sound = [span for span in spans if np.isfinite(span[:2]).all()] or [cls(0, 0, True)]
        lows, highs, floats = zip(*sound, strict=True)
        return cls(min(lows), max(highs), any(floats))

    def __str__(self) -> str:
        return f"from {self.low:,.5g} to {self.high:,.5g}"

    def levels(self) -> "Levels":
        """The narrowest usual range that holds them. Raises ValueError, with a cause, if none."""
        usual = [Levels(0, 1), *[Levels(-1, 1)] * self.floats]
        # Standardised pictures are centred on 0, and reach only a few units from it.
        if self.low > -self.high / 4:
            depths = (Levels(0, 2**bits - 1) for bits in _DEPTHS)
            usual += [levels for levels in depths if self.high >= _NEARLY_BLACK * levels.white]
        for levels in usual:
            if levels.hold(self):
                return levels
        raise ValueError(
            f"its values run {self}, which leaves black and white unknown; scale them to "
            "0 to 255, 0 to 65,535, 0 to 1 or -1 to 1"
        )


class Levels(NamedTuple):
    black: int
    white: int

    def hold(self, span: Span) -> bool:
        """False for NaN."""
        spare = _OVERSHOOT * (self.white - self.black) * span.floats
        return self.black - spare <= span.low and span.high <= self.white + spare

    def to_bytes(self, values: np.ndarray) -> np.ndarray:
        scaled = (values.astype(np.float32) - self.black) * (255 / (self.white - self.black))
        return scaled.round().clip(0, 255).astype(np.uint8)
