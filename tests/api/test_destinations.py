"""What `--out` takes, and what is said when it cannot be written."""

import signal
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from PIL import Image

QUICK = ("--features", "pixels", "--steps", 0)


@pytest.fixture
def arguments(run, tmp_path):
    Image.new("RGB", (32, 32)).save(picture := tmp_path / "picture.png")
    return {
        "generate": (run, "a red bird"),
        "project": (run, picture, *QUICK),
        "blend": (run, picture, picture, *QUICK),
        "export": (run,),
        "report": (run,),
    }


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # An import would leave a cut .pyc behind.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("name", "out"),
    [("report", "x.csv"), ("generate", "x.png"), ("project", "x.safetensors"), ("blend", "x.JPG")],
)
def test_a_suffix_that_would_lie_is_refused(command, arguments, tmp_path, name, out):
    assert out in command(name, *arguments[name], "--out", tmp_path / out, status=1).err
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize(("name", "out"), [("report", "reports"), ("generate", "truncation_0.5")])
def test_any_other_name_is_a_folder(command, arguments, tmp_path, name, out):
    command(name, *arguments[name], "--out", tmp_path / out)
    assert (tmp_path / out).is_dir() and any((tmp_path / out).iterdir())


@pytest.mark.parametrize(
    ("name", "out"),
    [("export", "m.safetensors"), ("report", "r.html"), ("generate", ""), ("project", "")],
)
def test_a_failed_write_names_the_users_file(command, arguments, tmp_path, name, out):
    with full_disk():
        printed = command(name, *arguments[name], "--out", tmp_path / "out" / out, status=1)
    assert f"error: {tmp_path / 'out' / out}" in printed.err and "File too large" in printed.err
    assert ".partial" not in printed.err and not list((tmp_path / "out").iterdir())
