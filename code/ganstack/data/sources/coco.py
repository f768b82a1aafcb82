"""COCO's caption JSON, with the pictures in folders such as `train2017/`."""

import logging
import re
from collections import defaultdict
from typing import Any

from ganstack.data.sources.collect import Collection, Item, split_mentioned
from ganstack.data.sources.rows import parse_json
from ganstack.data.sources.table import candidates
from ganstack.data.tables import MAX_TABLE_BYTES, clean_captions
from ganstack.data.tree import Finder, Tree, base, parent, stem
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

# COCO's other annotations, which run to hundreds of megabytes.
_NOT_CAPTIONS = ("instances_", "person_keypoints_", "image_info_", "stuff_", "panoptic_")


def read(tree: Tree, name: str) -> Collection | None:
    files = [
        file
        for file in candidates(tree)
        if file.lower().endswith(".json") and not base(file).startswith(_NOT_CAPTIONS)
    ]
    return read_files(tree, _one_year(tree, files))


def _one_year(tree: Tree, files: list[str]) -> list[str]:
    """The 2014 and 2017 editions divide the same pictures differently, so they must not mix."""
    years = {file: m[1] for file in files if (m := re.search(r"(20[0-9]{2})\.json$", file))}
    if len(set(years.values())) < 2:
        return files
    folders = " ".join(set(map(parent, tree.pictures)))
    year = max(years.values(), key=lambda year: (year in folders, year))
    log.info("Using the %s edition of the captions in %s.", year, tree.place())
    return [file for file in files if years.get(file, year) == year]


def read_files(tree: Tree, files: list[str]) -> Collection | None:
    splits = {}
    for file in files:
        # Both words are ASCII, but UTF-16 has a zero between the letters.
        raw = tree.read(file, min(tree.size(file), MAX_TABLE_BYTES)).replace(b"\0", b"")
        if b'"annotations"' in raw and b'"caption"' in raw:
            splits[file] = split_mentioned(file) or "train"
    if not splits:
        return None
    entries = {file: _entries(tree, file, split) for file, split in splits.items()}
    # People often fetch all the annotations, but the pictures of only one split.
    present = [file for file in entries if any(there for _, there in entries[file])]
    found = Collection("COCO captions")
    for file in entries:
        if present and file not in present:
            log.warning("%s is left out: none of its pictures is there.", tree.place(file))
            continue
        for item, _ in entries[file]:
            found.add(splits[file], item)
    return found


def _entries(tree: Tree, file: str, split: str) -> list[tuple[Item, bool]]:
    """Each picture, and whether it is there."""
    place = tree.place(file)
    content = parse_json(tree.text(file, MAX_TABLE_BYTES), place)
    captions: dict[str, list[Any]] = defaultdict(list)
    try:
        names = {str(image["id"]): image["file_name"].strip() for image in content["images"]}
        for annotation in content["annotations"]:
            captions[str(annotation["image_id"])].append(annotation.get("caption"))
    except (KeyError, TypeError, AttributeError) as error:
        raise GanstackError(
            f"{place}: COCO captions need `images`, each with `id` and `file_name`, and "
            f"`annotations`, each with `image_id` and `caption` ({type(error).__name__}: {error})."
        ) from error
    if strays := captions.keys() - names.keys():
        log.warning("%s: %d captioned ids are not among its images.", place, len(strays))
    folders = {folder: split_mentioned(folder) for folder in set(map(parent, tree.pictures))}
    own = sorted(folder for folder in folders if folders[folder] == split)
    others = [name for name in tree.pictures if folders[parent(name)] in (split, None)]
    finder = Finder(others or tree.pictures)
    likely = [*own[:8], parent(file)]
    entries = []
    for number, reference in names.items():
        reference = reference.replace("\\", "/").removeprefix("./")
        name = finder.find(reference, likely)
        texts = clean_captions(captions[number], f"{place}, image {number}")
        # The key has as many folders as the JSON gives, and the spelling of the real file.
        key = stem("/".join((name or reference).split("/")[-1 - reference.count("/") :]))
        entries.append((Item(key, tree.blob(name or likely[0] + reference), texts), bool(name)))
    return entries
