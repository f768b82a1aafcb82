"""Keys are declared once; files and overrides are read as text and typed by the declarations."""

from ganstack.config.keys import Entry, flatten
from ganstack.config.reading import assignments, entries_of, find_config, presets, read_entries
from ganstack.config.shared import Config

__all__ = [
    "Config",
    "Entry",
    "assignments",
    "entries_of",
    "find_config",
    "flatten",
    "presets",
    "read_entries",
]
