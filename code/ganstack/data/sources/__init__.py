"""From a location to a Dataset. Each layout is a module whose `read` knows it by its content."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from ganstack.data.record import Dataset
from ganstack.data.sources import (
    coco,
    cub,
    folders,
    hdf5,
    lsun,
    parquet,
    stackgan,
    table,
    unpacked,
    webdataset,
)
from ganstack.data.sources.collect import Collection, split_called
from ganstack.data.storage import TAR_ENDINGS, Folder, Tar, Zip
from ganstack.data.tree import Tree, is_picture
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

Layout = Callable[[Tree, str], Collection | None]

# These look for files at fixed places, so they are tried again inside a wrapping folder.
_INDEXED: tuple[Layout, ...] = (unpacked.read, stackgan.read, cub.read)
_PACKED: tuple[Layout, ...] = (lsun.read, parquet.read, webdataset.read, hdf5.read)
_LOOSE: tuple[Layout, ...] = (coco.read, table.read, folders.read)
_MAX_ILLUSTRATIONS = 3
"""So few pictures beside shards illustrate a README. More are the data, beside their archive."""
_CAPTION_FOLDER = "annot|caption|label|meta|te?xt"
"""Only from such a folder do we look one level up, where anything at all might lie."""

_GET_BIRDS = (
    " The photos are CUB-200-2011 (https://www.vision.caltech.edu/datasets/cub_200_2011/), and "
    "their captions and splits come from https://github.com/hanzhanggit/StackGAN-v2#dependencies. "
    "Run `ganstack data get birds` to fetch them. `ganstack --cfg demo` needs no data."
)


def open_dataset(location: str | Path, name: str = "") -> Dataset:
    """List and parse a data set, decoding no picture.

    `name` is DATASET_NAME, which matters only where the content leaves a choice.
    """
    if str(location).startswith("builtin:"):
        return _builtin(str(location))
    if location == "":
        raise GanstackError("No data is given. Pass --data_dir, or try `ganstack --cfg demo`.")
    path = Path(location).expanduser()
    advice = _GET_BIRDS if name == "birds" else ""
    try:
        if not path.exists():
            raise GanstackError(
                f"{path.absolute()}: there is no such folder or file. "
                f"Point --data_dir at your data.{advice}"
            )
        found = _read_tree(Tree(Folder(path)), name) if path.is_dir() else _read_file(path, name)
    except OSError as error:
        raise GanstackError(
            f"{error.filename or path}: cannot read it ({error.strerror or error})."
        ) from error
    if found is None:
        raise GanstackError(
            f"{path}: found no data in it. Expected pictures (JPEG, PNG, WebP, BMP or TIFF), "
            "a table of their captions, WebDataset shards, Parquet, HDF5, an LSUN LMDB or a "
            f"zip.{advice}"
        )
    return found.dataset(path)


def _builtin(location: str) -> Dataset:
    match = re.fullmatch(r"builtin:birds(?::([1-9][0-9]{0,8}))?", location)
    if match is None:
        raise GanstackError(
            f"{location}: the built-in data is builtin:birds, or builtin:birds:COUNT with a "
            "number of pictures."
        )
    from ganstack.data.drawn import drawn_birds

    return drawn_birds(int(match[1]) if match[1] else None)


def _read_tree(tree: Tree, name: str) -> Collection | None:
    while not (found := _first(_INDEXED, tree, name)) and (wrapper := _wrapper(tree)):
        tree = tree.under(wrapper)
    if found:
        return found
    if phone := tree.ending(".heic", ".heif"):
        log.warning(
            "HEIC pictures cannot be read, which leaves out %d, such as %s. Convert them to JPEG.",
            *(len(phone), tree.place(phone[0])),
        )
    if len(tree.pictures) <= _MAX_ILLUSTRATIONS:
        if found := _first(_PACKED, tree, name):
            return found
    elif packed := tree.ending(*TAR_ENDINGS, *hdf5.ENDINGS, ".parquet", ".mdb"):
        log.info("Reading the loose pictures in %s, and not %s.", tree.place(), packed[0])
    if not tree.pictures and (zips := tree.ending(".zip")):
        raise GanstackError(
            f"{tree.place()}: it has no pictures, but it has {zips[0]}. "
            "Point --data_dir at that file, or unpack it."
        )
    return _first(_LOOSE, tree, name)


def _first(layouts: tuple[Layout, ...], tree: Tree, name: str) -> Collection | None:
    return next((found for layout in layouts if (found := layout(tree, name))), None)


def _wrapper(tree: Tree) -> str | None:
    """The one folder at the top, if an indexed layout could be inside it."""
    tops = {name.partition("/")[0] for name in tree.names if "/" in name}
    if len(tops) != 1 or split_called(top := tops.pop()):
        return None
    indexes = tree.ending("/filenames.pickle", "/bounding_boxes.txt", f"/{unpacked.MARKER}")
    return f"{top}/" if indexes else None


def _read_file(path: Path, name: str) -> Collection | None:
    """A lone file is the train split, unless it is an archive of a folder with its own."""
    with path.open("rb") as file:
        head = file.read(262)
    ending = path.name.lower()
    alone = Tree(Folder(path.parent), [path.name])
    if head.startswith(b"PK\x03\x04") or ending.endswith(".zip"):
        return _read_tree(Tree(Zip(path)), name)
    if head[257:] == b"ustar" or ending.endswith(TAR_ENDINGS):
        return _read_tar(Tree(Tar(path)), name)
    if head.startswith(b"PAR1") or ending.endswith(".parquet"):
        found = Collection("Parquet files")
        parquet.add_file(found, alone, path.name, "train")
        return found
    if head.startswith(hdf5.SIGNATURE) or ending.endswith(hdf5.ENDINGS):
        names = [n for n in (path.name, hdf5.labels_file(path.name)) if path.with_name(n).exists()]
        return hdf5.read_files(Tree(alone.storage, names), [path.name], name)
    if is_picture(ending):
        raise GanstackError(f"{path}: this is one picture. Point --data_dir at its folder.")
    if ending.endswith(table.ENDINGS):
        return _read_caption_file(path.absolute())
    return lsun.read(alone, name)


def _read_tar(tree: Tree, name: str) -> Collection | None:
    if not webdataset.is_shard(tree):
        return _read_tree(tree, name)
    found = Collection("WebDataset shards")
    webdataset.add_shard(found, tree, "train")
    return found


def _read_caption_file(path: Path) -> Collection | None:
    """The pictures lie below the file's folder or, as COCO has them, in folders beside it."""
    tree = Tree(Folder(path.parent))
    if not tree.pictures and re.search(_CAPTION_FOLDER, path.parent.name.lower()):
        tree = Tree(Folder(path.parent.parent))
    files = [path.relative_to(tree.storage.path).as_posix()]
    found = coco.read_files(tree, files) or table.read_files(tree, files, whole_folder=False)
    if found and not found.items["train"]:
        found.items["train"] = found.items.pop("val", []) + found.items.pop("test", [])
    return found
