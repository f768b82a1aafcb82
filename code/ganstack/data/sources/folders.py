"""What the folders of loose pictures say: their splits, their classes and their keys."""

import re
from collections import defaultdict

from ganstack.data.reading.tree import parent, stem
from ganstack.data.sources.collect import shared_folder, split_called, split_mentioned

TO_PREDICT = "predict"
"""In place of a split, for the pictures whose classes a contest asks for."""

_NOT_TRAINED = {"test", "validation"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


def place_pictures(pictures: list[str]) -> dict[str, tuple[str, str]]:
    """The split and the key of each picture."""
    top = shared_folder(pictures)
    only = next(filter(None, map(split_called, reversed(top.split("/")))), "train")
    below = [picture.removeprefix(top) for picture in pictures]
    placed = _place_folders(set(map(parent, below)))
    top = shared_folder(rest for _, rest in placed.values())
    result = {}
    for picture, path in zip(pictures, below, strict=True):
        split, rest = placed[parent(path)]
        key = stem(rest.removeprefix(top) + path.removeprefix(parent(path)))
        result[picture] = split or only, key.replace("\\", "_")
    return result


def _place_folders(folders: set[str]) -> dict[str, tuple[str | None, str]]:
    """The split of each folder, and its path without the parts that only name that split."""
    paths = {folder: folder.split("/")[:-1] for folder in folders}
    depth, splits = _split_folders(list(paths.values()))
    # trainA and trainB are two classes of one split.
    of_classes = len({_read_name(name)[1] for name in splits if splits[name] == "train"}) > 1
    inside = defaultdict(set)
    for parts in paths.values():
        inside[tuple(parts[: depth + 1])].add("".join(parts[depth + 1 : depth + 2]))
    placed = {}
    for folder, parts in paths.items():
        if split := splits.get(parts[depth]) if len(parts) > depth else None:
            children = inside[tuple(parts[: depth + 1])]
            # Unpacking train.zip into train/ makes train/train/.
            doubled = len(children) == 1 and _read_name(min(children))[0] == split
            kind = [_read_name(parts[depth])[1]] if of_classes else []
            parts = [*parts[:depth], *filter(None, kind), *parts[depth + 1 + doubled :]]
        placed[folder] = split, "".join(f"{part}/" for part in parts)
    return placed


def _split_folders(paths: list[list[str]]) -> tuple[int, dict[str, str | None]]:
    """The depth at which folders name splits, above or below the classes, and each one's split."""
    for depth in range(max(map(len, paths), default=0)):
        names = {parts[depth] for parts in paths if len(parts) > depth}
        read = {name: _read_name(name) for name in names}
        trained = {rest for split, rest in read.values() if split == "train"}
        if any(split in _NOT_TRAINED and rest in trained for split, rest in read.values()):
            return depth, {name: split for name, (split, _) in read.items()}
        called = {name: split_called(name) for name in names}
        # A lone `train` among `bus` and `car` is a class, and so is `test_tube`.
        if _NOT_TRAINED & set(called.values()) or (not depth and all(called.values())):
            return depth, called
        mentioned = {name: split_mentioned(name) for name in names}
        if all(mentioned.values()) and len(set(mentioned.values())) == len(names) > 1:
            return depth, mentioned
    return 0, {}


def _read_name(name: str) -> tuple[str | None, str]:
    """The split that a name such as `seg_train` or `testA` mentions, and its other words."""
    words = _WORD.findall(name)
    for index, word in enumerate(words):
        to_predict = re.fullmatch("pred(ict(ions?)?)?", word.lower())
        if split := TO_PREDICT if to_predict else split_mentioned(word):
            return split, "_".join(words[:index] + words[index + 1 :])
    return None, name


def class_folder(key: str) -> str:
    return key.partition("/")[0] if "/" in key else ""
