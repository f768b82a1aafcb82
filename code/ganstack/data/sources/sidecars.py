"""The small files that belong to one picture: its captions, its class and its JSON."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ganstack.data.reading.captions import cell_captions, file_captions
from ganstack.data.reading.tree import (
    CAPTION_ENDINGS,
    SIDECAR_ENDINGS,
    Tree,
    base,
    fold,
    is_picture,
    owner,
    parent,
    stem,
)
from ganstack.data.sources import columns
from ganstack.data.sources.collect import Item, shared_folder
from ganstack.data.sources.rows import parse_json
from ganstack.errors import GanstackError

_WORD = "(?<![a-z])(?:{})s?(?![a-z])"
_FOR_TEXT = re.compile(
    _WORD.format("caption|te?xt|label|annotation|description|prompt|tag|meta|metadata|json")
)
_FOR_PICTURES = re.compile(_WORD.format("(?:jpeg)?image|img|pic|picture|photo|jpe?g|png"))
_VARIETY = re.compile(r"\.(?:[a-z]{2}|captions?|tags|prompt|short|long|supp[a-z-]*)\.\w+$")
"""As in `a.en.txt`, or Google Takeout's `a.jpg.supplemental-metadata.json`, which it may cut short.

Any other middle part may belong to the name of a missing picture.
"""


def caption_file(tree: Tree, name: str) -> tuple[str, ...]:
    tree.use(name, "captions")
    text, place = tree.sidecar(name), tree.place(name)
    if re.match(r'\s*\{\s*"[^"]*"\s*:', text):
        captions = _json_captions(parse_json(text, place), place)
    else:
        captions = file_captions(text, place)
    if not captions:
        tree.pass_over([name], "no language in it")
    return captions


def describe(item: Item, tree: Tree, files: Iterable[str]) -> None:
    """Add to `item` all that its files say."""
    for name in sorted(files, key=lambda name: _rank(name.lower())):
        if name.lower().endswith(CAPTION_ENDINGS):
            _add(item, caption_file(tree, name))
        elif name.lower().endswith(".cls"):
            tree.use(name, "classes")
            item.label = columns.class_label(tree.sidecar(name))
        else:
            _describe_by_json(item, tree, name)


def has_captions(tree: Tree, picture: str, files: Iterable[str]) -> bool:
    item = Item("", tree.picture(picture))
    with suppress(GanstackError):  # It is raised again when the picture is described.
        describe(item, tree, files)
    return bool(item.captions)


def _rank(name: str) -> tuple[int, str]:
    return next(n for n, ending in enumerate(SIDECAR_ENDINGS) if name.endswith(ending)), name


def _add(item: Item, captions: tuple[str, ...]) -> None:
    """Two files often hold the same caption, one of them broken into lines."""
    known = {*item.captions, " ".join(item.captions)}
    item.captions += tuple(caption for caption in captions if caption not in known)


def _describe_by_json(item: Item, tree: Tree, name: str) -> None:
    tree.use(name, "captions or classes")
    details = parse_json(tree.sidecar(name) or "{}", tree.place(name))
    captions = _json_captions(details, tree.place(name))
    fields = details if isinstance(details, dict) else {}
    labels = [columns.class_label(fields[key]) for key in columns.matching(fields, columns.LABEL)]
    _add(item, captions)
    if labels and item.label is None:
        item.label = labels[0]
    if captions or labels:
        return
    prose = [k for k, v in fields.items() if columns.is_prose([v]) and str(v).count(" ") > 2]
    if prose and not item.captions:
        tree.doubt(name, f"{prose[0]!r} in it may be the caption; if so, call it `caption`")
    else:
        tree.pass_over([name], "no caption or class in it")


def _json_captions(details: Any, place: str) -> tuple[str, ...]:
    if isinstance(details, dict):
        return cell_captions((details[k] for k in columns.caption_columns(list(details))), place)
    texts = details if isinstance(details, list) else [details]
    return cell_captions((text for text in texts if isinstance(text, str)), place)


def by_picture(tree: Tree) -> dict[str, list[str]]:
    """The files of each picture: beside it, or in a folder without pictures if they are surely its.

    A file that could be another picture's is nobody's, and so gets named as unread.
    """
    beside: dict[str, list[str]] = defaultdict(list)
    for picture in tree.pictures:
        for form in (fold(picture), stem(fold(picture))):
            beside[form].append(picture)
    found: dict[str, list[str]] = defaultdict(list)
    apart, with_pictures = [], set(map(parent, tree.pictures))
    for name in tree.unaccounted(tree.ending(*SIDECAR_ENDINGS)):
        path, variety = stem(fold(name)), _VARIETY.sub("", fold(name))
        if parent(name) not in with_pictures:
            apart.append(name)
        for picture in beside.get(path) or beside.get(variety, []):
            found[picture].append(name)
    for picture, name in _pairs_apart(tree.pictures, apart, alone=not found):
        found[picture].append(name)
    return found


def _pairs_apart(pictures: list[str], files: list[str], alone: bool) -> list[tuple[str, str]]:
    namesakes: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
    for picture in pictures if files else ():
        namesakes[owner(picture)].setdefault(_subjects(picture), []).append(picture)
    folders, rivals = defaultdict(set), defaultdict(set)
    for name in files:
        folders[parent(name)].add(owner(name))
        if _FOR_TEXT.search(fold(parent(name))):
            rivals[owner(name)].add(_subjects(name))
    common = set(_subjects(shared_folder(pictures)))
    pairs = []
    for name in files:
        groups, subjects = namesakes.get(owner(name), {}), _subjects(name)
        chosen = groups.get(subjects, [])
        if not chosen and len(groups) == 1:
            [(theirs, only)] = groups.items()
            mine, other = set(subjects) - common, set(theirs) - common
            if rivals[owner(name)] == {subjects}:
                chosen = only if mine <= other or other <= mine else []
            elif alone and len(folders) == 1 and folders[parent(name)] == namesakes.keys():
                chosen = only if not other else []  # Two folders that mirror each other.
        if is_picture(whole := stem(fold(base(name)))):
            chosen = [picture for picture in chosen if fold(base(picture)) == whole]
        if len(set(map(parent, chosen))) == 1:
            pairs += [(picture, name) for picture in chosen]
    return pairs


def _subjects(name: str) -> tuple[str, ...]:
    """Its folders, without the first that only says what kind of file lies in it."""
    parts = fold(name).split("/")[:-1]
    kinds = [
        n for n, part in enumerate(parts) if _FOR_TEXT.search(part) or _FOR_PICTURES.search(part)
    ]
    return tuple(part for n, part in enumerate(parts) if n not in kinds[:1])
