"""Pictures in folders: plain, by class or by split, with or without a `.txt` of the same name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ganstack.data.sources import imagenet
from ganstack.data.sources.collect import (
    Collection,
    Item,
    caption_file,
    shared_folder,
    split_called,
)
from ganstack.data.tree import Tree, base, fold, is_picture, parent, stem
from ganstack.errors import GanstackError

CAPTION_ENDINGS = (".caption", ".txt")
_CAPTION_WORDS = ("caption", "text", "txt")


def read(tree: Tree, name: str) -> Collection | None:
    if not tree.pictures:
        return None
    placed = place_pictures(tree.pictures)
    classes = {_class(key) for _, key in placed.values()} - {""}
    texts = CaptionFiles(tree)
    found = Collection("Class folders" if len(classes) > 1 else "Plain pictures")
    synsets = {part for folder in set(map(parent, placed)) for part in folder.split("/")}
    if synsets := set(filter(imagenet.is_synset, synsets)):
        found.layout = "ImageNet folders"
        if name in imagenet.SUBSETS:
            found.layout += f" ({name})"
            placed = _subset(tree, placed, synsets, name)
    for picture, (split, key) in placed.items():
        label = _class(key) if len(classes) > 1 else None
        with found.one_item():
            if captions := texts.captions(picture):
                found.layout = "Pictures with caption files"
            found.add(split, Item(key, tree.blob(picture), captions, label or None))
    return found


def place_pictures(pictures: list[str]) -> dict[str, tuple[str, str]]:
    """The split and the key of each picture, going by its folders."""
    top = shared_folder(pictures)
    only = next(filter(None, map(split_called, reversed(top.split("/")))), "train")
    below = [picture.removeprefix(top) for picture in pictures]
    splits = {folder: split_called(folder) for folder in set(map(_class, below)) if folder}
    named = set(splits.values())
    # A lone `train` among `bus` and `car` is a class.
    if None in named and not ("train" in named and named & {"test", "val"}):
        splits = {}
    where = [splits.get(_class(path)) for path in below]
    below = [p.partition("/")[2] if s else p for p, s in zip(below, where, strict=True)]
    top = shared_folder(below)
    return {
        picture: (split or only, stem(path.removeprefix(top)).replace("\\", "_"))
        for picture, split, path in zip(pictures, where, below, strict=True)
    }


def _class(key: str) -> str:
    return key.partition("/")[0] if "/" in key else ""


def _subset(
    tree: Tree, placed: dict[str, tuple[str, str]], synsets: set[str], name: str
) -> dict[str, tuple[str, str]]:
    wanted = imagenet.SUBSETS[name]
    if not wanted & synsets:
        raise GanstackError(
            f"{tree.place()}: none of its {len(synsets):,} ImageNet classes is a {name}, such as "
            f"{min(wanted)}. Add those folders, or change DATASET_NAME to use all the classes."
        )
    return {p: where for p, where in placed.items() if not wanted.isdisjoint(p.split("/"))}


class CaptionFiles:
    """A picture's caption file lies beside it, or else in a folder that holds no pictures."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._beside = {fold(stem(name)): name for name in tree.ending(*CAPTION_ENDINGS)}
        with_pictures = set(map(parent, tree.pictures))
        self._apart: dict[str, list[str]] = defaultdict(list)
        for path, name in self._beside.items():
            if parent(name) not in with_pictures:
                for pattern in _patterns(stem(path) if is_picture(path) else path):
                    self._apart[pattern].append(name)

    @cached_property
    def _claims(self) -> Counter[str]:
        """How many pictures fit each pattern."""
        stems = {fold(stem(name)) for name in self._tree.pictures}
        return Counter(pattern for path in stems for pattern in _patterns(path))

    def captions(self, picture: str) -> tuple[str, ...]:
        return caption_file(self._tree, self._find(picture))

    def _find(self, picture: str) -> str | None:
        if not self._beside:
            return None
        folded = fold(picture)
        if name := self._beside.get(folded) or self._beside.get(stem(folded)):
            return name
        for pattern in _patterns(stem(folded)):
            names = self._apart.get(pattern, [])
            if len(names) > 1 and self._claims[pattern] == 1:
                likely = [n for n in names if any(w in fold(parent(n)) for w in _CAPTION_WORDS)]
                if len(likely) != 1:
                    raise GanstackError(
                        f"{self._tree.place(picture)}: both {names[0]} and {names[1]} could be "
                        "its captions. Move one of those folders away."
                    )
                return likely[0]
            if names and self._claims[pattern] == 1:
                return names[0]
        return None


def _patterns(path: str) -> Iterator[str]:
    """The path with each of its folders left open in turn, and then with all of them."""
    parts = path.split("/")
    for index in range(len(parts) - 1):
        yield "/".join([*parts[:index], "*", *parts[index + 1 :]])
    if len(parts) == 1:
        yield f"*/{path}"
    yield base(path)
