"""Pictures with a table of captions: Hugging Face's `metadata` files, Flickr's, or one's own."""

import logging
import re
from collections import defaultdict
from functools import cache

from ganstack.data.record import Problem
from ganstack.data.sources import columns
from ganstack.data.sources.collect import (
    Collection,
    Item,
    shared_folder,
    split_called,
    split_mentioned,
)
from ganstack.data.sources.folders import CaptionFiles, place_pictures
from ganstack.data.sources.rows import Row, picture_name, read_rows
from ganstack.data.storage import is_safe
from ganstack.data.tables import MAX_TABLE_BYTES, numbered_lines
from ganstack.data.tree import Finder, Tree, base, fold, is_picture, parent, stem
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt", ".token")
_SAMPLE_ROWS = 50
_MAX_GUESSES = 50
_FLICKR_LISTS = {"flickr_8k.testimages.txt": "test", "flickr_8k.devimages.txt": "val"}


def read(tree: Tree, name: str) -> Collection | None:
    files = candidates(tree)
    metadata = [file for file in files if _is_metadata(file)]
    return read_files(tree, metadata or files, whole_folder=True)


def candidates(tree: Tree) -> list[str]:
    """The files that may be tables: not those that belong to one picture, nor whole crowds."""
    files = tree.ending(*ENDINGS)
    taken = {fold(stem(base(picture))) for picture in tree.pictures} if files else set()
    folders = defaultdict(list)
    for file in files:
        own = fold(stem(base(file)))
        # Flickr8k also ships each caption reduced to its lemmas.
        if own not in taken and not is_picture(own) and ".lemma." not in own:
            folders[parent(file)].append(file)
    depth = 2 + shared_folder(tree.names).count("/") if folders else 0
    return [
        file
        for group in folders.values()
        for file in group
        if _is_metadata(file) or (len(group) <= _MAX_GUESSES and file.count("/") <= depth)
    ]


def _is_metadata(file: str) -> bool:
    return base(file).lower() in ("metadata.csv", "metadata.jsonl")


def read_files(tree: Tree, files: list[str], whole_folder: bool) -> Collection | None:
    """With `whole_folder`, the tables are a guess, and pictures that none lists are kept too."""
    reader = _Reader(tree)
    used = [file for file in files if reader.read(file, guessed=whole_folder and not _sure(file))]
    if not used:
        return None
    hugging_face = _is_metadata(used[0])
    found = Collection("Hugging Face image folder" if hugging_face else "Caption table")
    found.problems = reader.problems
    items = reader.items
    if whole_folder:
        folders = tuple(map(parent, used)) if hugging_face else shared_folder(items)
        unlisted = [picture for picture in tree.pictures if picture not in items]
        items |= {name: Item("", tree.blob(name)) for name in unlisted if name.startswith(folders)}
        if elsewhere := [name for name in unlisted if name not in items]:
            log.info(
                "%s and %d more pictures are left out: no table covers their folder.",
                *(tree.place(elsewhere[0]), len(elsewhere) - 1),
            )
    listed, texts = _flickr_splits(tree), CaptionFiles(tree)
    for picture, (split, key) in place_pictures(list(items)).items():
        item = items[picture]
        with found.one_item():
            item.key, item.captions = key, item.captions or texts.captions(picture)
            found.add(reader.splits.get(picture) or listed.get(base(picture), split), item)
    return found


def _sure(file: str) -> bool:
    """Whether the name promises captions, so that a file which gives none is an error."""
    return bool(re.fullmatch(r"captions(\.\w+|_.*\.json)", base(file).lower())) or _is_metadata(
        file
    )


def _flickr_splits(tree: Tree) -> dict[str, str]:
    return {
        picture: _FLICKR_LISTS[base(file).lower()]
        for file in tree.ending(*_FLICKR_LISTS)
        if base(file).lower() in _FLICKR_LISTS
        for _, picture in numbered_lines(tree.text(file, MAX_TABLE_BYTES))
    }


class _Reader:
    """Gathers the rows of several tables by picture."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.items: dict[str, Item] = {}
        self.splits: dict[str, str] = {}
        self.problems: list[Problem] = []
        self._finder = cache(self._make_finder)

    def read(self, file: str, guessed: bool) -> bool:
        """Whether the file is a table of these pictures."""
        place = self.tree.place(file)
        try:
            rows = read_rows(self.tree.text(file, MAX_TABLE_BYTES), file, place)
        except GanstackError as error:
            if not guessed:
                raise
            log.warning("Not read as captions: %s", error)
            return False
        split = split_mentioned(base(file)) or split_called(base(parent(file)[:-1]))
        finder = self._finder(parent(file) if _is_metadata(file) else "", split)
        picture = _picture_column(rows, finder, parent(file))
        if picture is None:
            message = (
                f"{place}: no column of it names the pictures in {self.tree.place()}. It needs "
                "a header such as `file_name,caption`, and then a row for each caption."
            )
            if not guessed:
                raise GanstackError(message)
            if rows and columns.caption_columns(list(rows[0][1])):
                log.warning("Not read as captions: %s", message)
            return False
        chosen = columns.Columns.choose(picture, [row for _, row in rows[:_SAMPLE_ROWS]], place)
        if not chosen.captions and not chosen.label:
            return False
        earlier = {name: set(item.captions) for name, item in self.items.items()}
        captions: dict[str, list[str]] = defaultdict(list)
        for where, row in rows:
            reference = picture_name(row.get(picture) or "").replace("\\", "/")
            expected = parent(file) + reference.removeprefix("./")
            name = finder.find(reference, (parent(file), ""))
            if name is None and not (is_safe(expected) and is_picture(expected)):
                cause = f"{reference[:200]!r} names no picture in {self.tree.place()}. Correct it."
                self.problems.append(Problem(f"{place}, {where}", cause))
                continue
            if name is None:  # It would lie with the others, and says so when it is read.
                near = parent(next(reversed(self.items), expected))
                name = expected if "/" in reference else near + reference
            item = self.items.setdefault(name, Item("", self.tree.blob(name)))
            # The same table often comes in two formats.
            new = chosen.captions_of(row, f"{place}, {where}")
            captions[name] += [text for text in new if text not in earlier.get(name, ())]
            if item.label is None:
                item.label = chosen.label_of(row)
            if declared := chosen.split_of(row) or split:
                self.splits[name] = declared
        for name, texts in captions.items():
            self.items[name].captions += tuple(texts)
        return True

    def _make_finder(self, folder: str, split: str | None) -> Finder:
        """`train/1.jpg` and `test/1.jpg` may both exist: a table means the one of its own split."""
        pictures = self.tree.pictures
        pictures = [name for name in pictures if name.startswith(folder)] or pictures
        own = [name for name in pictures if split and split_mentioned(parent(name)) == split]
        return Finder(own or pictures)


def _picture_column(rows: list[Row], finder: Finder, folder: str) -> str | None:
    """The column whose cells name pictures that are there."""
    sample = [row for _, row in rows[:_SAMPLE_ROWS] + rows[:: len(rows) // _SAMPLE_ROWS + 1]]
    header = list(sample[0]) if sample else []
    named = columns.matching(header, columns.PICTURE)
    # Bare numbers could be anything, so they need a header that says what they are.
    for column, strict in [*((c, True) for c in named + header), *((c, False) for c in named)]:
        cells = [picture_name(row.get(column)) for row in sample]
        if any(finder.find(c, (folder, "")) for c in cells if is_picture(c) or not strict):
            return column
    return None
