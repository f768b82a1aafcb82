"""The layout of StackGAN and AttnGAN: pickled lists of keys in `train/` and `test/`."""

from collections import defaultdict
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from ganstack.data.pickles import read_pickle
from ganstack.data.sources import cub
from ganstack.data.sources.collect import Collection, Item, caption_file
from ganstack.data.tree import Finder, Tree, fold
from ganstack.errors import GanstackError, suggestion

EMBEDDING_FILES = {
    "cnn-rnn": "char-CNN-RNN-embeddings.pickle",
    "cnn-gru": "char-CNN-GRU-embeddings.pickle",
    "skip-thought": "skip-thought-embeddings.pickle",
    "speech": "speech-embeddings.pickle",
    "bag-of-words": "char_textbows.pickle",
}


def read(tree: Tree, name: str) -> Collection | None:
    lists = {s: f for s in ("train", "test", "val") if (f := tree.find(f"{s}/filenames.pickle"))}
    if not lists:
        return None
    found = Collection("StackGAN layout")
    boxes = {fold(cub.key_of(path)): box for path, box in (cub.read_boxes(tree) or {}).items()}
    pictures, texts = Finder(tree.pictures), Finder(tree.ending(".txt"))
    for split, listing in lists.items():
        keys = _keys(tree, listing)
        labels = _labels(tree, split, len(keys))
        pickled = cache(partial(_pickled_captions, tree, split, len(keys)))
        found.embeddings[split] = cache(partial(_embeddings, tree, split, len(keys)))
        for row, (key, label) in enumerate(zip(keys, labels, strict=True)):
            expected = f"{cub.PICTURE_FOLDERS[0 if boxes else 1]}{key}.jpg"
            picture = tree.blob(pictures.find(f"{key}.jpg", cub.PICTURE_FOLDERS) or expected)
            text = texts.find(f"{key}.txt", ("text/",))
            spare = () if text else pickled()[row]
            with found.one_item():
                captions = caption_file(tree, text) or spare
                found.add(split, Item(key, picture, captions, label, boxes.get(fold(key)), row))
    found.class_names = _class_names(found)
    return found


def _list(tree: Tree, name: str, of: str) -> list[Any]:
    content = read_pickle(tree.file(name), tree.place(name))
    if isinstance(content, np.ndarray):
        content = content.tolist()
    if not isinstance(content, list | tuple):
        raise GanstackError(
            f"{tree.place(name)}: expected a list of {of}, but found a {type(content).__name__}."
        )
    return list(content)


def _keys(tree: Tree, name: str) -> list[str]:
    keys = []
    for row, key in enumerate(_list(tree, name, "picture names"), 1):
        if not isinstance(key, str | bytes):
            raise GanstackError(
                f"{tree.place(name)}: expected picture names, but item {row} is of the type "
                f"{type(key).__name__}."
            )
        keys.append(cub.key_of(_text(key).strip().replace("\\", "/").removeprefix("./")))
    return keys


def _text(value: str | bytes) -> str:
    """Python 2's strings are UTF-8 bytes, which the unpickler hands over as Latin-1."""
    text = value.decode("latin1") if isinstance(value, bytes) else value
    with suppress(UnicodeError):
        return text.encode("latin1").decode()
    return text


def _labels(tree: Tree, split: str, count: int) -> list[int | str | None]:
    name = tree.find(f"{split}/class_info.pickle")
    if name is None:
        return [None] * count
    labels = _list(tree, name, "class ids")
    _check_count(tree, name, len(labels), count)
    try:
        return [_text(label) if isinstance(label, str | bytes) else int(label) for label in labels]
    except (TypeError, ValueError, OverflowError) as error:
        raise GanstackError(f"{tree.place(name)}: each class id must be one number.") from error


def _check_count(tree: Tree, name: str, rows: int, keys: int) -> None:
    if rows != keys:
        raise GanstackError(
            f"{tree.place(name)}: it has {rows:,} rows, but filenames.pickle beside it lists "
            f"{keys:,} pictures. Both must come from the same edition of the data."
        )


def _embeddings(tree: Tree, split: str, count: int, kind: str) -> np.ndarray | None:
    if kind not in EMBEDDING_FILES:
        raise GanstackError(
            f"EMBEDDING_TYPE is {kind!r}, but must be one of {', '.join(EMBEDDING_FILES)}."
            + suggestion(kind, EMBEDDING_FILES)
        )
    name = tree.find(f"{split}/{EMBEDDING_FILES[kind]}")
    if name is None:
        return None
    place = tree.place(name)
    expected = f"{place}: expected numbers in the shape pictures x captions x size"
    content = read_pickle(tree.file(name), place)
    try:
        array = np.asarray(content, dtype=np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise GanstackError(f"{expected}, with as many captions for each picture.") from error
    if array.ndim not in (2, 3) or not array.size:
        raise GanstackError(f"{expected}, but found the shape {array.shape}.")
    _check_count(tree, name, len(array), count)
    if not np.isfinite([array.min(), array.max()]).all():
        raise GanstackError(f"{place}: it holds NaN or infinity. Compute the embeddings again.")
    return array[:, None] if array.ndim == 2 else array


def _pickled_captions(tree: Tree, split: str, count: int) -> list[tuple[str, ...]]:
    """The captions of each row, from AttnGAN's word numbers and vocabulary."""
    name = tree.find("captions.pickle")
    if name is None:
        return [()] * count
    content = _list(tree, name, "train captions, test captions and two vocabularies")
    try:
        train, test, words, _ = content
        numbered = train if split == "train" else test
        captions = [" ".join(words[word] for word in caption if word) for caption in numbered]
    except (TypeError, ValueError, LookupError) as error:
        raise GanstackError(
            f"{tree.place(name)}: it is not AttnGAN's list of train captions, test captions and "
            "two vocabularies. Download it again, or remove it and supply text/."
        ) from error
    each, spare = divmod(len(captions), count)
    if spare:
        raise GanstackError(
            f"{tree.place(name)}: its {len(captions):,} {split} captions do not divide among "
            f"{count:,} pictures. Remove it and supply text/."
        )
    return [tuple(filter(None, captions[row * each : (row + 1) * each])) for row in range(count)]


def _class_names(found: Collection) -> dict[int, str]:
    """A class is named after its folder, if it has one to itself."""
    folders = defaultdict(set)
    for items in found.items.values():
        for item in items:
            if isinstance(item.label, int):
                folders[item.label].add(item.key.rpartition("/")[0])
    names = {label: min(own) for label, own in folders.items() if len(own) == 1 and min(own)}
    return names if len(set(names.values())) == len(names) else {}
