"""What prompting does with the parts that only some recipes have: codes, masks and attention."""

from itertools import pairwise

import numpy as np
import pytest

import ganstack
from ganstack.api.model import ModelSource
from ganstack.inference.sampler import Prompt
from ganstack.inference.shots import Shot
from ganstack.sheets import sheet
from ganstack.storage.model_file import ModelFile
from tests.support.models import opened, pixels


def test_codes_are_fixed_recorded_and_checked(command, run_of, tmp_path):
    run, flags = run_of("finegan"), ("--parent", 1, "--child", 0, "-n", 2)
    command("generate", run, *flags, "--no-sheet", "--out", tmp_path)
    model, codes = ganstack.load(run), {"parent": 1, "child": 0}
    found = opened(tmp_path)
    assert pixels(found) == pixels(model.generate(n=2, codes=codes))
    assert (found[0].info["parent"], found[0].info["child"]) == ("1", "0")
    assert model.inputs(n=3, codes=codes)["parent"].argmax(1).tolist() == [1, 1, 1]
    count = model.codes["child"]
    assert f"0 to {count - 1}" in command("generate", run, "--child", count, status=1).err


def test_a_model_with_codes_draws_its_own_sheet_by_default(command, run_of, tmp_path):
    run = run_of("finegan")
    command("generate", run, "--seed", 2, "--out", tmp_path)
    overview = ModelSource(run, gpu=-1).pipeline().overview(Prompt(), 2)
    assert pixels(opened(tmp_path, "*sheet.png")) == pixels([sheet(overview)])


def test_details_hold_a_tile_for_each_word(command, run_of, tmp_path):
    command("generate", run_of("attngan"), "a red bird", "--details", "--out", tmp_path)
    (details,) = opened(tmp_path, "*_details.png")
    assert details.width == 4 + 3 * 132


def test_sentences_of_unequal_length_mix_smoothly(run_of):
    pipeline = ModelSource(run_of("attngan"), gpu=-1).pipeline()
    texts = ("a red bird", "a small bird with a blue body and red wings")
    start, end = (pipeline.inputs(Shot(Prompt(text), 0, 0, 1)) for text in texts)
    path = [
        pipeline.sampler(pipeline.between(start, end, share)) for share in np.linspace(0, 1, 21)
    ]
    steps = [(after - before).norm() for before, after in pairwise(path)]
    assert max(steps) < (path[-1] - path[0]).norm() / 2


@pytest.mark.parametrize("arguments", [("generate", "a bird"), ("serve",), ("export", "--onnx")])
def test_a_model_without_a_generator_says_so(command, run_of, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, *rest = arguments
    assert "has no generator" in command(name, run_of("damsm"), *rest, status=1).err
    assert not list(tmp_path.iterdir())


def test_a_model_without_a_generator_still_exports(command, run_of, tmp_path):
    command("export", run_of("damsm"), "--out", tmp_path / "m.safetensors")
    assert ModelFile.read(tmp_path / "m.safetensors").config["RECIPE"] == "damsm"
