"""Splitting a caption into words, and ranking them."""

import unicodedata
from collections import Counter

import regex

# Kana and ideographs are written without spaces, so each is a word of its own. Unlike that of
# `re`, this \w keeps a letter's combining marks, which Indic scripts need.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def words(text: str) -> list[str]:
    return _WORD.findall(folded(text))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def commonest(counts: Counter[str], most: int) -> list[str]:
    """Ties go by spelling, so the order of the data cannot matter."""
    return sorted(counts, key=lambda term: (-counts[term], term))[:most]
