"""The bare CUB folder that FineGAN reads: `images.txt`, `bounding_boxes.txt` and `images/`."""

import math
import re
from collections.abc import Iterator

from ganstack.data.record import Box
from ganstack.data.sources.collect import Collection, Item, caption_file
from ganstack.data.tables import MAX_TABLE_BYTES, numbered_lines
from ganstack.data.tree import Finder, Tree, is_picture, stem
from ganstack.errors import GanstackError

FOLDERS = ("CUB_200_2011/", "")
PICTURE_FOLDERS = tuple(f"{folder}images/" for folder in FOLDERS)

_ROW = re.compile(r'"?([0-9]{1,18})(?:\.0+)?"?(?:\s*[,;|]\s*|\s+)(.*)')


def read(tree: Tree, name: str) -> Collection | None:
    boxes = read_boxes(tree)
    if boxes is None:
        return None
    found = Collection("CUB folder")
    pictures, texts = Finder(tree.pictures), Finder(tree.ending(".txt"))
    for path, box in boxes.items():
        key = key_of(path)
        picture = pictures.find(path, PICTURE_FOLDERS) or f"images/{path}"
        label = key.partition("/")[0] if "/" in key else None
        with found.one_item():
            captions = caption_file(tree, texts.find(f"text/{key}.txt", ("",)))
            found.add("train", Item(key, tree.blob(picture), captions, label, box))
    return found


def key_of(path: str) -> str:
    return stem(path) if is_picture(path) else path


def read_boxes(tree: Tree) -> dict[str, Box] | None:
    """The box of each path in `images.txt`, paired by id. None if the two files are not there."""
    for folder in FOLDERS:
        index, table = tree.find(f"{folder}images.txt"), tree.find(f"{folder}bounding_boxes.txt")
        if index and table:
            break
    else:
        return None
    rows = _rows(tree, table, "id x y width height")
    boxes = {number: _box(rest, place) for number, rest, place in rows}
    paths = {}
    for number, path, place in _rows(tree, index, "id path"):
        if number not in boxes:
            raise GanstackError(
                f"{tree.place(table)}: it has no box for id {number} ({place}). Add that row."
            )
        paths[path.strip('"').replace("\\", "/").removeprefix("./")] = boxes[number]
    return paths


def _rows(tree: Tree, name: str, form: str) -> Iterator[tuple[int, str, str]]:
    """The id, the rest and the place of each row. Titles above the first row are passed over."""
    seen: set[int] = set()
    file = tree.place(name)
    for number, line in numbered_lines(tree.text(name, MAX_TABLE_BYTES)):
        line = line.rstrip(",;| \t")
        place = f"{file}, line {number}"
        if match := _ROW.fullmatch(line):
            if int(match[1]) in seen:
                raise GanstackError(f"{place}: the id {match[1]} is used twice. Give each its own.")
            seen.add(int(match[1]))
            yield int(match[1]), match[2], place
        elif seen and line and not line.startswith("#"):
            raise GanstackError(f"{place}: expected `{form}`, but found {line[:80]!r}.")
    if not seen:
        raise GanstackError(f"{file}: it has no row of the form `{form}`.")


def _box(text: str, place: str) -> Box:
    cells = re.findall(r'[^\s;|"]+', text)
    if len(cells) != 4:  # Only then are commas separators, and not decimal marks.
        cells = re.findall(r'[^\s,"]+', text)
    try:
        numbers = [float(cell.strip(",").replace(",", ".")) for cell in cells]
    except ValueError:
        numbers = []
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)):
        raise GanstackError(f"{place}: expected x, y, width and height, but found {text[:80]!r}.")
    x, y, width, height = numbers
    if min(numbers) >= 0 and 0 < max(numbers) <= 1:
        raise GanstackError(
            f"{place}: the box ({text}) is in fractions from 0 to 1, but boxes are in pixels. "
            "Multiply x and width by the picture's width, and y and height by its height."
        )
    if min(width, height) < 1:
        raise GanstackError(
            f"{place}: the box ({text}) is empty. Give x, y, width and height in pixels."
        )
    return int(x), int(y), int(width), int(height)
