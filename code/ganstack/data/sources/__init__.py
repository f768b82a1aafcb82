"""From a location to a Dataset. Each layout is a module whose `read` knows it by its content.

The first layout that fits reads the data, and enters each file that it uses in the tree's account.
Whatever is then left over must be plainly beside the point, or it is reported.
"""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ganstack.data.lists import first_few, grouped
from ganstack.data.reading.storage import TAR_ENDINGS, Folder, Tar, Zip
from ganstack.data.reading.tree import Tree, is_picture, stem
from ganstack.data.record import Dataset, Problem
from ganstack.data.sources import columns, leftovers, table, workbook
from ganstack.data.sources.aside import set_aside
from ganstack.data.sources.attributes import annotate, with_classes
from ganstack.data.sources.collect import Collection, split_called
from ganstack.data.sources.layouts import (
    coco,
    cub,
    hdf5,
    loose,
    lsun,
    parquet,
    stackgan,
    tfrecord,
    unpacked,
    webdataset,
)
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

Layout = Callable[[Tree, str], Collection | None]

# These look for files at fixed places, so they are tried again inside a wrapping folder.
_INDEXED: tuple[Layout, ...] = (unpacked.read, stackgan.read, cub.read)
_PACKED: tuple[Layout, ...] = (lsun.read, parquet.read, webdataset.read, hdf5.read, tfrecord.read)
_LOOSE: tuple[Layout, ...] = (coco.read, loose.read)
_FEW_PICTURES = 3
"""Beside shards, so few are strays. With more, the shards are."""
_EXAMPLES = 5
_CAPTION_FOLDER = "annot|caption|label|meta|te?xt"
"""Only from such a folder do we look one level up, where anything at all might lie."""

_GET_BIRDS = (
    " The photos are CUB-200-2011 (https://www.vision.caltech.edu/datasets/cub_200_2011/), and "
    "their captions and splits come from https://github.com/hanzhanggit/StackGAN-v2#dependencies. "
    "Run `ganstack data get birds` to fetch them. `ganstack --cfg demo` needs no data."
)


