import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ganstack.data import cache
from ganstack.data.store import PictureOptions, prepare
from ganstack.data.views import View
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
    monkeypatch.setattr(cache, "VERSION", cache.VERSION + 1)
    opened(split)
    assert reads(split) == [2] * 5


def test_a_new_cache_clears_away_those_that_were_long_unused(split, folder):
    opened(split, background="red")
    opened(split, background="blue")
    for path in folder.rglob("*.pictures"):
        os.utime(path, (0, 0))
    opened(split, background="blue")
    opened(split, background="green")
    assert len(list(folder.rglob("*.pictures"))) == 2
    opened(split, background="blue")
    assert reads(split) == [3] * 5


def test_runs_that_start_together_share_one_build(split):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: pixels(opened(split)), range(3))
    assert others == [first, first]
    assert reads(split) == [1] * 5


STALLS_MIDWAY = """
import time
from photos import photo, split_of
from ganstack.data.store import PictureOptions, View, prepare
split = split_of([photo(20, 20, n) for n in range(120)])
split.records[-1].picture.read = lambda: (print("stalled", flush=True), time.sleep(60))
prepare(split, [View(8), View(16)], PictureOptions(workers=1))
"""


def test_a_killed_build_leaves_nothing_in_the_way(folder):
    command = [sys.executable, "-c", STALLS_MIDWAY]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as process:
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
