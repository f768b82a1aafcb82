"""Files that users keep must open in every later release. Never regenerate tests/formats."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import ganstack
from ganstack import GanstackError
from ganstack.cli import main
from ganstack.recipes.loading import load_trained
from ganstack.storage.run_folder import RunFolder
from ganstack.training import checkpoint
from tests.support.runs import ROOT, last_checkpoint, metrics, write_pictures, write_stackgan_layout

RUN = ROOT / "tests" / "formats" / "run_v1"


@pytest.mark.parametrize("name", ["model_2.safetensors", "netG_2.pth"])
def test_a_version_1_model_draws_its_picture(name):
    cfg = RUN / "config.yml" if name.endswith(".pth") else None
    [picture] = ganstack.load(RUN / "Model" / name, cfg).generate("a red bird", seed=3)
    expected = np.asarray(Image.open(RUN / "a_red_bird_seed_3.png"), int)
    assert np.ptp(expected) > 20
    assert np.abs(np.asarray(picture) - expected).max() <= 1


@pytest.mark.parametrize(
    "recipe",
    [
        "turbo",
        "turbo_codes",
        "stylegan2",
        "finegan_progressive",
        "vhe",
        "s2igan",
        "cycle",
        "gansformer",
    ],
)
def test_a_version_1_model_of_each_recipe_draws_what_it_did(recipe):
    stored = load_file(RUN.with_name(f"{recipe}_v1_outputs.safetensors"))
    picture = load_trained(RUN.with_name(f"{recipe}_v1.safetensors"))(stored)
    assert picture.std() > 0.01
    torch.testing.assert_close(picture, stored["picture"], atol=2e-4, rtol=0)


@pytest.mark.parametrize("recipe", ["infogan", "vae", "directions"])
def test_a_version_1_model_keeps_its_controls(recipe):
    stored = load_file(RUN.with_name(f"{recipe}_v1_outputs.safetensors"))
    model = load_trained(RUN.with_name(f"{recipe}_v1.safetensors"))
    effect, expected = (
        model(model.steered(stored, {1: 2.0})) - model(stored),
        stored["steered"] - stored["picture"],
    )
    torch.testing.assert_close(model(stored), stored["picture"], atol=2e-4, rtol=0)
    assert (effect - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("recipe", ["encoder", "classifier"])
def test_a_version_1_model_reads_what_it_did(recipe):
    stored = load_file(RUN.with_name(f"{recipe}_v1_outputs.safetensors"))
    model, picture = load_trained(RUN.with_name(f"{recipe}_v1.safetensors")), stored["picture"]
    read = model.encode(picture)["z"] if recipe == "encoder" else torch.cat(model(picture), 1)
    torch.testing.assert_close(read, stored["read"], atol=2e-4, rtol=0)


def test_a_version_1_model_transfers_features_as_it_did():
    stored = load_file(RUN.with_name("feature_transfer_v1_outputs.safetensors"))
    y = load_trained(RUN.with_name("feature_transfer_v1.safetensors"))(stored["a"], stored["b"])
    torch.testing.assert_close(y, stored["y"], atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("recipe", "caption"), [("vhe", "winged, blue, red"), ("cycle", "bird red bird")]
)
def test_a_version_1_model_captions_as_it_did(recipe, caption):
    picture = load_file(RUN.with_name(f"{recipe}_v1_outputs.safetensors"))["picture"]
    assert load_trained(RUN.with_name(f"{recipe}_v1.safetensors")).caption(picture, 3) == [caption]


@pytest.mark.parametrize("header", ["[]", '{"version": "1"}'])
def test_a_model_with_a_garbled_header_is_named(header, tmp_path):
    save_file({}, path := tmp_path / "garbled.safetensors", {"ganstack": header})
    with pytest.raises(GanstackError, match="not a whole ganstack model"):
        ganstack.load(path)


@pytest.mark.parametrize("version", range(1, checkpoint.VERSION + 1))
def test_a_checkpoint_of_every_version_resumes_whole(version, tmp_path):
    stored = RUN.with_name(f"run_v{version}")
    assert last_checkpoint(stored)["version"] == version
    run = shutil.copytree(stored, tmp_path / "run")
    data = write_stackgan_layout(tmp_path / "data")
    still = {"TRAIN.MAX_STEPS": 3, "TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0}
    ganstack.train(resume=run, data_dir=data, overrides=still)

    before, after = last_checkpoint(stored), last_checkpoint(run)
    for name, state in before["networks"].items():
        for key in (key for key in state if key.endswith(("weight", "bias"))):
            assert torch.equal(after["networks"][name][key], state[key])
    assert [own["state"][0]["step"] for own in after["optimisers"].values()] == [3, 3, 3]
    assert [row["step"] for row in metrics(run) if "G_loss" in row] == [1, 2, 3]
    assert after["tallies"]["train"]["pictures"] == 12


def test_a_run_of_0_1_resumes_on_its_own_pictures_and_exports(tmp_path, caplog):
    """It held pictures out by a rule of its own, and did not record which."""
    stored, data = RUN.with_name("run_0.1"), write_pictures(tmp_path / "data", range(220))
    run = RunFolder(shutil.copytree(stored, tmp_path / "run"))
    run.config.write_text(run.config.read_text().replace("DATA_DIR: data", f"DATA_DIR: {data}"))
    held = json.loads(run.scores.read_text())["protocol"]["real"]
    scored = ganstack.score(run.path, data, features="pixels", metrics="kid", gpu=-1)
    assert scored["protocol"]["real"] == held | {"data": "data"}

    ganstack.train(resume=run.path, overrides={"TRAIN.MAX_STEPS": 3})
    before, after = (last_checkpoint(folder)["memory"] for folder in (stored, run.path))
    assert after["pictures"] == before["pictures"]
    assert len(after["held_out"]) == held["count"]
    assert "changed" not in caplog.text
    for source in (stored, run.path):
        exported = tmp_path / f"{source.name}.safetensors"
        assert main(["export", str(source), "--out", str(exported)]) == 0
        first, second = (ganstack.load(path).generate("noise")[0] for path in (source, exported))
        assert first.tobytes() == second.tobytes()


def test_a_run_of_0_1_with_a_test_split_goes_on_with_all_its_pictures(tmp_path):
    run = shutil.copytree(RUN.with_name("run_v2"), tmp_path / "run")
    data = write_stackgan_layout(tmp_path / "data", train=40)
    ganstack.train(resume=run, data_dir=data, overrides={"TRAIN.MAX_STEPS": 3})
    assert last_checkpoint(run)["memory"]["held_out"] == []


def test_a_checkpoint_from_a_later_release_is_refused(tmp_path):
    run = RunFolder(shutil.copytree(RUN, tmp_path / "run"))
    torch.save(last_checkpoint(RUN) | {"version": 99}, run.checkpoint(2))
    with pytest.raises(GanstackError, match=r"version 99.*Upgrade"):
        ganstack.train(resume=run.path, data_dir=write_stackgan_layout(tmp_path / "data"))


def test_a_turbo_run_of_0_1_resumes_whole(tmp_path):
    stored = RUN.with_name("turbo_run_0.1")
    still = {"TRAIN.MAX_STEPS": 3, "TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0}
    run = ganstack.train(resume=shutil.copytree(stored, tmp_path / "run"), overrides=still)
    before, after = last_checkpoint(stored), last_checkpoint(run)
    for name, state in before["networks"].items():
        for key in (key for key in state if key.endswith(("weight", "original", "bias"))):
            assert torch.equal(after["networks"][name][key], state[key])
    assert [own["state"][0]["step"] for own in after["optimisers"].values()] == [3, 3]
    for name, own in after["optimisers"].items():
        old = before["optimisers"][name]["state"]
        assert all(own["state"][n]["exp_avg"].shape == old[n]["exp_avg"].shape for n in old)


def test_a_run_of_0_1_goes_on_without_the_split_lists_that_it_never_read(tmp_path, caplog):
    stored, data = RUN.with_name("run_0.1"), write_pictures(tmp_path / "data", range(220))
    for name, numbers in {"train.txt": range(100), "test.txt": range(100, 220)}.items():
        (data / name).write_text("\n".join(f"{number}.png" for number in numbers))
    run = RunFolder(shutil.copytree(stored, tmp_path / "run"))
    run.config.write_text(run.config.read_text().replace("DATA_DIR: data", f"DATA_DIR: {data}"))
    held = json.loads(run.scores.read_text())["protocol"]["real"]
    for steps in (3, 4):
        scored = ganstack.score(run.path, data, features="pixels", metrics="kid", gpu=-1)
        assert scored["protocol"]["real"] == held | {"data": "data"}
        ganstack.train(resume=run.path, overrides={"TRAIN.MAX_STEPS": steps})
    before, after = (last_checkpoint(folder)["memory"] for folder in (stored, run.path))
    assert after["pictures"] == before["pictures"]
    assert "changed" not in caplog.text
