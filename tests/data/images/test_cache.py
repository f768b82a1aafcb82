import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ganstack.data.images import cache_file
from ganstack.data.images.cache import source_digest
from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import Renderer, View
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from tests.data.photos import encoded, photo, split_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GANSTACK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def split():
    return split_of([photo(30, 20 + n, n) for n in range(5)])


def opened(split, **options):
    return prepare(split, [View(8), View(16)], PictureOptions(**options))[1][1]


def pixels(store):
    return [picture.tobytes() for picture in store.pictures(np.arange(len(store)))]


def reads(split):
    counts = [len(record.picture.reads) for record in split.records]
    for record in split.records:
        record.picture.reads.clear()
    return counts


def test_a_picture_is_decoded_once_for_all_views_and_runs(split):
    assert pixels(opened(split)) == pixels(opened(split))
    assert reads(split) == [1] * 5


def test_only_what_changed_is_decoded_again_and_the_old_file_goes(split, folder):
    running = opened(split)
    before = pixels(running)
    reads(split)
    split.records[1].picture.data = encoded(photo(33, 33, 9))
    split.records[3] = replace(split.records[3], box=(2, 2, 8, 8))
    del split.records[0]
    after = pixels(opened(split))
    assert reads(split) == [1, 0, 1, 0]
    assert after == pixels(opened(split, cache=False))
    assert len(list(folder.rglob("*.pictures"))) == 1
    assert pixels(running) == before


@pytest.fixture
def decodes(monkeypatch):
    """The names of the files that are decoded."""
    names, render = [], Renderer.__call__

    def counting(self, record, data=None):
        names.append(Path(record.picture.name).name)
        return render(self, record, data)

    monkeypatch.setattr(Renderer, "__call__", counting)
    return names


