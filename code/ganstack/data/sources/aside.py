"""What lies among the data without being more of it: our own output, and second copies."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from math import isqrt
from pathlib import Path

from ganstack.data.lists import grouped
from ganstack.data.reading import storage
from ganstack.data.reading.tree import COMMON_ENDINGS, Tree, base, fold, owner, parent, stem
from ganstack.data.sources.collect import split_called
from ganstack.files import OUR_CHUNK, cache_folder

Members = dict[str, tuple[int, int | None]]
"""The size of each file in an archive and, for a sample of them, a checksum of its start."""

_FIRST_MEMBERS = 8
_BYTES_COMPARED = 2**20
_MASKS = re.compile(r"(^|/)\w*(masks?|segmentation\w*|trimaps|pixelmaps|panoptic_\w+)/")
_WITHOUT_MASKS = re.compile(r"(^|/)(without|no|non|un)[-_ ]?mask")
_KIND_IN_NAME = re.compile(r"mask|seg[a-z]*|label|gt|im(age|g)|[\W_]")
_PHOTOS = re.compile(r"(^|/)(\w*im(age|g)s?|(train|val)20[0-9]{2})/")


def set_aside(tree: Tree) -> Tree:
    """The rest of the tree."""
    for find, why in (
        (_runs, "ganstack's own output"),
        (_drawn, "ganstack's own output"),
        (_manifests, "ganstack's own output"),
        (_unpacked_archives, "already unpacked"),
        (_other_formats, "the same picture is there in a common format"),
        (_masks, "masks of the pictures"),
        (_other_image_sets, "annotations for another task"),
        (_icons, "a folder's icon"),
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
    if isinstance(tree.storage, storage.Folder):
        cache, top = cache_folder("").resolve(), tree.storage.path.resolve()
        if cache.is_relative_to(top):
            folders.append(f"{cache.relative_to(top).as_posix()}/")
    ours = tuple(folders)
    return (name for name in tree.names if name.startswith(ours))


def _drawn(tree: Tree) -> list[str]:
    """Our samples and sheets among other pictures. By themselves, samples are data to score."""

    def is_ours(name: str) -> bool:
        return bytes(4) + OUR_CHUNK in tree.head(name, 64)

    pngs = (n for n in tree.pictures if n.endswith(".png") and not tree.find(f"{stem(n)}.txt"))
    ours: list[str] = []
    for names in grouped(pngs, parent).values():
        suspects = names if is_ours(names[0]) or is_ours(names[-1]) else []
        ours += filter(is_ours, suspects or [name for name in names if "sheet" in base(name)])
    films = [n for n in tree.pictures if ours and re.fullmatch(r"[0-9]+_.*animation\.gif", base(n))]
    ours += films
    if len(ours) < len(tree.pictures):
        return ours
    return [name for name in ours if re.search(r"sheet(_[0-9]+)?\.png$", name) or name in films]


def _manifests(tree: Tree) -> Iterator[str]:
    """Those of `generate`. They still list the pictures that the user has since thrown away."""
    found = (name for name in tree.ending(".jsonl") if base(name) == "manifest.jsonl")
    return (n for n in found if re.match(rb'\{"version": [0-9]+, "file": ', tree.head(n, 64)))


def _unpacked_archives(tree: Tree) -> Iterator[str]:
    archives = tree.ending(".zip", *storage.TAR_ENDINGS)
    loose = grouped(tree.names if archives else (), base)
    by_size = cache(lambda name: grouped(loose[name], tree.size))

    def is_there(member: str, size: int, checksum: int | None) -> bool:
        if member.endswith(".txt"):  # A caption may have been corrected since.
            return True
        same = by_size(base(member))[size]
        return any(
            checksum is None or checksum == zlib.crc32(tree.head(n, _BYTES_COMPARED)) for n in same
        )

    def are_there(members: Members) -> bool:
        counts = Counter(map(base, members))
        enough = bool(counts) and all(len(loose[name]) >= counts[name] for name in counts)
        return enough and all(is_there(member, *facts) for member, facts in members.items())

    for archive in archives:
        # If it is damaged, whoever reads it says so.
        with suppress(OSError, *storage.ARCHIVE_FAULTS):
            file = tree.file(archive)
            index = storage.derived_path(file, "members", ".json")
            # Listing a compressed tar means reading all of it, so shards must fail sooner.
            if are_there(_members(file, _FIRST_MEMBERS)) and are_there(
                storage.remembered(index, "", partial(_members, file))
            ):
                yield archive


def _members(archive: Path, most: int | None = None) -> Members:
    members: Members = {}
    for name, size, file in storage.stream_members(archive):
        if len(members) == most:
            break
        if not any(map(storage.is_litter, name.removeprefix("./").split("/"))):
            sampled = len(members) < _FIRST_MEMBERS or isqrt(len(members)) ** 2 == len(members)
            members[name] = size, zlib.crc32(file.read(_BYTES_COMPARED)) if sampled else None
    return members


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
    if not masks or any(_WITHOUT_MASKS.search(fold(folder)) for folder in folders):
        return []
    names = [name for name in tree.pictures if parent(name) in masks]
    photos = {_subject(owner(name)) for name in tree.pictures if parent(name) not in masks}
    # The mask of `a.jpg` may be `a.png`, `a_mask.png` or `a_hair.png`.
    forms = ({owner(name), owner(name).rpartition("_")[0] or owner(name)} for name in names)
    paired = sum(not photos.isdisjoint(map(_subject, own)) for own in forms)
    return names if paired >= min(len(names), len(photos)) / 2 else []


def _subject(name: str) -> str:
    return _KIND_IN_NAME.sub("", name)


def _above(masks: str) -> str:
    return _MASKS.split(fold(masks))[0] + "/"


def _other_image_sets(tree: Tree) -> list[str]:
    """Pascal VOC divides its pictures anew for each task, and lists them again for each class."""
    lists = [name for name in tree.ending(".txt") if "ImageSets/" in name]
    main = {n for n in lists if parent(n).endswith("/Main/") and split_called(stem(base(n)))}
    return [name for name in lists if main and name not in main]


def _icons(tree: Tree) -> list[str]:
    """Several in one folder are data, and so is one with a caption."""
    icons = [name for name in tree.pictures if name.lower().endswith(".ico")]
    counts = Counter(map(parent, icons))
    lone = [n for n in icons if counts[parent(n)] == 1 and not tree.find(f"{stem(n)}.txt")]
    return lone if len(icons) < len(tree.pictures) else []
