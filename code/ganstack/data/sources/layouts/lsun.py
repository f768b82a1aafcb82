"""LSUN: an LMDB of encoded pictures in each folder `<category>_<split>_lmdb`."""

from pathlib import Path
from weakref import WeakValueDictionary

from ganstack.data.reading.storage import file_stamp
from ganstack.data.reading.tree import Tree, base, parent
from ganstack.data.record import RowOf
from ganstack.data.sources.collect import Collection, Item, split_called
from ganstack.errors import GanstackError

_OPEN: WeakValueDictionary[Path, "_Database"] = WeakValueDictionary()


def read(tree: Tree, name: str) -> Collection | None:
    files = {file: _parse(parent(file)) for file in tree.ending(".mdb") if base(file) == "data.mdb"}
    if not files:
        return None
    category = _choose(tree, {category for category, _ in files.values()} - {""}, name)
    found = Collection(f"LSUN ({category})" if category else "LSUN")
    for file, (own, split) in files.items():
        tree.pass_over(filter(None, [tree.find(f"{parent(file)}lock.mdb")]), "LMDB's own file")
        if own != category:  # LSUN's `test_lmdb` mixes all the categories.
            tree.pass_over([file], f"the category is {category}")
        else:
            tree.use(file, "pictures")
            database = _database(tree.file(file).resolve(), tree.place(file))
            for row, key in enumerate(database.keys):
                found.add(split, Item(_readable(key), RowOf(database, row)))
    return found


def _parse(folder: str) -> tuple[str, str]:
    """The category and the split."""
    words = base(folder.rstrip("/")).removesuffix("_lmdb").split("_")
    split = split_called(words[-1])
    return "_".join(words[:-1] if split else words), split or "train"


def _choose(tree: Tree, categories: set[str], name: str) -> str:
    if name in categories or len(categories) < 2:
        return name if name in categories else min(categories, default="")
    begun = [category for category in categories if category.startswith(f"{name}_")]
    if len(begun) != 1:
        raise GanstackError(
            f"{tree.place()}: it holds several LSUN categories, and DATASET_NAME is {name!r}. "
            f"Set it to one of {', '.join(sorted(categories))}."
        )
    return begun[0]


def _readable(key: bytes) -> str:
    return key.decode() if key.replace(b"_", b"").replace(b"-", b"").isalnum() else key.hex()


def _database(path: Path, place: str) -> "_Database":
    """LMDB forbids opening a file twice in one process."""
    database = _OPEN.get(path)
    if database is None or database.stamp(0) != file_stamp(path):
        if database is not None:
            database.environment.close()
        database = _OPEN[path] = _Database(path, place)
    return database


class _Database:
    def __init__(self, path: Path, place: str) -> None:
        import lmdb

        self._place, self._stamp = place, file_stamp(path)
        try:
            self.environment = lmdb.open(
                str(path), subdir=False, readonly=True, lock=False, readahead=False
            )
            # The file is mapped, so reading past its end would kill the process.
            pages = self.environment.info()["last_pgno"] + 1
            if path.stat().st_size < pages * self.environment.stat()["psize"]:
                self.environment.close()
                raise lmdb.Error("it is shorter than its header says")
            with self.environment.begin() as transaction:
                self.keys: list[bytes] = list(transaction.cursor().iternext(values=False))
        except lmdb.Error as error:
            raise GanstackError(
                f"{place}: it is damaged, cut short or not an LMDB ({error}). Download it again."
            ) from error

    def name(self, row: int) -> str:
        return f"{self._place}, key {_readable(self.keys[row])}"

    def stamp(self, row: int) -> str:
        return self._stamp

    def read(self, row: int) -> bytes:
        import lmdb

        try:
            with self.environment.begin() as transaction:
                return transaction.get(self.keys[row], b"")
        except lmdb.Error as error:
            raise OSError(str(error)) from error
