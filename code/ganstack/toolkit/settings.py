"""Declaring settings, and the groups of them that recipes share."""

from ganstack.config import Entry, entries_of, flatten
from ganstack.config.sections import key
from ganstack.config.shared import (
    FRAMING_KEYS,
    Adversarial,
    Attributes,
    Config,
    Embeddings,
    Framing,
    Reconstruction,
    Shapes,
    Tuning,
    Upgrades,
    Vision,
)

__all__ = [
    "FRAMING_KEYS",
    "Adversarial",
    "Attributes",
    "Config",
    "Embeddings",
    "Entry",
    "Framing",
    "Reconstruction",
    "Shapes",
    "Tuning",
    "Upgrades",
    "Vision",
    "entries_of",
    "flatten",
    "key",
]
