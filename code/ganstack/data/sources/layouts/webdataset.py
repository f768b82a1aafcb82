"""WebDataset shards: tars in which the files of a sample share a name up to its first dot."""

import io
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np

from ganstack.data.reading.storage import TAR_ENDINGS, Tar
from ganstack.data.reading.tables import MAX_LINES_BYTES, caption_lines
from ganstack.data.reading.tree import SIDECAR_ENDINGS, Tree, base, is_picture, parent, stem
from ganstack.data.record import Box
from ganstack.data.sources import columns, sidecars, table
from ganstack.data.sources.collect import Collection, Item, split_mentioned
from ganstack.data.sources.layouts import loose
from ganstack.data.sources.layouts.stackgan import EMBEDDING_FILES
from ganstack.data.sources.rows import parse_json
from ganstack.errors import GanstackError

PACK_VERSION = 1
"""The newest form of the `.json` members that `ganstack data pack` writes."""

_CLASS_ENDINGS = ("cls2", "class", "index", "inx", "id", "label")
"""What the webdataset library also decodes as a whole number."""


def read(tree: Tree, name: str) -> Collection | None:
    samples = Samples("WebDataset shards")
    for shard in tree.ending(*TAR_ENDINGS):
        members = Tree(Tar(tree.file(shard), Path(tree.place(shard))))
        if not members.pictures:
            continue
        tree.use(shard, "shards")
        split = split_mentioned(shard)
        if is_shard(members):
            samples.add_shard(members, split or "train")
        else:
            samples.add_folder(members, split, name)
    return samples if samples.trees else None


def is_shard(tar: Tree) -> bool:
    """Whether samples are all there is to a tar. If not, it is a folder that someone packed."""
    tables = set(table.candidates(tar))
    described = any(member not in tables for member in tar.ending(".cls", ".json"))
    flat = not any("/" in member for member in tar.names)
    return bool(tar.pictures) and (described or (flat and not tables))


class Samples(Collection):
    def __init__(self, layout: str) -> None:
        super().__init__(layout)
        self._arrays: dict[tuple[str, str], dict[int, tuple[Tree, str]]] = defaultdict(dict)
        """For a split and a kind of embedding, the file of each row."""

    def add_folder(self, members: Tree, split: str | None, name: str) -> None:
        """A tar among the shards that has tables or folders of its own."""
        self.trees.append(members)
        if inner := loose.read(members, name):
            self.problems += inner.problems
            for own, items in inner.items.items():
                self.items[split if split and own == "train" else own] += items

    def add_shard(self, shard: Tree, split: str) -> None:
        self.trees.append(shard)
        samples: dict[str, dict[str, str]] = defaultdict(dict)
        for member in shard.storage.names():  # In the order of the archive.
            key, _, ending = base(member).partition(".")
            samples[parent(member) + key][ending.lower()] = member
        for key, files in samples.items():
            pictures = [ending for ending in files if is_picture(f".{ending}")]
            if plain := [ending for ending in pictures if "." not in ending]:
                others = [files[ending] for ending in pictures if ending != plain[0]]
                shard.pass_over(others, "a second picture of a sample, such as its mask")
                self.add_sample(shard, split, key, files[plain[0]], files)
                continue
            # A tar made with no thought of the convention has names such as `photo.v2.jpg`.
            for ending in pictures:
                prefix = f"{stem(ending)}."
                own = {e: m for e, m in files.items() if "." not in e or len(pictures) == 1}
                own |= {e.removeprefix(prefix): m for e, m in files.items() if e.startswith(prefix)}
                self.add_sample(shard, split, stem(files[ending]), files[ending], own)

    def add_sample(
        self, shard: Tree, split: str, key: str, picture: str, files: dict[str, str]
    ) -> None:
        """`files` are those of the sample, by ending."""
        item = Item(key, shard.picture(picture))
        details = None
        with self.one_item():
            if "json" in files:
                shard.use(files["json"], "keys, classes and boxes")
            text = shard.sidecar(files["json"], MAX_LINES_BYTES) if "json" in files else "{}"
            details = parse_json(text, shard.place(files.get("json", ""))) or {}
        if details is None:
            return
        version = details.get("ganstack") if isinstance(details, dict) else None
        if version is not None and (not isinstance(version, int) or version > PACK_VERSION):
            raise GanstackError(
                f"{shard.storage.path}: it was packed in format {version}, and this ganstack reads "
                f"up to format {PACK_VERSION}. Upgrade ganstack."
            )
        ours = ("txt", "json") if version else ()
        described = {
            m for e, m in files.items() if e not in ours and m.lower().endswith(SIDECAR_ENDINGS)
        }
        with self.one_item():
            if version and "txt" in files:  # These captions were cleaned before they were packed.
                shard.use(files["txt"], "captions")
                text = shard.sidecar(files["txt"], MAX_LINES_BYTES)
                item.captions = caption_lines(text, shard.place(files["txt"]))
            sidecars.describe(item, shard, described)
            for member in (files[e] for e in _CLASS_ENDINGS if e in files and item.label is None):
                shard.use(member, "classes")
                item.label = columns.class_label(shard.text(member, MAX_LINES_BYTES))
            if version:
                self._add_our_details(item, details, shard.place(files["json"]))
            row = len(self.items[split])
            self.add(split, item)
            for kind in EMBEDDING_FILES:
                if member := files.get(f"{kind}.npy", ""):
                    shard.use(member, "embeddings")
                    if len(self.items[split]) > row:
                        self._arrays[split, kind][row] = shard, member
                        if split not in self.embeddings:
                            self.embeddings[split] = cache(partial(self._embeddings, split))

    def _add_our_details(self, item: Item, details: dict[str, object], place: str) -> None:
        item.key = str(details.get("key", item.key))
        item.box = _box(details.get("box"), place)
        if class_name := details.get("class_name"):
            if isinstance(item.label, int):
                self.class_names[item.label] = str(class_name)
            else:
                item.label = str(class_name)

    def _embeddings(self, split: str, kind: str) -> np.ndarray | None:
        if not (files := self._arrays.get((split, kind))):
            return None
        table = None
        for row, item in enumerate(self.items[split]):
            if row not in files:
                raise GanstackError(
                    f"{item.picture.name}: it has no .{kind}.npy, as the other pictures do. "
                    "Add its embeddings, or remove it."
                )
            tree, name = files[row]
            try:
                array = np.load(io.BytesIO(tree.read(name, tree.size(name))), allow_pickle=False)
                if table is None:
                    table = np.empty((len(self.items[split]), *array.shape), np.float32)
                if (
                    array.ndim != 2
                    or array.shape != table.shape[1:]
                    or not np.isfinite(array).all()
                ):
                    raise ValueError
                table[row] = array
            except (ValueError, TypeError, EOFError, MemoryError) as error:
                raise GanstackError(
                    f"{tree.place(name)}: expected finite numbers in the shape captions x size, "
                    "the same for each picture. Pack the data again."
                ) from error
        return table


def _box(value: object, place: str) -> Box | None:
    match value:
        case None:
            return None
        case [int(x), int(y), int(width), int(height)] if width > 0 and height > 0:
            return x, y, width, height
    raise GanstackError(f"{place}: `box` must be x, y, width and height, in whole pixels.")
