"""`ganstack caption`."""

import json

import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.recipes.loading import load_trained
from tests.support.models import with_weights

SHADES = {"dark.png": 0, "light.PNG": 255}


@pytest.fixture
def pictures(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for name, shade in SHADES.items():
        Image.new("RGB", (50, 40), (shade,) * 3).save(folder / name)
    return folder


@pytest.mark.parametrize("recipe", ["cycle", "vhe"])
def test_an_exported_model_captions_a_folder_as_its_networks_do(
    command, run_of, recipe, pictures, tmp_path
):
    command("export", run_of(recipe), "--out", model := tmp_path / "m.safetensors")
    trained = load_trained(run_of(recipe))
    plain = torch.tensor([-1.0, 1]).view(2, 1, 1, 1).expand(2, 3, *[trained.view.size] * 2)
    with torch.no_grad():
        expected = trained.caption(plain)
    files = [pictures / name for name in SHADES]
    assert all(expected) and ganstack.load(model).caption(files) == expected
    lines = command("caption", model, pictures).out.splitlines()
    assert lines == [f"{file}\t{text}" for file, text in zip(files, expected, strict=True)]

    row = json.loads(command("caption", model, files[0], "--words", 1, "--json").out)
    assert row == {"picture": str(files[0]), "caption": expected[0].split()[0].rstrip(",")}


@pytest.mark.parametrize("recipe", ["stackgan2", "damsm"])
def test_a_model_that_cannot_caption_names_those_that_can(command, run_of, recipe, pictures):
    printed = command("caption", run_of(recipe), pictures, status=1)
    assert f"A {recipe} model cannot caption" in printed.err and "cycle" in printed.err


def test_a_bad_picture_is_found_before_the_first_caption(command, run_of, pictures):
    (pictures / "notes.png").write_text("no picture")
    printed = command("caption", run_of("cycle"), pictures, status=1)
    assert "notes.png" in printed.err and printed.out == ""
    assert "words" in command("caption", run_of("vhe"), pictures, "--words", 0, status=1).err


@pytest.mark.parametrize("recipe", ["cycle", "vhe"])
def test_diverged_weights_give_no_caption(run_of, recipe, pictures, tmp_path):
    broken = with_weights(run_of(recipe), tmp_path / "m.safetensors", lambda w: w * torch.nan)
    with pytest.raises(GanstackError, match="not finite"):
        ganstack.load(broken).caption([pictures / "dark.png"])
