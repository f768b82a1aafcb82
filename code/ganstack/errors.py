"""The one exception that users are meant to see."""

import difflib
from collections.abc import Iterable


class GanstackError(Exception):
    """A problem that the user can fix. The message gives the file, place, cause and remedy."""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is."""
    nearest = difflib.get_close_matches(wrong, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
