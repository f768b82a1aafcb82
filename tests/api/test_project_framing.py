"""`project` and `blend` see a picture as training did."""

import numpy as np
import pytest
from PIL import Image

import ganstack
from ganstack.recipes.loading import load_trained
from tests.support.models import opened
from tests.support.runs import tiny_run

PADDED = {"DATA.PAD": True, "DATA.BACKGROUND": "blue"}


@pytest.fixture(scope="module")
def padded(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("padded"), "stylegan2", PADDED)


def sought(command, run, picture, tmp_path, rest=None, mask="left"):
    """The levels of the picture for which a search is made."""
    flags = ("--features", "pixels", "--steps", 0, "--mask", mask, "--out", tmp_path / "out")
    command("blend", run, picture, rest or picture, *flags)
    return np.asarray(opened(tmp_path / "out", "*_pasted.png")[0], float)


def test_a_picture_and_its_mask_are_padded(command, padded, tmp_path):
    for colour in ("red", "lime"):
        Image.new("RGB", (64, 32), colour).save(tmp_path / f"{colour}.png")
    found = sought(
        command, padded, tmp_path / "red.png", tmp_path, tmp_path / "lime.png", "0,0,16,32"
    )
    assert (found[:4] == (0, 0, 255)).all() and (found[12:] == (0, 0, 255)).all()
    assert (found[4:12, :3] == (255, 0, 0)).all() and (found[4:12, 5:] == (0, 255, 0)).all()

    [result] = ganstack.project(padded, tmp_path / "red.png", tmp_path, steps=0, features="pixels")
    found[4:12] = (255, 0, 0)
    error = np.mean((np.asarray(Image.open(result.picture)) - found) ** 2)
    assert result.psnr == pytest.approx(10 * np.log10(255**2 / error), abs=0.01)


@pytest.mark.parametrize(
    ("recipe", "share"), [("stackgan2", 64 / 76 / 2), ("stackgan1", 64 / 76), ("turbo", 1 / 2)]
)
def test_each_recipe_keeps_its_share_of_a_wide_picture(command, run_of, tmp_path, recipe, share):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (128, 1))
    Image.fromarray(ramp).save(tmp_path / "ramp.png")
    row = sought(command, run_of(recipe), tmp_path / "ramp.png", tmp_path)[0, :, 0]
    assert np.ptp(row) / (len(row) - 1) * len(row) == pytest.approx(256 * share, rel=0.03)


def test_a_generated_picture_is_not_cropped_again(command, run, tmp_path):
    command("generate", run, "a red bird", "--out", tmp_path)
    [file] = tmp_path.glob("*.png")
    assert np.abs(sought(command, run, file, tmp_path) - Image.open(file)).max() <= 1


def test_an_inverter_learns_in_the_frame_of_its_generator(padded, tmp_path):
    inverter = tiny_run(tmp_path, "inverter", {"TRAIN.NET_G": padded, "TRAIN.MAX_STEPS": 1})
    own = load_trained(inverter).cfg.DATA
    assert (own.PAD, own.BACKGROUND) == (True, "blue")
