"""From a location to a Dataset."""

from pathlib import Path

from ganstack.data.record import Dataset
from ganstack.data.sources import cub, folders, stackgan
from ganstack.data.storage import Folder
from ganstack.data.tree import Tree
from ganstack.errors import GanstackError


def open_dataset(location: str | Path, name: str = "") -> Dataset:
    if str(location).startswith("builtin:birds"):
        from ganstack.data.drawn import drawn_birds

        count = str(location).removeprefix("builtin:birds").lstrip(":")
        return drawn_birds(int(count) if count else None)
    path = Path(location)
    if path.is_dir():
        tree = Tree(Folder(path))
        for layout in (stackgan, cub, folders):
            if found := layout.read(tree, name):
                return found.dataset(path)
    raise GanstackError(f"{path}: there is no data there.")
