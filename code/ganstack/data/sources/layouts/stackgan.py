"""The layout of StackGAN and AttnGAN: pickled lists of keys in `train/` and `test/`."""

import re
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from ganstack.data.lists import grouped
from ganstack.data.reading.embeddings import embeddings_in
from ganstack.data.reading.finder import Finder
from ganstack.data.reading.pickles import read_pickle
from ganstack.data.reading.tree import Tree, base, fold, owner, parent
from ganstack.data.sources.collect import Collection, Item, split_called
from ganstack.data.sources.layouts import cub
from ganstack.data.sources.sidecars import caption_file
from ganstack.errors import GanstackError, suggestion

EMBEDDING_FILES = {
    "cnn-rnn": "char-CNN-RNN-embeddings.pickle",
    "cnn-gru": "char-CNN-GRU-embeddings.pickle",
    "skip-thought": "skip-thought-embeddings.pickle",
    "speech": "speech-embeddings.pickle",
    "bag-of-words": "char_textbows.pickle",
}
# What else the downloads of the originals and their heirs hold.
_EXTRAS = re.compile(
    r"[0-9]+images\.pickle|captions(_\w+)?\.pickle|captions_(train|val)2014\.json|.*fid.*\.npz|"
    r"(train|val|trainval|test)(classes|ids)\.txt|imagelabels\.mat|setid\.mat|coco_val2014_.*"
)


def read(tree: Tree, name: str) -> Collection | None:
    files = [file for file in tree.ending("/filenames.pickle") if file.count("/") == 1]
    lists = {split: file for file in files if (split := split_called(parent(file)))}
    if not lists:
        return None
    found = Collection("StackGAN layout")
    boxes = {fold(cub.key_of(path)): box for path, box in (cub.read_boxes(tree) or {}).items()}
    keys = {split: _keys(tree, listing) for split, listing in lists.items()}
    everything = [key for own in keys.values() for key in own]
    pictures = Finder(tree.pictures).find_all((f"{k}.jpg" for k in everything), cub.PICTURE_FOLDERS)
    texts = Finder(tree.unaccounted(tree.ending(".txt")))
    files_of = texts.find_all((f"{key}.txt" for key in everything), cub.TEXT_FOLDERS)
    for split, listing in lists.items():
        folder, count = parent(listing), len(keys[split])
        tree.use(listing, "splits")
        labels = _labels(tree, folder, count)
        pickled = cache(partial(_pickled_captions, tree, split, count))
        found.embeddings[split] = cache(partial(_embeddings, tree, folder, count))
        for file in filter(None, (tree.find(folder + f) for f in EMBEDDING_FILES.values())):
            tree.use(file, "embeddings")
        for row, (key, label) in enumerate(zip(keys[split], labels, strict=True)):
            expected = f"{cub.PICTURE_FOLDERS[0 if boxes else 1]}{key}.jpg"
            picture = tree.picture(pictures[f"{key}.jpg"] or expected)
            text = files_of[f"{key}.txt"] or _filed_by_class(texts, key, label)
            spare = () if text else pickled()[row]
            with found.one_item():
                captions = caption_file(tree, text) if text else spare
                found.add(split, Item(key, picture, captions, label, boxes.get(fold(key)), row))
    found.class_names = _class_names(found)
    cub.pass_over_second_texts(tree)
    _pass_over_extras(tree, {base(key) for key in boxes.keys() - set(map(fold, everything))})
    return found


def _filed_by_class(texts: Finder, key: str, label: int | str | None) -> str | None:
    """The flowers' captions lie in `text_c10/class_00001/` and so on."""
    return texts.find(f"class_{label:05}/{base(key)}.txt") if isinstance(label, int) else None


def _pass_over_extras(tree: Tree, indexed: set[str]) -> None:
    left = tree.unaccounted(tree.names)
    tree.pass_over([name for name in left if owner(name) in indexed], "in neither split")
    tree.pass_over(
        [n for n in left if _EXTRAS.fullmatch(fold(base(n)))], "not needed by the splits"
    )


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


def _labels(tree: Tree, folder: str, count: int) -> list[int | str | None]:
    name = tree.find(f"{folder}class_info.pickle")
    if name is None:
        return [None] * count
    labels = _list(tree, name, "class ids")
    tree.use(name, "classes")
    if np.array_equal(np.asarray(labels, object), range(len(labels))):
        del labels[count:]  # Mere numbering, which sets without classes make too long.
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


def _embeddings(tree: Tree, folder: str, count: int, kind: str) -> np.ndarray | None:
    if kind not in EMBEDDING_FILES:
        raise GanstackError(
            f"EMBEDDING_TYPE is {kind!r}, but must be one of {', '.join(EMBEDDING_FILES)}."
            + suggestion(kind, EMBEDDING_FILES)
        )
    name = tree.find(f"{folder}{EMBEDDING_FILES[kind]}")
    if name is None:
        return None
    content = read_pickle(tree.file(name), tree.place(name))
    array = embeddings_in(content, tree.place(name), "pictures x captions x size", (2, 3))
    _check_count(tree, name, len(array), count)
    return array[:, None] if array.ndim == 2 else array


def _pickled_captions(tree: Tree, split: str, count: int) -> list[tuple[str, ...]]:
    """The captions of each row, from AttnGAN's word numbers and vocabulary."""
    name = tree.find("captions.pickle")
    if name is None:
        return [()] * count
    tree.use(name, "captions")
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
    classes = grouped(found.all_items(), lambda item: item.label)
    folders = {
        label: {item.key.rpartition("/")[0] for item in items}
        for label, items in classes.items()
        if isinstance(label, int)
    }
    names = {label: min(own) for label, own in folders.items() if len(own) == 1 and min(own)}
    return names if len(set(names.values())) == len(names) else {}
