"""The recipes that learn pictures whole, unless DATA.ZOOM says otherwise."""

import numpy as np
import pytest
import torch
from PIL import Image

from ganstack.config import entries_of
from ganstack.data.sources import open_dataset
from ganstack.recipes import configure, recipe_named
from ganstack.training.context import Context
from tests.support.runs import tiny_config, tiny_run

SIDE = 16


@pytest.fixture
def ramps(tmp_path):
    """Pictures whose red rises by 16 levels with each column."""
    pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
    pixels[..., 0] = 16 * np.arange(SIDE)
    (folder := tmp_path / "ramps").mkdir()
    for number in range(4):
        Image.fromarray(pixels).save(folder / f"{number}.png")
        (folder / f"{number}.txt").write_text(f"a red ramp, number {number}")
    return {"DATA_DIR": folder, "IMSIZE": SIDE}


def columns_spanned(name, settings):
    """From the first to the last column of each training picture, in those of the file."""
    cfg = configure(entries_of(tiny_config(name, settings), "test"))
    ctx = Context(cfg, open_dataset(cfg.DATA_DIR), torch.device("cpu"))
    [phase] = recipe_named(name).trainer(ctx).phases()
    red = ctx.loader(phase.fields, "train").batch(0)["real"][:, 0, 0] * 127.5
    return ((red[:, -1] - red[:, 0]).abs() / 16).tolist()


@pytest.mark.parametrize("name", ["turbo", "stylegan2"])
def test_a_square_picture_is_learnt_whole_or_in_the_part_that_the_zoom_leaves(name, ramps):
    assert columns_spanned(name, ramps) == pytest.approx([15] * 4)
    assert columns_spanned(name, ramps | {"DATA.ZOOM": 2}) == pytest.approx([7.5] * 4, abs=0.3)


def test_an_inverter_frames_pictures_as_its_generator_did(ramps, tmp_path):
    generator = tiny_run(tmp_path / "generator", "stylegan2", ramps | {"DATA.ZOOM": 2})
    spans = columns_spanned("inverter", ramps | {"TRAIN.NET_G": generator})
    assert spans == pytest.approx([7.5] * 4, abs=0.3)
