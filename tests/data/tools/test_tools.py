import json
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from ganstack.api.data.preview import training_view
from ganstack.cli import main
from ganstack.config import entries_of
from ganstack.data.record import Dataset, Problem
from ganstack.data.sources import open_dataset
from ganstack.data.tools.compare import compare
from ganstack.data.tools.info import info
from ganstack.data.tools.pack import pack, unpack
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import OwnData
from ganstack.recipes import MODULES, recipe_named
from tests.data.photos import Held, encoded, photo, split_of

FORMATS = Path(__file__).parents[2] / "formats"


def dataset_of(train, test=None, **fields):
    splits = {"train": train} | ({"test": replace(test, name="test")} if test else {})
    return Dataset(Path("nowhere"), "Made up", splits, **fields)


def sample():
    """What tests/formats/packed_v1 and unpacked_v1 were made from."""
    red, green, blue = (Image.new("RGB", (6, 4), colour) for colour in ("red", "lime", "blue"))
    train, test = split_of([red, encoded(green, "BMP")]), split_of([blue])
    first, second = train.records
    train.records[:] = [
        replace(first, key="007.Wren/v1.2", captions=("un oiseau rouge é", "赤い鳥"), label=7),
        replace(second, key="plain", captions=(), box=(1, 0, 4, 3)),
    ]
    test.records[0] = replace(test.records[0], key="plain", label=0)
    return dataset_of(train, test, class_names={7: "Wren"})


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def cli(*words):
    try:
        return main(["data", *map(str, words)]) or 0
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize("stored", ["packed_v1", "unpacked_v1"])
def test_the_first_formats_are_still_read(stored):
    assert compare(sample(), open_dataset(FORMATS / stored)) == {}


def test_shards_are_standard_and_keep_the_original_bytes(tmp_path):
    assert pack(sample(), tmp_path / "a", shard_bytes=100) == 3
    names = sorted(path.name for path in (tmp_path / "a").iterdir())
    assert names == ["test-000000.tar", "train-000000.tar", "train-000001.tar"]
    with tarfile.open(tmp_path / "a/train-000000.tar") as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    details = json.loads(files.pop("000000000.json"))
    assert details == {"ganstack": 1, "key": "007.Wren/v1.2", "class_name": "Wren"}
    assert files == {
        "000000000.png": sample().splits["train"].records[0].picture.data,
        "000000000.txt": "un oiseau rouge é\n赤い鳥".encode(),
        "000000000.cls": b"7",
    }
    pack(open_dataset(tmp_path / "a"), tmp_path / "b", shard_bytes=100)
    assert compare(sample(), open_dataset(tmp_path / "b")) == {}
    pack(sample(), tmp_path / "c", shard_bytes=100)
    assert contents(tmp_path / "a") == contents(tmp_path / "c")


@pytest.mark.parametrize("write", [pack, unpack])
def test_awkward_keys_survive_the_round_trip(tmp_path, write):
    keys = [
        *("a", "A", "a.png/b", "a.txt", "test/a", "é", "e\u0301", "what? *", "con", "x" * 300),
        *(".hidden", "__MACOSX/a", "end ", "renamed/000000014", "RENAMED/000000014", "metadata"),
    ]
    split = split_of([photo(5, 5, seed) for seed in range(len(keys))])
    split.records[:] = [replace(r, key=key) for r, key in zip(split.records, keys, strict=True)]
    write(dataset_of(split), tmp_path / "out")
    assert compare(dataset_of(split), open_dataset(tmp_path / "out")) == {}


@pytest.mark.parametrize("write", [pack, unpack])
def test_no_key_writes_outside_the_folder(tmp_path, write):
    split = split_of([photo(5, 5)] * 3)
    keys = ["../../up", str(tmp_path / "absolute"), "..\\..\\up"]
    split.records[:] = [replace(r, key=key) for r, key in zip(split.records, keys, strict=True)]
    write(dataset_of(split), tmp_path / "deep/out")
    assert all(path.is_relative_to("deep/out") for path in contents(tmp_path))


