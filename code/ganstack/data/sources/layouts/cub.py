"""The bare CUB folder that FineGAN reads: `images.txt`, `bounding_boxes.txt` and `images/`."""

import math
import re
from collections.abc import Iterator

from ganstack.data.reading.finder import Finder
from ganstack.data.reading.tables import numbered_lines
from ganstack.data.reading.tree import Tree, is_picture, owner, stem
from ganstack.data.record import Box
from ganstack.data.sources.collect import Collection, Item
from ganstack.data.sources.columns import class_label
from ganstack.data.sources.sidecars import caption_file
from ganstack.errors import GanstackError

FOLDERS = ("CUB_200_2011/", "")
PICTURE_FOLDERS = tuple(f"{folder}images/" for folder in FOLDERS)
TEXT_FOLDERS = ("text/", "text_c10/")

_EXTRAS = re.compile(
    r"(CUB_200_2011/)?((attributes|parts)(/.*|\.txt)|"
    r"(classes|image_class_labels|train_test_split)\.txt)"
)
_ROW = re.compile(r'"?([0-9]{1,18})(?:\.0+)?"?(?:\s*[,;|]\s*|\s+)(.*)')


def read(tree: Tree, name: str) -> Collection | None:
    boxes = read_boxes(tree)
    if boxes is None:
        return None
    found = Collection("CUB folder")
    pictures, texts = Finder(tree.pictures), Finder(tree.ending(".txt"))
    names = pictures.find_all(boxes, PICTURE_FOLDERS)
    files = texts.find_all((f"{key_of(path)}.txt" for path in boxes), TEXT_FOLDERS)
    labels = {} if all("/" in path for path in boxes) else _listed_classes(tree)
    for path, box in boxes.items():
        key, picture = key_of(path), tree.picture(names[path] or f"images/{path}")
        label = key.partition("/")[0] if "/" in key else labels.get(path)
        with found.one_item():
            text = files[f"{key}.txt"]
            captions = caption_file(tree, text) if text else ()
            found.add("train", Item(key, picture, captions, label, box))
    pass_over_second_texts(tree)
    return found


def pass_over_second_texts(tree: Tree) -> None:
    """AttnGAN's `text/` and StackGAN's `text_c10/` are two downloads of the same captions."""
    texts = [name for name in tree.ending(".txt") if name.startswith(TEXT_FOLDERS)]
    left = tree.unaccounted(texts)
    for folder in TEXT_FOLDERS:
        used = {owner(name) for name in set(texts).difference(left) if name.startswith(folder)}
        spare = [name for name in left if not name.startswith(folder) and owner(name) in used]
        tree.pass_over(spare, f"the captions in {folder} are used")


def _listed_classes(tree: Tree) -> dict[str, int | str | None]:
    """By path, for pictures that lie in no folder of their class."""
    index, table = tree.ending("images.txt"), tree.ending("image_class_labels.txt")
    if not table:
        return {}
    tree.use(table[0], "classes")
    labels = {number: class_label(rest) for number, rest, _ in _rows(tree, table[0], "id class")}
    return {_path(path): labels.get(n) for n, path, _ in _rows(tree, index[0], "id path")}


def _path(cell: str) -> str:
    return cell.strip('"').replace("\\", "/").removeprefix("./")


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
    tree.use(index, "keys")
    tree.use(table, "boxes")
    extras = [name for name in tree.ending(".txt") if _EXTRAS.fullmatch(name)]
    tree.pass_over(extras, "CUB's annotations for classifiers")
    rows = _rows(tree, table, "id x y width height")
    boxes = {number: _box(rest, place) for number, rest, place in rows}
    paths = {}
    for number, path, place in _rows(tree, index, "id path"):
        if number not in boxes:
            raise GanstackError(
                f"{tree.place(table)}: it has no box for id {number} ({place}). Add that row."
            )
        paths[_path(path)] = boxes[number]
    return paths


def _rows(tree: Tree, name: str, form: str) -> Iterator[tuple[int, str, str]]:
    """The id, the rest and the place of each row. Titles above the first row are passed over."""
    seen: set[int] = set()
    file = tree.place(name)
    for number, line in numbered_lines(tree.text(name)):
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
