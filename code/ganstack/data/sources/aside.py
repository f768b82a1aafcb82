"""What lies among the data without being more of it: our own output, and second copies."""

import re
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from lzma import LZMAError

from ganstack.data.storage import TAR_ENDINGS, Folder, is_litter
from ganstack.data.tree import COMMON_ENDINGS, Tree, base, fold, parent, stem
from ganstack.files import OUR_CHUNK, cache_folder

_MEMBERS_CHECKED = 200
_MASKS = re.compile(r"(^|/)\w*(masks?|segmentations?|trimaps|pixelmaps|panoptic_\w+)/")
_PHOTOS = re.compile(r"(^|/)(\w*im(age|g)s?|(train|val)20[0-9]{2})/")


def set_aside(tree: Tree) -> Tree:
    """The rest of the tree."""
    for find, why in (
        (_runs, "ganstack's own output"),
        (_drawn, "ganstack's own output"),
        (_unpacked_archives, "already unpacked"),
        (_other_formats, "the same picture is there in a common format"),
        (_masks, "masks of the pictures"),
    ):
        if names := list(find(tree)):
            tree.pass_over(names, why)
            tree = tree.rest()
    return tree


def _runs(tree: Tree) -> Iterator[str]:
    """Run folders and the cache, as when the data folder is the working folder."""
    configs = {parent(name) for name in tree.ending("/config.yml")}
    marks = tuple(run + mark for run in configs for mark in ("metrics.jsonl", "Model/", "Log/"))
    marked = [name for name in tree.names if name.startswith(marks)]
    folders = [run for run in configs if any(name.startswith(run) for name in marked)]
    if isinstance(tree.storage, Folder):
        cache, top = cache_folder("").resolve(), tree.storage.path.resolve()
        if cache.is_relative_to(top):
            folders.append(f"{cache.relative_to(top).as_posix()}/")
    ours = tuple(folders)
    return (name for name in tree.names if name.startswith(ours))


def _drawn(tree: Tree) -> list[str]:
    """Our samples and sheets among other pictures. By themselves, samples are data to score."""

    def is_ours(name: str) -> bool:
        return bytes(4) + OUR_CHUNK in tree.head(name, 64)

    folders = defaultdict(list)
    for name in tree.pictures:
        if name.endswith(".png") and not tree.find(f"{stem(name)}.txt"):
            folders[parent(name)].append(name)
    ours: list[str] = []
    for names in folders.values():
        suspects = names if is_ours(names[0]) or is_ours(names[-1]) else []
        ours += filter(is_ours, suspects or [name for name in names if "sheet" in base(name)])
    films = [n for n in tree.pictures if ours and re.fullmatch(r"[0-9]+_.*animation\.gif", base(n))]
    ours += films
    if len(ours) < len(tree.pictures):
        return ours
    return [name for name in ours if re.search(r"sheet(_[0-9]+)?\.png$", name) or name in films]


def _unpacked_archives(tree: Tree) -> Iterator[str]:
    archives = tree.ending(".zip", *TAR_ENDINGS)
    loose = defaultdict(list)
    for name in tree.names if archives else ():
        loose[base(name)].append(name)

    def is_there(member: str, size: int) -> bool:
        # A caption may have been corrected since.
        same = loose.get(base(member), [])
        return any(member.endswith(".txt") or tree.size(name) == size for name in same)

    for archive in archives:
        count = 0
        # If it is damaged, whoever reads it says so.
        with suppress(
            OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, LZMAError
        ):
            for member, size in islice(_members(tree, archive), _MEMBERS_CHECKED):
                if not any(map(is_litter, member.removeprefix("./").split("/"))):
                    if not is_there(member, size):
                        break
                    count += 1
            else:
                if count:
                    yield archive


def _members(tree: Tree, archive: str) -> Iterator[tuple[str, int]]:
    if archive.lower().endswith(".zip"):
        with zipfile.ZipFile(tree.file(archive)) as zipped:
            files = [info for info in zipped.infolist() if not info.is_dir()]
            spread = files[:: len(files) // _MEMBERS_CHECKED + 1]
            yield from ((info.filename, info.file_size) for info in spread)
    else:
        with tarfile.open(tree.file(archive)) as tar:
            yield from ((info.name, info.size) for info in tar if info.isfile())


def _other_formats(tree: Tree) -> list[str]:
    """Such as a HEIC file beside the JPEG that was made from it."""
    rare = [name for name in tree.pictures if not name.lower().endswith(COMMON_ENDINGS)]
    common = {stem(fold(name)) for name in set(tree.pictures).difference(rare)} if rare else ()
    return [name for name in rare if stem(fold(name)) in common]


def _masks(tree: Tree) -> list[str]:
    """Only beside a folder such as `images`, since `masks` may as well be a class."""
    folders = set(map(parent, tree.pictures))
    masks = {folder for folder in folders if _MASKS.search(fold(folder))}
    beside_photos = any(_PHOTOS.search(fold(folder)) for folder in folders - masks)
    # Inside the folder of photos, it is one of their classes.
    masks = {folder for folder in masks if beside_photos and not _PHOTOS.search(_above(folder))}
    return [name for name in tree.pictures if parent(name) in masks]


def _above(masks: str) -> str:
    return _MASKS.split(fold(masks))[0] + "/"
