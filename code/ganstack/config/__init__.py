"""Keys are declared once; files and overrides are read as text and typed by the declarations."""

from ganstack.config.keys import Config, Entry, Key, build, flatten, plain, value_of
from ganstack.config.reading import assignments, entries_of, find_config, presets, read_entries

__all__ = [
    "Config",
    "Entry",
    "Key",
    "assignments",
    "build",
    "entries_of",
    "find_config",
    "flatten",
    "plain",
    "presets",
    "read_entries",
    "value_of",
]
