"""Listing, emptying and pruning the cache, with real jobs in other processes."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import ganstack
from ganstack.caches import prune
from ganstack.cli import main
from ganstack.data.images.store import PictureOptions, View, prepare
from ganstack.data.sources import open_dataset
from tests.support.runs import write_pictures

JOB = """
import sys
from ganstack.caches import cache_entry
for letter in sys.argv[1]:
    path = cache_entry("text", letter * 32).with_suffix(".npy")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(1000))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GANSTACK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@contextmanager
def job(letters):
    """A process that has made an entry of 1 kB for each letter, and lives as long as the block."""
    command = [sys.executable, "-c", JOB, letters]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


def kept(root):
    return "".join(sorted(path.name[0] for path in root.glob("text/*.npy")))


def age(root, **days):
    for letter, count in days.items():
        os.utime(root / ".ganstack" / f"text-{letter * 32}", (time.time() - count * 86400,) * 2)


def test_emptying_spares_a_running_job_and_what_is_not_ours(root, capsys):
    theirs = ["thesis.pdf", "pictures/holiday/me.jpg", f"sources/{'e' * 32}/notes.txt"]
    theirs += [f"text/{'f' * 32}.npy", "pictures/my/own.pictures"]
    for name in theirs:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")
    with job("ab"):
        pass
    with job("bc") as running:
        assert main(["cache"]) == 0
        assert capsys.readouterr().out.split()[-6:] == ["text", "3", "3.0", "kB", "2.0", "kB"]
        assert main(["cache", "--empty"]) == 0
        assert "Freed 1.0 kB" in capsys.readouterr().out and kept(root) == "bcf"
        running.kill()
    assert ganstack.cache(empty=True)["text"]["freed"] == 2000
    assert ganstack.cache() == {}
    assert [(root / name).read_text() for name in theirs] == ["mine"] * len(theirs)


def test_a_job_that_ends_prunes_what_was_long_unused(root):
    with job("ab"):
        pass
    with job("c"):
        age(root, a=31, b=29, c=40)
        with job("d"):
            pass
        assert kept(root) == "bcd"


def test_a_cache_that_is_too_large_loses_its_oldest_but_nothing_of_today(root, monkeypatch):
    with job("abcd"):
        pass
    age(root, a=2, b=5, c=3)
    for disk, left in ((10_000, "ad"), (0, "d")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, disk=disk: SimpleNamespace(total=disk))
        prune()
        assert kept(root) == left


def test_what_data_puts_in_the_cache_is_held_and_then_deleted(root, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "a", "gztar", write_pictures(tmp_path / "a", range(3)))
    prepare(open_dataset(archive).splits["train"], [View(8)], PictureOptions())
    held = ganstack.cache(empty=True)
    assert set(held) == {"pictures", "sources"}
    assert all(kind["in_use"] == kind["bytes"] > 0 == kind["freed"] for kind in held.values())

    copy = shutil.copytree(root, tmp_path / "copy")  # Nobody holds the locks of a copy.
    monkeypatch.setenv("GANSTACK_CACHE", str(copy))
    ganstack.cache(empty=True)
    assert not [path for path in copy.glob("[!.]*/**/*") if path.is_file()]


def test_a_cache_that_is_absent_or_a_file_is_explained(root, capsys):
    assert main(["cache", "--empty"]) == 0 and not root.exists()
    root.write_text("mine")
    assert main(["cache", "--empty"]) == 1
    assert "GANSTACK_CACHE" in capsys.readouterr().err and root.read_text() == "mine"