def bitmaps(folder, seed, names=("bird_1", "bird_2", "bird_3")):
    """All have the same size and the same time of writing."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        photo(20, 20, seed + number).save(folder / f"{name}.bmp")
        os.utime(folder / f"{name}.bmp", (10**9, 10**9))
    return folder


def from_disk(location, **options):
    return opened(open_dataset(str(location)).splits["train"], **options)


def test_two_projects_with_a_folder_called_data_each_keep_their_own(tmp_path, monkeypatch, decodes):
    seen = []
    for name, seed in (("one", 0), ("two", 10)):
        bitmaps(tmp_path / name / "data", seed)
    for name in ("one", "two", "one", "two"):
        monkeypatch.chdir(tmp_path / name)
        seen.append(pixels(from_disk("data")))
    assert len(decodes) == 6
    assert seen[1] == seen[3] == pixels(from_disk("data", cache=False))
    assert seen[0] == seen[2] != seen[1]


@pytest.mark.skipif(sys.platform == "win32", reason="Python there has no time of change.")
@pytest.mark.parametrize("packed", [None, "tar", "gztar", "zip"])
def test_files_replaced_with_their_times_kept_are_read_again(tmp_path, folder, packed):
    def made(name, seed):
        path = bitmaps(tmp_path / name, seed)
        if packed:
            path = Path(shutil.make_archive(str(path), packed, path))
            os.utime(path, (10**9, 10**9))
        return path

    old, new = made("old", 0), made("new", 10)
    before = from_disk(old)
    shutil.copy2(new, old) if packed else shutil.copytree(new, old, dirs_exist_ok=True)
    after = from_disk(old)
    assert pixels(after) == pixels(from_disk(new, cache=False))
    assert after.digest != before.digest
    assert len(list(folder.rglob("*.pictures"))) == 1


def test_no_picture_is_decoded_twice_whatever_becomes_of_its_folder(tmp_path, monkeypatch, decodes):
    monkeypatch.chdir(tmp_path)
    data = bitmaps(tmp_path / "data", 0)
    first = from_disk("data")
    assert from_disk(data).digest == first.digest  # As a resumed run names it.
    moved = shutil.copytree(data, tmp_path / "moved", copy_function=shutil.copy)
    assert from_disk(moved).digest == first.digest
    assert len(decodes) == 3
    bitmaps(data, 20, ["albatross"])
    grown = from_disk("data")
    assert decodes[3:] == ["albatross.bmp"]
    uncached = from_disk("data", cache=False)
    assert pixels(grown) == pixels(uncached)
    assert grown.digest == uncached.digest != first.digest


def test_digests_that_end_in_zero_bytes_are_found_again():
    """NumPy drops those from a string, and one digest in 256 has one."""
    split = split_of([photo(16, 16, n) for n in range(600)])
    assert any(source_digest(record).endswith(b"\0") for record in split.records)
    opened(split)
    reads(split)
    del split.records[0]
    opened(split)
    assert not any(reads(split))


@pytest.mark.parametrize("options", [{"pad": True}, {"pad": True, "background": "red"}])
def test_other_options_give_other_pixels(split, options):
    opened(split, pad=True, background="blue")
    assert pixels(opened(split, **options)) == pixels(opened(split, cache=False, **options))


def test_a_picture_that_becomes_readable_is_taken_in(split):
    blob = split.records[2].picture
    data, blob.data, blob.stamp = blob.data, PermissionError(13, "Denied"), lambda: "unchanged"
    assert len(opened(split, skip_bad=True)) == 4
    blob.data = data
    assert pixels(opened(split)) == pixels(opened(split, cache=False))


@pytest.mark.parametrize("keep", [0, 10, -1, -500])
def test_a_cut_off_cache_is_rebuilt(split, folder, keep):
    expected = pixels(opened(split))
    (path,) = folder.rglob("*.pictures")
    path.write_bytes(path.read_bytes()[:keep])
    assert pixels(opened(split)) == expected


def test_a_cache_of_another_version_is_rebuilt(split, monkeypatch):
    opened(split)
    monkeypatch.setattr(cache_file, "VERSION", cache_file.VERSION + 1)
    opened(split)
    assert reads(split) == [2] * 5


def test_a_new_cache_clears_away_those_that_were_long_unused(split, folder):
    old = folder / "pictures" / ("a" * 32) / f"{'b' * 32}.pictures"
    old.parent.mkdir(parents=True)
    old.touch()
    opened(split, background="red")
    assert old.exists()
    os.utime(old, (0, 0))
    opened(split, background="blue")
    assert not old.exists() and len(list(folder.rglob("*.pictures"))) == 2


def test_runs_that_start_together_share_one_build(split):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: pixels(opened(split)), range(3))
    assert others == [first, first]
    assert reads(split) == [1] * 5


STALLS_MIDWAY = """
import time
from photos import photo, split_of
from ganstack.data.images.store import PictureOptions, View, prepare
split = split_of([photo(20, 20, n) for n in range(120)])
split.records[-1].picture.read = lambda: (print("stalled", flush=True), time.sleep(60))
prepare(split, [View(8), View(16)], PictureOptions(workers=1))
"""


def test_a_killed_build_leaves_nothing_in_the_way(folder):
    command = [sys.executable, "-c", STALLS_MIDWAY]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.kill()
    assert list(folder.rglob("*.partial"))
    split = split_of([photo(20, 20, n) for n in range(120)])
    assert pixels(opened(split)) == pixels(opened(split, cache=False))
    assert not list(folder.rglob("*.partial"))


def test_a_disk_that_is_too_small_is_refused_before_the_work(monkeypatch, folder):
    split = split_of([encoded(photo(20, 20))] * 1000)
    usage = shutil.disk_usage(".")._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(GanstackError, match=r"about 1\.3 MB.*1\.0 MB free.*DATA\.CACHE=false"):
        opened(split, workers=1)
    assert sum(reads(split)) < 100
    assert not list(folder.rglob("*.pictures"))


def test_an_unusable_cache_folder_names_the_ways_out(split, folder):
    folder.write_text("a file, where the folder should be")
    with pytest.raises(GanstackError, match=r"GANSTACK_CACHE.*DATA\.CACHE=false"):
        opened(split)


@pytest.mark.skipif(sys.platform != "linux", reason="Reads the process's maps from /proc.")
def test_no_page_of_the_cache_stays_mapped_after_a_batch(split, folder):
    def mapped():
        return str(folder) in Path("/proc/self/maps").read_text()

    store = opened(split)
    windows = store.pictures(np.arange(5))
    assert mapped()
    del windows
    batch = store.crops(np.arange(5), np.zeros((5, 2), int))
    assert batch.any()
    assert not mapped()
