"""What a file that is made for sharing may say of a setting: nothing of the user's machine."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

MACHINE_KEYS = ("GPU_ID", "VISDOM_HOST", "VISDOM_PORT")
TIMM_FOLDER = "local-dir:"

_ROOTED = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]")


def distinct_names(names: Sequence[str]) -> list[str]:
    """Equal names are told apart by their order, since their folders are private."""
    return [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def without_folders(text: str) -> str:
    """The last name of a path. Any other text, such as a Hugging Face name, stays as it is."""
    path = text.removeprefix(TIMM_FOLDER)
    if path == text and not _ROOTED.match(path) and not os.access(path, os.F_OK):
        return text
    # A Windows path is split at either kind of slash. The name of a home is that of its user.
    name = "~" if Path(path) == Path.home() else PureWindowsPath(path).name
    return text.removesuffix(path) + name
