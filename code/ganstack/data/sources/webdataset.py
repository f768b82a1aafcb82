"""WebDataset shards: tars in which the files of a sample share a name up to its first dot."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

from ganstack.data.record import Box
from ganstack.data.sources import columns, table
from ganstack.data.sources.collect import Collection, Item, caption_file, split_mentioned
from ganstack.data.sources.rows import parse_json
from ganstack.data.storage import TAR_ENDINGS, Tar
from ganstack.data.tables import MAX_LINES_BYTES, clean_captions
from ganstack.data.tree import Tree, base, is_picture, parent, stem
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

PACK_VERSION = 1
"""The newest form of the `.json` members that `ganstack data pack` writes."""


def read(tree: Tree, name: str) -> Collection | None:
    shards = tree.ending(*TAR_ENDINGS)
    if not shards:
        return None
    found = Collection("WebDataset shards")
    for shard in shards:
        members = Tree(Tar(tree.file(shard), Path(tree.place(shard))))
        if not is_shard(members) and (others := table.candidates(members)):
            log.warning(
                "%s is read as a shard, so %s in it is not. To read it as a packed folder, "
                "point --data_dir at that archive.",
                *(tree.place(shard), others[0]),
            )
        add_shard(found, members, split_mentioned(shard) or "train")
    return found if found.items or found.problems else None


def is_shard(tar: Tree) -> bool:
    """Whether samples are all there is to a tar. If not, it is a folder that someone packed."""
    tables = set(table.candidates(tar))
    described = any(member not in tables for member in tar.ending(".cls", ".json"))
    flat = not any("/" in member for member in tar.names)
    return bool(tar.pictures) and (described or (flat and not tables))


def add_shard(found: Collection, shard: Tree, split: str) -> None:
    samples: dict[str, dict[str, str]] = defaultdict(dict)
    for member in shard.storage.names():  # In the order of the archive.
        key, _, ending = base(member).partition(".")
        samples[parent(member) + key][ending.lower()] = member
    for key, files in samples.items():
        pictures = [ending for ending in files if is_picture(f".{ending}")]
        if plain := [ending for ending in pictures if "." not in ending]:
            add_sample(found, shard, split, key, files[plain[0]], files)
            continue
        # A tar made with no thought of the convention has names such as `photo.v2.jpg`.
        for ending in pictures:
            prefix = stem(ending)
            own = {e: files.get(f"{prefix}.{e}") or files.get(e) for e in ("txt", "cls", "json")}
            sidecars = {e: member for e, member in own.items() if member}
            add_sample(found, shard, split, stem(files[ending]), files[ending], sidecars)


def add_sample(
    found: Collection, shard: Tree, split: str, key: str, picture: str, files: dict[str, str]
) -> None:
    item = Item(key, shard.blob(picture))
    details: Any = None
    with found.one_item():
        place = f"{shard.storage.path}/{files.get('json')}"
        content = shard.sidecar(files["json"], MAX_LINES_BYTES) if "json" in files else "{}"
        details = parse_json(content, place)
        details = details if isinstance(details, dict) else {}
    if details is None:
        return
    version = details.get("ganstack")
    if version is not None and (not isinstance(version, int) or version > PACK_VERSION):
        raise GanstackError(
            f"{shard.storage.path}: it was packed in format {version}, and this ganstack reads "
            f"up to format {PACK_VERSION}. Upgrade ganstack."
        )
    with found.one_item():
        item.captions = caption_file(shard, files.get("txt"))
        if not item.captions:
            named = columns.caption_columns(list(details))
            item.captions = clean_captions((details[column] for column in named), place)
        if "cls" in files:
            item.label = columns.class_label(shard.sidecar(files["cls"], MAX_LINES_BYTES))
        if version is not None:
            item.key = str(details.get("key", key))
            item.box = _box(details.get("box"), place)
            if class_name := details.get("class_name"):
                if isinstance(item.label, int):
                    found.class_names[item.label] = str(class_name)
                else:
                    item.label = str(class_name)
        found.add(split, item)


def _box(value: object, place: str) -> Box | None:
    match value:
        case None:
            return None
        case [int(x), int(y), int(width), int(height)] if width > 0 and height > 0:
            return x, y, width, height
    raise GanstackError(f"{place}: `box` must be x, y, width and height, in whole pixels.")
