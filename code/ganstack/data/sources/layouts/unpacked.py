"""What `ganstack data unpack` writes: the files of WebDataset samples, loose in split folders."""

from ganstack.data.reading.tree import SIDECAR_ENDINGS, Tree, stem
from ganstack.data.sources.collect import Collection, split_called
from ganstack.data.sources.layouts.stackgan import EMBEDDING_FILES
from ganstack.data.sources.layouts.webdataset import Samples

MARKER = "ganstack.json"

_ENDINGS = (*(e[1:] for e in SIDECAR_ENDINGS), *(f"{kind}.npy" for kind in EMBEDDING_FILES))


def read(tree: Tree, name: str) -> Collection | None:
    if not (marker := tree.find(MARKER)):
        return None
    tree.use(marker, "the layout")
    found = Samples("Unpacked folder")
    for picture in tree.pictures:
        top, _, below = picture.partition("/")
        split = split_called(top)
        files = {end: file for end in _ENDINGS if (file := tree.find(f"{stem(picture)}.{end}"))}
        found.add_sample(tree, split or "train", stem(below if split else picture), picture, files)
    for details in tree.unaccounted(tree.ending(".json")):
        if tree.head(details, 12) == b'{"ganstack":':
            own = (tree.find(f"{stem(details)}.{ending}") for ending in _ENDINGS)
            tree.pass_over(filter(None, own), "its picture was deleted")
    return found
