"""Bags of words: how often each term occurs in the captions of one picture."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ganstack.recipes.vhe.settings import Settings
from ganstack.toolkit import Context, GanstackError
from ganstack.toolkit.data import Arrays, Field, Record
from ganstack.toolkit.nn import Spec
from ganstack.toolkit.text import check_coverage, commonest, count_terms, is_precomputed, words

log = logging.getLogger(__name__)

MAX_LENGTH = 10_000
"""Of a bag. The ten captions of a CUB bird have about 150 words."""
UNNAMED = "#"
"""Begins the name of a column whose word is not known. No word does."""
_CHUNK = 1024
_SAME_WORD = 0.95


def terms_in(text: str) -> list[str]:
    tokens = words(text)
    return [*tokens, *map(" ".join, pairwise(tokens))]


class Lexicon:
    def __init__(self, terms: Sequence[str]) -> None:
        self.columns = {term: column for column, term in enumerate(terms)}

    def count(self, documents: Sequence[Iterable[str]]) -> np.ndarray:
        """A row for each group of sentences."""
        rows = np.zeros((len(documents), len(self.columns)), np.float32)
        for row, texts in zip(rows, documents, strict=True):
            found = (self.columns.get(term) for text in texts for term in terms_in(text))
            np.add.at(row, [column for column in found if column is not None], 1)
        return rows


class Bags(Field):
    """From the data's pickle, or from its captions. `inherited` is an earlier `spec`.

    The spec holds the `terms`, their `usual` counts, and the length of the `longest` bag.
    """

    def __init__(self, ctx: Context[Settings], inherited: Spec | None) -> None:
        cfg, self._records, self._place = ctx.cfg, ctx.split.records, ctx.data.location
        pickled = inherited["pickled"] if inherited else is_precomputed(cfg, ctx.split)
        self._table = ctx.split.embeddings(cfg.EMBEDDING_TYPE) if pickled else None
        terms = inherited["terms"] if inherited else self._terms(ctx)
        if pickled and (self._table is None or self._table.shape[2] != len(terms)):
            raise GanstackError(
                f"{self._place}: these topics were learnt from a train/char_textbows.pickle of "
                f"{len(terms):,} words. Put that file back, or train afresh."
            )
        self._lexicon = Lexicon(terms)
        if inherited and not pickled:
            check_coverage(ctx, self._lexicon.columns.__contains__)
        self.spec = {"pickled": pickled, "terms": terms, **self._survey()}
        ctx.resolve({"TEXT.DIMENSION": len(terms)})
        log.info(
            "Text: bags of %d terms, from %s.",
            len(terms),
            "char_textbows.pickle" if pickled else "the captions",
        )

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        return {"": self._count([self._records[index] for index in indices])}

    def _count(self, records: Sequence[Record]) -> np.ndarray:
        if self._table is None:
            return self._lexicon.count([record.captions for record in records])
        return self._table[[record.row for record in records]].sum(1)

    def _terms(self, ctx: Context[Settings]) -> list[str]:
        if self._table is not None:
            return _name_columns(self._count(self._records), self._records)
        counts = count_terms(ctx, terms_in if ctx.cfg.TEXT.WORD_PAIRS else words)
        if len(counts) < 2:
            raise GanstackError(f"{self._place}: topics need two words or more in the captions.")
        return commonest(counts, ctx.cfg.TEXT.DIMENSION)

    def _survey(self) -> Spec:
        sums, longest = np.zeros(len(self._lexicon.columns)), 0
        for first in range(0, len(self._records), _CHUNK):
            bags = self._count(self._records[first : first + _CHUNK])
            if bags.min() < 0 or (bags % 1).any():
                raise GanstackError(
                    f"{self._place}: train/char_textbows.pickle holds fractions or negative "
                    "numbers. Save counts in it, or count the captions with TEXT.ENCODER=words."
                )
            sums, longest = sums + bags.sum(0), max(longest, int(bags.sum(1).max()))
        if not 0 < longest <= MAX_LENGTH:
            raise GanstackError(
                f"{self._place}: the longest bag of words has {longest:,}, but must have from 1 "
                f"to {MAX_LENGTH:,}. Give each picture a few sentences."
            )
        return {"usual": (sums / len(self._records)).round(6).tolist(), "longest": longest}


def _name_columns(bags: np.ndarray, records: Sequence[Record]) -> list[str]:
    """The pickle has no vocabulary. A column is the word whose counts in the captions it has."""
    names = [f"{UNNAMED}{column}" for column in range(bags.shape[1])]
    counts = Counter(word for r in records for text in r.captions for word in words(text))
    lexicon = Lexicon(candidates := [word for word, _ in counts.most_common(4 * len(names))])
    products, squares = np.zeros((len(names), len(candidates))), np.zeros(len(candidates))
    for first in range(0, len(records), _CHUNK):
        own = lexicon.count([record.captions for record in records[first : first + _CHUNK]])
        products += bags[first : first + _CHUNK].T @ own
        squares += np.square(own).sum(0)
    cosines = products / np.sqrt(np.square(bags).sum(0)[:, None] * squares).clip(1e-9)
    for column in np.argsort(-cosines.max(1, initial=0), kind="stable"):
        if cosines[column].max(initial=0) >= _SAME_WORD:
            names[column] = candidates[best := int(cosines[column].argmax())]
            cosines[:, best] = 0
    return names