def test_an_unpacked_folder_can_be_edited(tmp_path):
    unpack(sample(), tmp_path / "out")
    (tmp_path / "out/test/plain.txt").write_text("another caption")
    photo(5, 5).save(tmp_path / "out/train/new.jpg")
    differences = compare(sample(), open_dataset(tmp_path / "out"))
    assert differences == {"Only in B": ["train/new"], "Different captions": ["test/plain"]}


@pytest.mark.parametrize("write", [pack, unpack])
def test_nothing_is_overwritten_and_the_source_is_left_alone(tmp_path, write):
    (tmp_path / "mine.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(GanstackError, match="never overwritten"):
            write(sample(), out)
    with pytest.raises(GanstackError, match="inside the data"):
        write(replace(sample(), location=tmp_path), tmp_path / "copy")
    assert contents(tmp_path) == {Path("mine.txt"): b"mine"}
    (tmp_path / "empty").mkdir()
    assert write(sample(), tmp_path / "empty") == 3
    assert compare(sample(), open_dataset(tmp_path / "empty")) == {}


@pytest.mark.parametrize("write", [pack, unpack])
def test_broken_pictures_stop_a_copy_unless_skipped(tmp_path, write, caplog):
    cut = encoded(photo(40, 40), "JPEG")[:-200]
    split = split_of([photo(5, 5), cut, b""], embeddings=lambda kind: np.zeros((3, 1, 2)))
    with pytest.raises(GanstackError, match=r"(?s)p1.png.*cut off.*p2.png.*empty.*--skip_bad"):
        write(dataset_of(split), tmp_path / "out")
    assert not list(tmp_path.iterdir())
    assert write(dataset_of(split), tmp_path / "out", skip_bad=True) == 1
    assert "Left out as unusable (2)" in caplog.text


@pytest.mark.parametrize("write", [pack, unpack])
def test_embeddings_are_copied_with_their_pictures(tmp_path, write):
    table = np.arange(24, dtype=np.float32).reshape(3, 2, 4)
    split = split_of([photo(5, 5), b"", photo(6, 6)], embeddings={"cnn-rnn": table}.get)
    write(dataset_of(split), tmp_path / "out", skip_bad=True)
    copy = open_dataset(tmp_path / "out").splits["train"]
    rows = {record.key: copy.embeddings("cnn-rnn")[record.row].tolist() for record in copy.records}
    assert rows == {"p0": table[0].tolist(), "p2": table[2].tolist()}
    assert copy.embeddings("speech") is None


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({"picture": Held(encoded(photo(8, 8), "BMP"))}, []),
        ({"picture": Held(encoded(photo(8, 8, seed=1)))}, ["Different pictures"]),
        ({"picture": Held(b"")}, ["Unreadable pictures"]),
        ({"key": "other"}, ["Only in A", "Only in B"]),
        ({"captions": ("other",)}, ["Different captions"]),
        ({"label": 0}, ["Different classes"]),
        ({"box": (0, 0, 1, 1)}, ["Different boxes"]),
        ({"row": 1}, ["Different embeddings"]),
    ],
)
def test_compare_finds_each_kind_of_difference_in_any_order(change, kinds):
    a = split_of([photo(8, 8), photo(9, 9)], embeddings=lambda kind: np.eye(2))
    b = replace(a, records=[a.records[1], replace(a.records[0], **change)])
    assert list(compare(dataset_of(a), dataset_of(b))) == kinds


