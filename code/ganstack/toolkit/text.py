"""Sentences as a condition, and the words of captions."""

from ganstack.conditioning.sentences import (
    TEXT_WEIGHT,
    Sentences,
    SentenceSampler,
    all_prompts,
    check_coverage,
    count_terms,
    is_precomputed,
    mismatches,
    needs_captions,
    require_captions,
    require_text,
    resolve_condition,
)
from ganstack.text.encoder import describe_lost_text
from ganstack.text.pretrained import TextModel, loading_encoder
from ganstack.text.shades import rare_shades, reword
from ganstack.text.tokens import commonest, words
from ganstack.text.towers import token_limit
from ganstack.text.vectors import read_vectors

__all__ = [
    "TEXT_WEIGHT",
    "SentenceSampler",
    "Sentences",
    "TextModel",
    "all_prompts",
    "check_coverage",
    "commonest",
    "count_terms",
    "describe_lost_text",
    "is_precomputed",
    "loading_encoder",
    "mismatches",
    "needs_captions",
    "rare_shades",
    "read_vectors",
    "require_captions",
    "require_text",
    "resolve_condition",
    "reword",
    "token_limit",
    "words",
]
