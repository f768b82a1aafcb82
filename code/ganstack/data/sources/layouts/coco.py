"""COCO's caption JSON, with the pictures in folders such as `train2017/`."""

import logging
import re
from collections import defaultdict
from typing import Any

from ganstack.data.reading.captions import cell_captions
from ganstack.data.reading.finder import Finder
from ganstack.data.reading.tables import MAX_TABLE_BYTES
from ganstack.data.reading.tree import Tree, base, parent, stem
from ganstack.data.record import Problem
from ganstack.data.sources.collect import Collection, Item, pass_over_bare_tests, split_mentioned
from ganstack.data.sources.rows import parse_json
from ganstack.data.sources.table import candidates
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

# COCO's other annotations, which run to hundreds of megabytes.
_NOT_CAPTIONS = ("instances_", "person_keypoints_", "image_info_", "stuff_", "panoptic_")
_OTHER_TASK = "annotations for another task"


def read(tree: Tree, name: str) -> Collection | None:
    files = [file for file in candidates(tree) if file.lower().endswith(".json")]
    tree.pass_over([f for f in files if base(f).startswith(_NOT_CAPTIONS)], _OTHER_TASK)
    files = [file for file in tree.unaccounted(files) if has_captions(tree, file)]
    found = read_files(tree, _one_year(tree, files))
    if found:
        pass_over_bare_tests(tree)
    return found


def has_captions(tree: Tree, file: str) -> bool:
    # The words are ASCII, but UTF-16 has a zero between the letters.
    raw = tree.head(file, MAX_TABLE_BYTES).replace(b"\0", b"")
    if b'"annotations"' not in raw or b'"images"' not in raw:
        return False
    if b'"caption"' not in raw and b'"bbox"' in raw:
        tree.pass_over([file], _OTHER_TASK)
    return b'"caption"' in raw


def _one_year(tree: Tree, files: list[str]) -> list[str]:
    """The 2014 and 2017 editions divide the same pictures differently, so they must not mix."""
    years = {file: m[1] for file in files if (m := re.search(r"(20[0-9]{2})\.json$", file))}
    if len(set(years.values())) < 2:
        return files
    folders = " ".join(set(map(parent, tree.pictures)))
    year = max(years.values(), key=lambda year: (year in folders, year))
    log.info("Using the %s edition of the captions in %s.", year, tree.place())
    others = tuple(f"{other}/" for other in set(years.values()) - {year})
    unused = [file for file in files if years.get(file, year) != year]
    unused += [name for name in tree.pictures if parent(name).endswith(others)]
    tree.pass_over(unused, f"the {year} edition is used")
    return tree.unaccounted(files)


def read_files(tree: Tree, files: list[str]) -> Collection | None:
    if not files:
        return None
    found = Collection("COCO captions")
    splits = {file: split_mentioned(file) or "train" for file in files}
    entries = {file: _entries(tree, file, split, found) for file, split in splits.items()}
    # People often fetch all the annotations, but the pictures of only one split.
    present = [file for file in entries if any(there for _, there in entries[file])]
    for file in entries:
        if present and file not in present:
            log.warning("%s is left out: none of its pictures is there.", tree.place(file))
            tree.pass_over([file], "none of its pictures is there")
            continue
        tree.use(file, "captions")
        for item, _ in entries[file]:
            found.add(splits[file], item)
    return found


def _entries(tree: Tree, file: str, split: str, found: Collection) -> list[tuple[Item, bool]]:
    """Each picture, and whether it is there."""
    place = tree.place(file)
    content = parse_json(tree.text(file), place)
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
        cause = f"{len(strays):,} captioned ids, such as {min(strays)}, are not among its images"
        found.problems.append(Problem(place, cause))
    folders = {folder: split_mentioned(folder) for folder in set(map(parent, tree.pictures))}
    own = sorted(folder for folder in folders if folders[folder] == split)
    others = [name for name in tree.pictures if folders[parent(name)] in (split, None)]
    finder = Finder(others or tree.pictures)
    likely = [*own[:8], parent(file)]
    entries = []
    names = {number: name.replace("\\", "/").removeprefix("./") for number, name in names.items()}
    pictures = finder.find_all(names.values(), likely)
    for number, reference in names.items():
        name = pictures[reference]
        texts = cell_captions(captions[number], f"{place}, image {number}")
        # The key has as many folders as the JSON gives, and the spelling of the real file.
        key = stem("/".join((name or reference).split("/")[-1 - reference.count("/") :]))
        entries.append((Item(key, tree.picture(name or likely[0] + reference), texts), bool(name)))
    return entries
