"""Recipes that live outside the package, with the two examples of the manual."""

import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.cli import main
from ganstack.recipes import FILES
from ganstack.storage.model_file import ModelFile
from ganstack.storage.run_folder import RunFolder
from tests.support.processes import run_ranks
from tests.support.runs import (
    ROOT,
    as_flags,
    assert_same_state,
    last_checkpoint,
    metrics,
    tiny_config,
    tiny_run,
)
from tests.support.serving import DIRECT, serving

EXAMPLES = ROOT / "docs" / "examples"
SMOOTH = EXAMPLES / "smooth_stackgan.py"
BIRDS = "builtin:birds:20"
CONFIG = f"""
RECIPE: mine.py
DATA_DIR: {BIRDS}
SEED: 1
CUDA: false
GAN: {{WIDTH: 2}}
TRAIN: {{BATCH_SIZE: 4, MAX_STEPS: 2}}
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """The whole example as `mine.py`. It leaves the file `ran` whenever it is run."""
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text((EXAMPLES / "dcgan.py").read_text() + 'Path("ran").touch()\n')
    Path("mine.yml").write_text(CONFIG)
    yield
    FILES.clear()


def afresh(*arguments):
    """A command that knows as little as a new process."""
    FILES.clear()
    Path("ran").unlink(missing_ok=True)
    return main([str(argument) for argument in arguments])


def test_a_file_trains_resumes_scores_exports_and_serves():
    own = ("--recipe", "mine.py")
    assert afresh("--cfg", "mine.yml", "--output_dir", "whole") == 0
    assert afresh("--cfg", "mine.yml", "--output_dir", "run", "--set", "TRAIN.MAX_STEPS=1") == 0
    assert afresh("--resume", "run", *own, "--set", "TRAIN.MAX_STEPS=2") == 0
    assert_same_state("run", "whole")
    assert afresh("score", "run", "--real", BIRDS, "--features", "pixels", *own) == 0
    assert afresh("export", "run", "--out", "shared.safetensors", *own) == 0
    assert ModelFile.read(Path("shared.safetensors")).config["RECIPE"] == "mine"
    with serving("shared.safetensors", *own) as url:
        assert b'"mine"' in DIRECT.open(f"{url}api/v1/model").read()


@pytest.mark.parametrize("stored", ["mine", "mine.py"])
def test_nothing_that_is_stored_runs_a_file(stored, capsys):
    run = RunFolder(ganstack.train("mine.yml", output_dir="run"))
    shutil.copy("mine.py", run.path)
    run.config.write_text(run.config.read_text().replace("RECIPE: mine", f"RECIPE: {stored}"))
    for path in run.weights.glob("*.safetensors"):
        model = ModelFile.read(path)
        model.config["RECIPE"] = stored
        model.write(path)
    for command in (
        ("generate", run.path),
        ("export", run.model(2)),
        ("generate", run.weights / "netG_2.pth", "--cfg", run.config),
        ("score", run.path, "--real", BIRDS),
        ("--resume", run.path),
        ("--cfg", run.config),
    ):
        capsys.readouterr()
        assert afresh(*command) == 1, command
        assert "--recipe FILE.py" in capsys.readouterr().err and not Path("ran").exists()


def test_every_process_of_a_run_gets_the_file(tmp_path):
    flags = ["--cfg", tmp_path / "mine.yml", "--output_dir", tmp_path / "run"]
    assert run_ranks([*flags, "--set", f"RECIPE={EXAMPLES / 'dcgan.py'}"], tmp_path) == [0, 0]


def test_an_installed_package_adds_a_recipe(tmp_path, monkeypatch):
    (about := tmp_path / "site" / "plugin-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[ganstack.recipes]\ntheirs = a_plugin:RECIPE\n")
    shutil.copy(EXAMPLES / "dcgan.py", about.with_name("a_plugin.py"))
    monkeypatch.syspath_prepend(about.parent)
    run = ganstack.train("mine.yml", output_dir="run", overrides={"RECIPE": "theirs"})
    assert ganstack.load(run, gpu=-1).generate()[0].size == (32, 32)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.py", "no such Python file"), ("turbo.py", "Rename"), ("empty.py", "gives no recipe")],
)
def test_a_wrong_file_is_explained(name, cause):
    Path("turbo.py").touch()
    Path("empty.py").touch()
    with pytest.raises(GanstackError, match=cause):
        ganstack.train({"RECIPE": name})


def test_the_extra_loss_changes_the_generator_and_nothing_else(tmp_path):
    assert len(SMOOTH.read_text().splitlines()) <= 30
    parent = tiny_run(tmp_path / "parent")
    for name, weight in (("off", 0), ("on", 10)):
        flags = as_flags(tiny_config(overrides={"SMOOTH": weight}))
        Path("empty.yml").write_text("SEED: 7\n")
        assert afresh("--cfg", "empty.yml", "--recipe", SMOOTH, "--output_dir", name, *flags) == 0
    assert_same_state("off", parent)
    assert metrics("on")[0]["G_variation"] > 0
    with pytest.raises(AssertionError):
        torch.testing.assert_close(*(last_checkpoint(r)["networks"]["G"] for r in ("on", parent)))


def test_a_picture_to_picture_recipe_learns_resumes_and_is_judged_by_its_targets():
    config = {"RECIPE": EXAMPLES / "denoiser.py", "DATA_DIR": "builtin:birds:60", "IMSIZE": 16}
    config |= {"SEED": 1, "CUDA": False, "TRAIN": {"SNAPSHOT_INTERVAL": 20, "MAX_STEPS": 60}}
    ganstack.train(config, output_dir="whole")
    run = RunFolder(ganstack.train(config, output_dir="run", overrides={"TRAIN.MAX_STEPS": 20}))
    ganstack.train(resume="run", overrides={"TRAIN.MAX_STEPS": 60})
    assert_same_state("run", "whole")

    ganstack.train(resume="run", overrides={"TRAIN.MAX_STEPS": 62, "TRAIN.LR": 1})  # Ruins it.
    assert run.chosen_model() == run.model(60) and run.sheet(62).exists()
    assert main(["export", "run", "--out", "shared.safetensors"]) == 0
    result = ganstack.score("shared.safetensors", "builtin:birds:60", samples=32)
    noise = 0.3 * 127.5 * (2 / torch.pi) ** 0.5  # The mean error of doing nothing.
    assert result["L1"] < 0.6 * noise
    assert result["L1"] == ganstack.score("run", "builtin:birds:60", samples=32)["L1"]
    assert main(["score", "run", "--real", "builtin:birds:60", "--samples", "4", "--all"]) == 0

    Image.new("RGB", (40, 30), "teal").save("flat.png")
    assert main(["translate", "run", "flat.png", "flat.png", "--out", "."]) == 0
    assert [Image.open(f"flat{n}.png").width for n in ("", "_2", "_3")] == [40, 16, 16]
    assert Image.open("flat_2.png").getpixel((8, 8)) == pytest.approx((0, 128, 128), abs=30)
