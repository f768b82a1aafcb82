"""The built-in encoder: which words occur, and which follow which."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ganstack.text.encoder import Lookup, SentenceEncoder, describe_lost_text
from ganstack.text.tokens import commonest, words

log = logging.getLogger(__name__)

MAX_WORDS = 256
_KNOWN_WORDS = 1024
_KNOWN_PAIRS = 512


class WordEncoder(SentenceEncoder):
    """One dimension for each frequent word and each frequent ordered pair of near words.

    The pairs tell "red body, blue wings" from the reverse. Nothing is hashed, so a feature that
    training never saw adds no noise.
    """

    def __init__(self, features: Sequence[str]) -> None:
        self._columns = {feature: column for column, feature in enumerate(features)}
        self.dimension = len(features)

    @classmethod
    def fit(cls, captions: Sequence[str]) -> Self:
        singles: Counter[str] = Counter()
        pairs: Counter[str] = Counter()
        for caption in captions:
            tokens = words(caption)[:MAX_WORDS]
            singles.update(tokens)
            pairs.update(_pairs(tokens))
        return cls([*commonest(singles, _KNOWN_WORDS), *commonest(pairs, _KNOWN_PAIRS)])

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        rows = np.zeros((len(texts), self.dimension), np.float32)
        for row, text in zip(rows, texts, strict=True):
            tokens = words(text)[:MAX_WORDS]
            features = (*tokens, *_pairs(tokens))
            row[[self._columns[feature] for feature in features if feature in self._columns]] = 1
        return rows

    def review(self, texts: Sequence[str]) -> list[str]:
        sentences = [words(text) for text in texts]
        unknown = (word for tokens in sentences for word in tokens if word not in self._columns)
        too_long = sum(len(tokens) > MAX_WORDS for tokens in sentences)
        return describe_lost_text(unknown, too_long, f"{MAX_WORDS} words")

    def lookup(self, captions: Sequence[str]) -> Lookup:
        long_ones = (caption for caption in captions if len(caption) > MAX_WORDS)
        too_long = sum(len(words(caption)) > MAX_WORDS for caption in long_ones)
        for remark in describe_lost_text((), too_long, f"{MAX_WORDS} words"):
            log.warning(remark)
        return lambda numbers: self.encode([captions[number] for number in numbers])

    def state(self) -> dict[str, Any]:
        return {"kind": "words", "features": list(self._columns)}


def _pairs(tokens: Sequence[str]) -> list[str]:
    neighbours = [f"{a} {b}" for a, b in pairwise(tokens)]
    return neighbours + [f"{a} * {b}" for a, b in zip(tokens, tokens[2:], strict=False)]