def test_info_gives_statistics_duplicates_and_problems():
    train = split_of([photo(300, 20), photo(70, 80).convert("L"), photo(90, 90), b""])
    train.records[1] = replace(train.records[1], captions=("A red, red bird", "bird"))
    train.records[2] = replace(train.records[2], captions=())
    test = split_of([encoded(photo(300, 20), "BMP")])
    report = info(dataset_of(train, test, problems=[Problem("table.csv, line 3", "no file")]))
    lines = {" ".join(line.split()) for line in report.splitlines()}
    assert lines >= {
        "Formats PNG 3, BMP 1",
        "Colour modes RGB 3, L 1",
        "Width 70 to 300, median 90",
        "Shorter side 2 under 64 px, 4 under 256 px",
        "Captions a picture 0 to 2, median 1",
        "Words a caption 1 to 4, median 2",
        "Different words 6, of which 2 occur once",
        "train/p0 = test/p0",
        "Problems 2",
        "table.csv, line 3: no file",
        "Without a caption 1 (see `ganstack data caption`)",
        "folder/p2.png",
        "folder/p3.png: the file is empty",
    }
    assert "1 in more than one split" in report


def test_the_commands_work_together(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("pack", FORMATS / "unpacked_v1", "--out", "shards") == 0
    assert cli("unpack", "shards", "--out", "folder") == 0
    assert cli("compare", "shards", "folder") == 0
    Path("folder/test/plain.png").unlink()
    assert cli("compare", "shards", "folder") == 1
    assert cli("info", "shards") == 0
    printed = capsys.readouterr().out
    assert "Only in A: 1\n  test/plain" in printed
    assert "3 pictures, 3 captions, 2 classes" in printed

    assert (
        cli("show", "shards", "--split", "test", "--size", 64, "--pad", "--background", "red") == 0
    )
    counts = {colour: count for count, colour in Image.open("sheet.png").getcolors(10**6)}
    assert (counts[0, 0, 255], counts[255, 0, 0]) == (4 * 64 * 43, 4 * 64 * 21)
    assert cli("show", "folder", "--split", "test") != 0
    assert "no test split" in capsys.readouterr().err


def test_show_keeps_a_pictures_edge_unless_it_zooms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("framed").mkdir()
    ImageOps.expand(Image.new("RGB", (62, 62), "blue"), 1, "red").save("framed/one.png")
    edges = []
    for zoom in (["--zoom", 1], []):
        assert cli("show", "framed", "--size", 64, *zoom) == 0
        edges.append((np.asarray(Image.open("sheet.png")) == (255, 0, 0)).all(2).sum())
    assert edges[0] == 4 * (64**2 - 62**2) > 2 * edges[1]


@pytest.mark.parametrize(
    ("flags", "whole"),
    [
        (["--cfg", "demo_stylegan2", "--set", "DATA.ZOOM=1"], True),
        (["--cfg", "demo_stylegan2", "--set", "DATA.ZOOM=1.5"], False),
        (["--cfg", "demo"], False),
        (["--cfg", "demo", "--set", "DATA.PAD=true"], True),
    ],
)
def test_show_draws_the_crop_of_the_config(tmp_path, monkeypatch, flags, whole):
    monkeypatch.chdir(tmp_path)
    Path("framed").mkdir()
    ImageOps.expand(Image.new("RGB", (56, 56), "blue"), 4, "red").save("framed/one.png")
    assert cli("show", "framed", *flags) == 0
    sheet = np.asarray(Image.open("sheet.png"), int)
    red, blue = ((np.abs(sheet - c).max(2) < 128).sum() for c in ((255, 0, 0), (0, 0, 255)))
    assert (red / (red + blue) == pytest.approx(1 - 56**2 / 64**2, abs=0.01)) == whole


def trains_on_pictures(name):
    recipe = recipe_named(name)
    return recipe.settings.needs_data and not issubclass(recipe.trained, OwnData)


@pytest.mark.parametrize("name", [name for name in MODULES if trains_on_pictures(name)])
def test_each_recipe_says_how_it_crops(name):
    entries = entries_of({"RECIPE": name, **recipe_named(name).tiny}, "test")
    view = training_view(entries, open_dataset("builtin:birds:8"))
    assert (view.around_box, view.stretch) == (True, name in ("stackgan1", "cycle"))


def test_the_flags_import_nothing_heavy():
    check = "import sys, ganstack.cli.data; print({'torch', 'numpy', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
