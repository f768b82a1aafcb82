"""What the folders of loose pictures say: their splits, their classes and their keys."""

from ganstack.data.sources.collect import shared_folder, split_called, split_mentioned
from ganstack.data.tree import parent, stem


def place_pictures(pictures: list[str]) -> dict[str, tuple[str, str]]:
    """The split and the key of each picture."""
    top = shared_folder(pictures)
    only = next(filter(None, map(split_called, reversed(top.split("/")))), "train")
    below = [picture.removeprefix(top).split("/") for picture in pictures]
    depth, splits = _split_folders({parent(picture.removeprefix(top)) for picture in pictures})
    where = [splits.get(parts[depth]) if len(parts) > depth + 1 else None for parts in below]
    paths = [
        "/".join(parts[:depth] + parts[depth + 1 :] if split else parts)
        for parts, split in zip(below, where, strict=True)
    ]
    top = shared_folder(paths)
    return {
        picture: (split or only, stem(path.removeprefix(top)).replace("\\", "_"))
        for picture, split, path in zip(pictures, where, paths, strict=True)
    }


def _split_folders(folders: set[str]) -> tuple[int, dict[str, str | None]]:
    """The depth at which folders name splits, above or below the classes, and each one's split."""
    paths = [folder.split("/")[:-1] for folder in folders]
    for depth in range(max(map(len, paths), default=0)):
        names = {parts[depth] for parts in paths if len(parts) > depth}
        called = {name: split_called(name) for name in names}
        # A lone `train` among `bus` and `car` is a class, and so is `test_tube`.
        if {"test", "val"} & set(called.values()) or (not depth and all(called.values())):
            return depth, called
        mentioned = {name: split_mentioned(name) for name in names}
        if all(mentioned.values()) and len(set(mentioned.values())) == len(names) > 1:
            return depth, mentioned
    return 0, {}


def class_folder(key: str) -> str:
    return key.partition("/")[0] if "/" in key else ""
