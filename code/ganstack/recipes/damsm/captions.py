"""Captions as a field of a batch, and the vocabulary that numbers their words."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ganstack.recipes.damsm.settings import Settings
from ganstack.recipes.damsm.text import Vocabulary, pad
from ganstack.toolkit import Context, GanstackError
from ganstack.toolkit.data import Arrays, Field, Split
from ganstack.toolkit.files import read_pickle
from ganstack.toolkit.text import commonest, count_terms

log = logging.getLogger(__name__)

PICKLE = "captions.pickle"
MAX_VOCABULARY = 50_000
_LEAST_COVERAGE = 0.99


class Captions(Field):
    """One random caption of each picture: its tokens, and the part `mask`."""

    def __init__(self, split: Split, tokenise: Callable[[str], list[int]], length: int) -> None:
        self._records, self._tokenise, self._length = split.records, tokenise, length

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        texts = [pick(self._records[index].captions, rng) for index in indices]
        captions = [shorten(self._tokenise(text), self._length, rng) for text in texts]
        tokens, mask = pad(captions, self._length)
        return {"": tokens, "mask": mask}


def pick(captions: Sequence[str], rng: np.random.Generator) -> str:
    return captions[int(rng.integers(len(captions)))]


def shorten(tokens: list[int], length: int, rng: np.random.Generator) -> list[int]:
    """A long caption keeps a random choice of its words, in their order."""
    if len(tokens) <= length:
        return tokens
    return [tokens[place] for place in np.sort(rng.permutation(len(tokens))[:length])]


def vocabulary_for(ctx: Context[Settings]) -> list[str]:
    """That of the data's captions.pickle, so that the original can load our files; else its own."""
    counts = count_terms(ctx)
    if (path := ctx.data.location / PICKLE).is_file():
        pickled = read_vocabulary(path)
        number = Vocabulary(pickled).number
        coverage = sum(n for word, n in counts.items() if number(word)) / counts.total()
        if coverage >= _LEAST_COVERAGE:
            log.info("Text: the %d words of %s.", len(pickled) - 1, path)
            return pickled
        log.warning(
            "%s knows only %d%% of the words in use, so it is ignored.", path, 100 * coverage
        )
    known = commonest(counts, MAX_VOCABULARY)
    log.info("Text: %d words, from the training captions.", len(known))
    return ["<end>", *known]


def read_vocabulary(path: Path) -> list[str]:
    match read_pickle(path):
        case [_, _, dict(numbered), _]:
            known = [numbered.get(number) for number in range(len(numbered))]
            if all(isinstance(word, str) for word in known):
                return [str(word) for word in known]
    raise GanstackError(
        f"{path}: it is not AttnGAN's list of train captions, test captions and two vocabularies. "
        "Download it again."
    )
