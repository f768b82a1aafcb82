"""Pretrained networks that lie in a folder of the user's, to which a model's assets point.

A shared model holds such a folder's last name and a digest of its weights, and no path. Reading it
finds the folder again: beside the model, or where it was when this user exported the model.
"""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ganstack.errors import GanstackError
from ganstack.files import atomic, cache_folder
from ganstack.sharing import MACHINE_KEYS, TIMM_FOLDER, without_folders

Assets = Mapping[str, Any]
Digests = dict[str, str]
"""By the folder's name. Empty for one that was gone when the model was exported."""

_WEIGHTS = (".safetensors", ".bin", ".pth")
_PREFIXES = {"name": "", "backbone": TIMM_FOLDER}
"""The assets that name a network, and what stands before a folder in each."""


def leave_behind(assets: Assets) -> tuple[dict[str, Any], Digests]:
    digests: Digests = {}

    def shortened(key: str, text: str) -> str:
        if key in MACHINE_KEYS:  # An inverter's assets hold a whole config.
            return ""
        prefix, short = _PREFIXES.get(key), without_folders(text)
        if prefix is None or not text.startswith(prefix):
            return short
        folder = Path(text.removeprefix(prefix))
        if short != text or folder.is_dir():
            digests[short.removeprefix(prefix)] = digest = _digest(folder)
            if digest:
                with suppress(GanstackError), atomic(_note(digest)) as partial:
                    partial.write_text(str(folder.absolute()), "utf-8", "surrogateescape")
        return short

    return changed_texts(assets, shortened), digests


def find_again(assets: Assets, digests: Digests, model: Path) -> dict[str, Any]:
    def located(key: str, text: str) -> str:
        prefix = _PREFIXES.get(key)
        if prefix is None or (name := text.removeprefix(prefix)) not in digests:
            return text
        return f"{prefix}{_find(name, digests[name], model)}"

    return changed_texts(assets, located)


def changed_texts(nested: Assets, change: Callable[[str, str], str]) -> dict[str, Any]:
    """`change` gets each key and its text. Lists, which hold users' words, stay as they are."""
    changed = dict(nested)
    for key, value in nested.items():
        if isinstance(value, Mapping):
            changed[key] = changed_texts(value, change)
        elif isinstance(value, str):
            changed[key] = change(key, value)
    return changed


def _find(name: str, digest: str, model: Path) -> Path:
    places = [model.parent / Path(name).name]
    if digest.isalnum() and _note(digest).is_file():
        places.append(Path(_note(digest).read_text("utf-8", "surrogateescape")))
    for folder in places:
        if folder.is_dir() and digest in ("", _digest(folder)):
            return folder.absolute()
    fault = "holds other weights" if places[0].is_dir() else "is not there"
    raise GanstackError(
        f"{model} was trained with a pretrained network from a folder, and {places[0]} {fault}. "
        f"Put the folder {name} that it was trained with, or a link to it, beside the model."
    )


def _digest(folder: Path) -> str:
    """Of the weights at its top or, as older sentence-transformers save them, one level down."""
    top, below = (
        sorted(path for path in folder.glob(pattern) if path.suffix in _WEIGHTS)
        for pattern in ("*", "*/*")
    )
    files = top or below
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:32] if files else ""


def _note(digest: str) -> Path:
    return cache_folder("folders") / digest
