"""What a sentence encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

Lookup = Callable[[np.ndarray], np.ndarray]
"""From caption numbers to their embeddings."""


class SentenceEncoder(ABC):
    """Frozen: a sentence always gets the same vector."""

    dimension: int

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """One float32 row for each text."""

    @abstractmethod
    def review(self, texts: Sequence[str]) -> list[str]:
        """What `encode` would lose of these texts, as sentences for the user."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """JSON from which `restore_encoder` makes this very encoder again."""

    @abstractmethod
    def lookup(self, captions: Sequence[str]) -> Lookup:
        """Quick access to the embeddings of a data set's captions. Warns of those that are cut."""


def describe_lost_text(unknown: Iterable[str], too_long: int, limit: str) -> list[str]:
    """The wording of `review`."""
    remarks = []
    if names := list(dict.fromkeys(unknown)):
        more = f" and {len(names) - 12} more" if len(names) > 12 else ""
        remarks.append(f"The model does not know these words: {', '.join(names[:12])}{more}.")
    if too_long:
        remarks.append(f"{too_long} of the texts ran over the limit of {limit}: the rest is cut.")
    return remarks