def open_dataset(
    location: str | Path, name: str = "", *, skip_unread: bool = False, attributes: bool = False
) -> Dataset:
    """List and parse a data set, decoding no picture.

    `name` is DATASET_NAME, which matters only where the content leaves a choice. A file that may
    hold data and is not read is an error, unless `skip_unread`. With `attributes`, records get
    those.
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
            f"{path}: found no data in it. Expected pictures (JPEG, PNG, HEIC and so on), "
            "a table of their captions, WebDataset shards, Parquet, HDF5, TFRecords, an LSUN "
            f"LMDB or a zip.{advice}"
        )
    if attributes:
        annotate(found)
    dataset = with_classes(found.dataset(path)) if attributes else found.dataset(path)
    unread = leftovers.settle(found.trees, [record.key for record in dataset.records])
    files = leftovers.kinds_of_files(found.trees)
    if unread and not skip_unread:
        used = ", ".join([kind.example for kind in files if kind.fate == "read"][:_EXAMPLES])
        raise GanstackError(
            f"{path} is read as {found.layout}, from files such as {used}. That leaves out:\n"
            f"{_by_cause(unread)}\nMove out what is no part of the data, point --data_dir at the "
            "part that you mean, or go on without them: --set DATA.SKIP_BAD=true "
            "(--skip_bad for `score` and `data`)"
        )
    if unread:
        log.warning("These files are not read:\n%s", _by_cause(unread))
    return replace(dataset, files=files, unread=unread)


def _by_cause(unread: list[Problem]) -> str:
    groups = grouped(unread, lambda problem: problem.cause).values()
    return "\n".join(f"  {first_few(group)}" for group in groups)


def _builtin(location: str) -> Dataset:
    match = re.fullmatch(r"builtin:(birds|squares|two_squares)(?::([1-9][0-9]{0,8}))?", location)
    if match is None:
        raise GanstackError(
            f"{location}: the built-in data is builtin:birds, builtin:squares or "
            "builtin:two_squares. Add a number of pictures as in builtin:birds:COUNT."
        )
    from ganstack.data.drawn import drawn_birds
    from ganstack.data.squares import drawn_pairs, drawn_squares

    draw = {"birds": drawn_birds, "squares": drawn_squares, "two_squares": drawn_pairs}[match[1]]
    return draw(int(match[2]) if match[2] else None)


def _read_tree(whole: Tree, name: str) -> Collection | None:
    tree = set_aside(whole)
    few = len(tree.pictures) <= _FEW_PICTURES or leftovers.are_illustrations(tree.pictures)
    found = _read_indexed(tree, name) or _first(_PACKED + _LOOSE if few else _LOOSE, tree, name)
    if found:
        found.trees.insert(0, whole)
        _pass_over_indexes(tree, found)
    elif unread := leftovers.settle([whole], ()):
        raise GanstackError(f"{tree.place()}: found no data that can be read:\n{_by_cause(unread)}")
    return found


def _read_indexed(tree: Tree, name: str) -> Collection | None:
    """At the top, or inside the one folder there."""
    tops = {file.partition("/")[0] for file in tree.names if "/" in file}
    if (found := _first(_INDEXED, tree, name)) or len(tops) != 1 or split_called(top := min(tops)):
        return found
    indexes = tree.ending("/filenames.pickle", "/bounding_boxes.txt", f"/{unpacked.MARKER}")
    return _read_indexed(tree.rest(f"{top}/"), name) if indexes else None


def _pass_over_indexes(tree: Tree, found: Collection) -> None:
    """img2dataset repeats the captions of each shard in a Parquet file of the same name."""
    for file in tree.unaccounted(tree.ending(".parquet")):
        if tree.find(f"{stem(file)}.tar") or tree.find(f"{stem(file)}_stats.json"):
            captioned = any(item.captions for item in found.all_items())
            if captioned or not columns.caption_columns(parquet.column_names(tree, file)):
                tree.pass_over([file], "the index of a shard")


def _first(layouts: tuple[Layout, ...], tree: Tree, name: str) -> Collection | None:
    return next((found for layout in layouts if (found := layout(tree, name))), None)


def _read_file(path: Path, name: str) -> Collection | None:
    """A lone file is the train split, unless it is an archive of a folder with its own."""
    with path.open("rb") as file:
        head = file.read(262)
    ending = path.name.lower()
    labels = (tfrecord if ending.endswith(tfrecord.ENDINGS) else hdf5).labels_file(path.name)
    beside = [n for n in (path.name, labels) if path.with_name(n).exists()]
    alone = Tree(Folder(path.parent), beside)
    if ending.endswith(workbook.ENDINGS) or table.is_metadata(ending):
        return _read_caption_file(path.absolute())
    if head.startswith(b"PK\x03\x04") or ending.endswith(".zip"):
        return _read_tree(Tree(Zip(path)), name)
    if head[257:] == b"ustar" or ending.endswith(TAR_ENDINGS):
        return webdataset.read_shard(tar := Tree(Tar(path))) or _read_tree(tar, name)
    for layout in (parquet, hdf5, tfrecord):
        if head.startswith(layout.SIGNATURE) or ending.endswith(layout.ENDINGS):
            if found := layout.read(alone, name, [path.name]):
                return found
            raise GanstackError(f"{path}: {alone.doubts[path.name]}.")
    if is_picture(ending):
        raise GanstackError(f"{path}: this is one picture. Point --data_dir at its folder.")
    if ending.endswith(table.ENDINGS):
        return _read_caption_file(path.absolute())
    return lsun.read(alone, name)


def _read_caption_file(path: Path) -> Collection | None:
    """The pictures lie below the file's folder or, as COCO has them, in folders beside it."""
    tree = Tree(Folder(path.parent))
    if not tree.pictures and re.search(_CAPTION_FOLDER, path.parent.name.lower()):
        tree = Tree(Folder(path.parent.parent))
    file = path.relative_to(tree.storage.path).as_posix()
    is_coco = file.lower().endswith(".json") and coco.has_captions(tree, file)
    found = coco.read_files(tree, [file]) if is_coco else loose.read_table(tree, file)
    if found and not found.items["train"]:
        found.items["train"] = found.items.pop("validation", []) + found.items.pop("test", [])
    return found
