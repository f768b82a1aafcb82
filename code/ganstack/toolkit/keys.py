"""Declaring keys, and the groups of them that recipes share."""

from ganstack.conditioning.vision import IMAGE_KEYS, check_image_keys
from ganstack.config import Entry, Key, build, entries_of, flatten, value_of
from ganstack.training.keys import (
    ADVERSARIAL,
    COMMON,
    FRAMING,
    RECONSTRUCTION,
    SENTENCES,
    UPGRADES,
    ignoring,
    with_defaults,
    without,
)

__all__ = [
    "ADVERSARIAL",
    "COMMON",
    "FRAMING",
    "IMAGE_KEYS",
    "RECONSTRUCTION",
    "SENTENCES",
    "UPGRADES",
    "Entry",
    "Key",
    "build",
    "check_image_keys",
    "entries_of",
    "flatten",
    "ignoring",
    "value_of",
    "with_defaults",
    "without",
]
