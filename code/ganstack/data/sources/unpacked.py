"""What `ganstack data unpack` writes: the files of WebDataset samples, loose in split folders."""

from ganstack.data.sources.collect import Collection, split_called
from ganstack.data.sources.webdataset import add_sample
from ganstack.data.tree import Tree, stem

MARKER = "ganstack.json"


def read(tree: Tree, name: str) -> Collection | None:
    if not tree.find(MARKER):
        return None
    found = Collection("Unpacked folder")
    for picture in tree.pictures:
        top, _, below = picture.partition("/")
        split = split_called(top)
        beside = {end: tree.find(f"{stem(picture)}.{end}") for end in ("txt", "cls", "json")}
        files = {ending: file for ending, file in beside.items() if file}
        add_sample(found, tree, split or "train", stem(below if split else picture), picture, files)
    return found
