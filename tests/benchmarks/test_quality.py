"""The benchmark of quality, through networks that need no download."""

import json

import numpy as np
import pytest
import scipy.linalg
import torch
from PIL import Image

from benchmarks import quality, side_by_side, subjects, time_to_quality
from benchmarks.table import COLUMNS, TEST, TRAINING
from benchmarks.yardstick import Method, Yardstick, grid_strength, spectrum
from ganstack.errors import GanstackError
from ganstack.metrics.networks.network import Network
from ganstack.storage.run_folder import RunFolder
from tests.support.models import run_of  # noqa: F401
from tests.support.runs import as_flags, tiny_config, tiny_run

CPU = torch.device("cpu")
THUMBNAILS = ["--inception", "pixels@1", "--features", "pixels@4", "--searcher", "pixels@4"]
FEW = [*THUMBNAILS, "--samples", "12", "--matched", "12"]


def write_colours(folder, split, count, seed):
    """Plain squares, whose captions say their colours."""
    colours = np.random.default_rng(seed).integers(256, size=(count, 3))
    (folder / split).mkdir(parents=True)
    for number, colour in enumerate(colours.tolist()):
        Image.new("RGB", (24, 20), tuple(colour)).save(folder / split / f"{number}.png")
        (folder / split / f"{number}.txt").write_text("a square of {} {} {}".format(*colour))
    return colours / 127.5 - 1


@pytest.fixture
def data(tmp_path):
    write_colours(tmp_path / "data", "train", 40, 1)
    write_colours(tmp_path / "data", "test", 8, 2)
    return tmp_path / "data"


def measured(data, *arguments):
    file = data.with_name("quality.json")
    quality.main([str(data), *map(str, arguments), "--out", str(file), *FEW])
    return json.loads(file.read_text())["rows"]


def test_fid_of_the_training_photos_is_the_textbooks(tmp_path):
    a, b = write_colours(tmp_path, "train", 40, 1), write_colours(tmp_path, "test", 20, 2)
    first, second = np.cov(a.T), np.cov(b.T)
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2)
    expected += np.trace(first + second - 2 * scipy.linalg.sqrtm(first @ second).real)
    yardstick = Yardstick(str(tmp_path), 16, Method(inception="pixels@1"), CPU)
    assert yardstick.fid(yardstick.train)["fid"] == pytest.approx(expected, rel=1e-3)


def test_a_matcher_that_knows_the_colours_ranks_each_photos_own_caption_first(data, monkeypatch):
    def read(texts):
        return torch.tensor([[float(word) for word in text.split()[-3:]] for text in texts])

    def see(pictures):
        return {"features": pictures[:, :, 0, 0].float()}

    oracle = Network("oracle", "oracle", "", "", CPU, see, read=read)
    monkeypatch.setattr("benchmarks.yardstick.open_network", lambda *_: oracle)
    yardstick = Yardstick(str(data), 16, Method(), CPU)
    assert yardstick.r_precision(yardstick.train) == {"r_precision": 1}
    yardstick.test.captions = yardstick.test.captions[::-1]
    assert yardstick.r_precision(yardstick.test) == {"r_precision": 0}


def test_grid_shows_a_checkerboard():
    noise = torch.randn(64, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    assert grid_strength(spectrum(noise)) == pytest.approx(1, abs=0.2)
    noise[:, :, ::4, ::4] += 2
    assert grid_strength(spectrum(noise)) > 8


def test_a_table_has_every_figure_and_copies_lie_nearer_than_other_photos(data, run_of, capsys):  # noqa: F811
    rows = measured(data, run_of("turbo"), "--matcher", run_of("damsm"))
    for label in (str(run_of("turbo")), TRAINING):
        assert rows[label].keys() >= COLUMNS.keys()
    assert rows[TRAINING]["copies"][2] < 0.01 < rows[TEST]["copies"][0]
    assert f"| {rows[TRAINING]['fid']:.1f} |" in capsys.readouterr().out


def test_photos_are_decoded_once_and_again_when_one_changes(data, monkeypatch):
    def fid():
        yardstick = Yardstick(str(data), 16, Method(inception="pixels@1"), CPU)
        return yardstick.fid(yardstick.train)

    first = fid()
    with monkeypatch.context() as patch:
        patch.delattr(subjects.Photos, "_square")
        assert fid() == first
    Image.new("RGB", (30, 30), "white").save(data / "test" / "0.png")
    assert fid() != first


def test_a_figure_does_not_depend_on_which_others_are_asked_for(data, run_of):  # noqa: F811
    label = str(run_of("turbo"))
    alone = measured(data, label, "--only", "fid")[label]
    data.with_name("quality.json").unlink()
    together = measured(data, label, "--only", "kid", "spread", "fid")[label]
    assert "kid" not in alone
    assert alone["fid"] == together["fid"]


def test_a_file_keeps_its_figures_until_the_model_changes(data, tmp_path, monkeypatch):
    model = tmp_path / "model.safetensors"
    runs = [RunFolder(tiny_run(tmp_path / str(n), overrides={"SEED": n})) for n in (1, 2)]
    runs[0].latest_model().rename(model)
    first = measured(data, model, "--only", "kid")
    with monkeypatch.context() as patch:
        patch.delattr(Yardstick, "kid")
        assert measured(data, model, "--only", "kid") == first
    runs[1].latest_model().replace(model)
    assert measured(data, model, "--only", "kid")[str(model)]["kid"] != first[str(model)]["kid"]
    with pytest.raises(GanstackError, match="would have 20"):
        measured(data, model, "--size", 20)


def test_a_sampling_setting_gets_its_own_row(data, tmp_path):
    settings = {"CODES.LEAST_PICTURES": 1, "CODES.CONTENT": 4, "CODES.LAYOUT": 4}
    run = tiny_run(tmp_path / "run", "turbo", settings)
    for guidance in (1.5, 9):
        measured(data, run, "--only", "kid", "--set", f"CODES.GUIDANCE={guidance}")
    kids = [row["kid"] for row in measured(data, run, "--only", "kid").values() if "file" in row]
    assert kids[0] == kids[2] != kids[1]


def test_each_budget_has_its_own_run_and_a_point_on_the_chart(data, tmp_path):
    settings = tiny_config()
    flags = ["--minutes", "0.0001", "0.002", "--only", "kid", *FEW, *as_flags(settings)]
    (preset := tmp_path / "preset.yml").write_text("RECIPE: stackgan2")
    for _ in range(2):
        time_to_quality.main([str(preset), str(data), str(tmp_path / "runs"), *flags])
    _, rows = quality.read_results(file := tmp_path / "runs" / "quality.json")
    assert [row.get("budget_minutes") for row in rows.values() if "file" in row] == [0.0001, 0.002]
    side_by_side.main(["chart", f"Tiny={file}", "--out", str(tmp_path / "chart.png")])
    with Image.open(tmp_path / "chart.png") as chart:
        assert chart.size == (340, 320)
