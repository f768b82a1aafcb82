"""What the engine promises of every recipe. Registering a recipe puts it under these tests."""

import shutil

import numpy as np
import pytest
from PIL import Image

import ganstack
from ganstack.cli import main
from ganstack.inference.capabilities import OwnData
from ganstack.inference.sampler import Sampler
from ganstack.recipes import FILES, MODULES, recipe_named
from tests.support.runs import ROOT, assert_same_state, interrupt_every, last_checkpoint, tiny_run

FOUR_STEPS = {"TRAIN.MAX_STEPS": 4}  # An epoch has three.
EXAMPLE = "the example in the manual"


@pytest.fixture(scope="module", params=[*MODULES, EXAMPLE])
def name(request):
    if request.param != EXAMPLE:
        yield request.param
        return
    yield ganstack.add_recipe(ROOT / "docs" / "examples" / "dcgan.py")
    FILES.clear()


@pytest.fixture(scope="module")
def run(name, tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp(name), name, FOUR_STEPS)


def test_interrupted_again_and_again_it_ends_on_the_same_bits(name, run, tmp_path, monkeypatch):
    """Every third step, so the stops fall inside prerequisites and later phases too."""
    interrupt_every(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        tiny_run(tmp_path, name, FOUR_STEPS | {"WORKERS": 2})
    for _ in range(10):
        try:
            ganstack.train(resume=tmp_path)
            break
        except KeyboardInterrupt:
            continue
    assert last_checkpoint(tmp_path)["tallies"].keys() == last_checkpoint(run)["tallies"].keys()
    assert_same_state(tmp_path, run)


def test_evaluation_writes_its_results(name, run, tmp_path):
    weights = {"TRAIN.FLAG": False, recipe_named(name).weights_key: run}
    folder = ganstack.train(run / "config.yml", overrides=weights, output_dir=tmp_path)
    assert folder.is_relative_to(tmp_path)
    if issubclass(recipe_named(name).trained, OwnData):  # Its own tests read what it writes.
        assert any(folder.iterdir())
        return
    pictures = [np.asarray(Image.open(path)) for path in folder.rglob("*.png")]
    assert any(np.ptp(picture) for picture in pictures)


@pytest.mark.slow
def test_onnxruntime_draws_what_the_run_draws(name, run, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    status = main(["export", str(run), "--out", str(graph := tmp_path / "model.onnx")])
    if not issubclass(recipe_named(name).trained, Sampler):
        assert status == 1 and not graph.exists()
        return
    model = ganstack.load(run)
    prompt = "a red bird with blue wings" if model.takes == "text" else None
    [images] = onnxruntime.InferenceSession(graph).run(["image"], model.inputs(prompt, n=5, seed=2))
    levels = (images.transpose(0, 2, 3, 1).clip(-1, 1) + 1) * 127.5
    assert np.abs(levels - np.stack(model.generate(prompt, n=5, seed=2))).max() < 1.1


def test_an_exported_model_draws_what_its_run_draws(name, run, tmp_path, capsys):
    copy, exported = shutil.copytree(run, tmp_path / "run"), tmp_path / "model.safetensors"
    assert main(["export", str(copy), "--out", str(exported)]) == 0
    shutil.rmtree(copy)
    assert str(run).encode() not in exported.read_bytes()

    if not issubclass(recipe_named(name).trained, Sampler):
        assert main(["generate", str(exported), "a bird", "--out", str(tmp_path / "out")]) == 1
        assert "draw" in capsys.readouterr().err
        return
    model = ganstack.load(run)
    prompts = ["a red bird with blue wings"] if model.takes == "text" else []
    flags = ["-n", "2", "--seed", "5", "--out", str(tmp_path / "out")]
    assert main(["generate", str(exported), *prompts, *flags]) == 0
    files = [path for path in sorted((tmp_path / "out").glob("*.png")) if "sheet" not in path.name]
    first, second = (picture.tobytes() for picture in model.generate(prompts or None, n=2, seed=5))
    assert [Image.open(path).tobytes() for path in files] == [first, second]
    assert first != second
