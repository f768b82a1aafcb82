"""Declaring settings, and the groups of them that recipes share."""

from ganstack.config import Entry, entries_of, flatten
from ganstack.config.sections import key
from ganstack.config.shared import (
    Adversarial,
    Config,
    Embeddings,
    Framing,
    Reconstruction,
    Upgrades,
    Vision,
)

__all__ = [
    "Adversarial",
    "Config",
    "Embeddings",
    "Entry",
    "Framing",
    "Reconstruction",
    "Upgrades",
    "Vision",
    "entries_of",
    "flatten",
    "key",
]
