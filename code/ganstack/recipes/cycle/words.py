"""The words that the model reads and writes, and their vectors."""

import logging
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ganstack.recipes.cycle.settings import Settings
from ganstack.toolkit import Context, GanstackError
from ganstack.toolkit.nn import Spec
from ganstack.toolkit.text import commonest, count_terms, describe_lost_text, read_vectors, words

log = logging.getLogger(__name__)

MAX_VOCABULARY = 50_000
MARKS = 4
_LEARNT_SIZE = 300


class Vocabulary:
    """The marks for start, end, padding and an unknown word are numbered after the words."""

    def __init__(self, spec: Spec) -> None:
        self.words, self.length = spec["words"], spec["length"]
        self._numbers = {word: number for number, word in enumerate(self.words)}
        self.start, self.end, self.pad, self.unknown = (len(self.words) + n for n in range(MARKS))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        tokens = np.full((len(texts), self.length + 2), self.pad)
        for row, text in zip(tokens, texts, strict=True):
            own = [self._numbers.get(word, self.unknown) for word in words(text)[: self.length]]
            row[: len(own) + 2] = self.start, *own, self.end
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        until_end = takewhile(lambda token: token != self.end, tokens)
        return " ".join(self.words[token] for token in until_end if token < self.start)

    def review(self, texts: Sequence[str]) -> list[str]:
        sentences = [words(text) for text in texts]
        unknown = (word for own in sentences for word in own if word not in self._numbers)
        return describe_lost_text(
            unknown, sum(len(own) > self.length for own in sentences), f"{self.length} words"
        )


def choose_words(ctx: Context[Settings]) -> tuple[Spec, Tensor | None]:
    """The spec of a new vocabulary, and its vectors if they come from a file."""
    known = commonest(count_terms(ctx), MAX_VOCABULARY)
    spec = {"words": known, "length": ctx.cfg.TEXT.WORDS_NUM, "size": _LEARNT_SIZE, "frozen": False}
    if (file := _vector_file(ctx)) is None:
        log.info("Text: %d words, whose vectors are learnt.", len(known))
        return spec, None
    log.info("Reading the word vectors in %s.", file)
    if not (vectors := read_vectors(file, set(known))):
        raise GanstackError(
            f"{file} has none of the words in the captions, such as {known[0]!r}. "
            "Give vectors of their language, or learn some with --set TEXT.VECTORS=learn."
        )
    log.info("Text: it has %d of the %d words in use.", len(vectors), len(known))
    known = [word for word in known if word in vectors]
    table = torch.from_numpy(np.stack([vectors[word] for word in known]))
    size = table.shape[1]
    spec |= {"words": known, "size": size, "frozen": True}
    return spec, torch.cat([table, torch.eye(MARKS, size)])


def _vector_file(ctx: Context[Settings]) -> Path | None:
    named = ctx.cfg.TEXT.VECTORS
    if named.lower() == "auto":
        beside = ctx.data.location / f"{ctx.cfg.DATASET_NAME}.en.vec"
        return beside if beside.is_file() else None
    return None if named.lower() in ("learn", "learned", "learnt") else Path(named).expanduser()
