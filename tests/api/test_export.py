"""`ganstack export`."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import ganstack
from ganstack.inference import onnx_graph
from ganstack.recipes.loading import load_trained
from ganstack.storage.model_file import ModelFile
from ganstack.training.snapshots import model_file
from tests.support.models import pixels
from tests.support.runs import ROOT, tiny_run, write_stackgan_layout

RED = "a red bird"


def test_a_model_outlives_its_run_and_its_data(command, tmp_path):
    data = write_stackgan_layout(tmp_path / "work" / "data")
    run = tiny_run(tmp_path / "work" / "run", overrides={"DATA_DIR": data})
    expected = pixels(ganstack.load(run).generate(RED, n=3, seed=1))
    command("export", run, "--out", tmp_path / "work" / "m.safetensors")
    copy = shutil.copy(tmp_path / "work" / "m.safetensors", tmp_path / "copy.safetensors")
    shutil.rmtree(tmp_path / "work")
    assert pixels(ganstack.load(copy).generate(RED, n=3, seed=1)) == expected
    assert str(tmp_path).encode() not in copy.read_bytes()


def test_a_model_does_not_name_the_host_that_watched_it(run, tmp_path):
    trained = load_trained(run)
    trained.cfg = trained.cfg.replace({"VISDOM_HOST": "lab-server"})
    model_file(trained).write(tmp_path / "m.safetensors")
    assert b"lab-server" not in (tmp_path / "m.safetensors").read_bytes()


def test_an_original_file_becomes_a_model_that_needs_no_config(command, tmp_path):
    golden, out = ROOT / "tests" / "golden" / "stackgan2_uncond", tmp_path / "m.safetensors"
    command("export", golden / "netG_2000.pth", "--cfg", golden / "cfg.yml", "--out", out)
    original = ganstack.load(golden / "netG_2000.pth", golden / "cfg.yml")
    assert pixels(ganstack.load(out).generate()) == pixels(original.generate())


def test_another_file_is_replaced_only_on_request(command, run, run_of, tmp_path):
    out = tmp_path / "m.safetensors"
    command("export", run, "--out", out)
    command("export", run, "--out", out)
    other = ("export", run_of("unconditional"), "--out", out)
    assert "--overwrite" in command(*other, status=1).err and ganstack.load(out).takes == "text"
    command(*other, "--overwrite")
    assert ganstack.load(out).takes == "nothing"


def test_float16_halves_the_weights_and_keeps_the_pictures(command, run, model, tmp_path):
    command("export", run, "--out", out := tmp_path / "m.safetensors", "--float16")
    assert {t.dtype for t in load_file(out).values() if t.ndim > 1} == {torch.float16}
    assert torch.float16 not in {t.dtype for t in ModelFile.read(out).state.values()}
    ours, half = (np.stack(each.generate(RED, n=4)) for each in (model, ganstack.load(out)))
    assert np.abs(ours.astype(int) - half).max() <= 1 < ours.std()


@pytest.mark.parametrize("value", [1e6, 1e-9])
def test_weights_that_float16_cannot_hold_stay_whole(value):
    weights = torch.full((2, 2), value)
    assert torch.equal(ModelFile({}, {}, {"w": weights}).in_float16().state["w"].float(), weights)


@pytest.mark.parametrize("name", ["model.pth", "folder"])
def test_a_misleading_name_is_refused(command, run, tmp_path, name):
    assert ".safetensors" in command("export", run, "--out", tmp_path / name, status=1).err


def test_onnxruntime_draws_the_same_at_any_batch_size(command, run, model, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    printed = command("export", run, "--out", tmp_path / "m.safetensors", "--onnx")
    assert len(printed.err.splitlines()) == 1  # Which snapshot, and no word from the exporter.
    assert (tmp_path / "m.safetensors").exists()
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for n in (1, 5):
        (images,) = session.run(["image"], model.inputs(RED, n=n, seed=2))
        theirs = ((images.transpose(0, 2, 3, 1) + 1) * 127.5).astype(np.uint8)
        ours = np.stack(model.generate(RED, n=n, seed=2))
        assert np.abs(theirs.astype(int) - ours).max() <= 1 < ours.std()
    graph = (tmp_path / "m.onnx").read_bytes()
    assert str(ROOT).encode() not in graph and b"site-packages" not in graph


def test_onnx_without_its_packages_names_them_and_writes_nothing(
    command, run, tmp_path, monkeypatch
):
    monkeypatch.setattr(onnx_graph, "_LIBRARIES", ("not_installed",))
    printed = command("export", run, "--out", tmp_path / "m.safetensors", "--onnx", status=1)
    assert "pip install not_installed" in printed.err and not list(tmp_path.iterdir())
