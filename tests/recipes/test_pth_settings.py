"""A run's `.pth` file draws the run's pictures, also where no weight's shape gives a key away."""

import shutil
from dataclasses import replace

import pytest

import ganstack
from ganstack import GanstackError
from ganstack.legacy.pth import Original
from tests.support.models import pixels
from tests.support.runs import tiny_config, tiny_run


@pytest.fixture(scope="module", params=["finegan", "finegan_progressive"])
def trained(request, tmp_path_factory):
    """The recipe, the generator's file and its pictures."""
    settings = {"GAN.MASK_CONTRAST": 4, "TRAIN.MAX_STEPS": 1, "TRAIN.HARDNEG_MAX_ITER": 0}
    run = tiny_run(tmp_path_factory.mktemp("contrast"), request.param, settings)
    file = max((run / "Model").glob("netG_*.pth"))
    return request.param, file, pixels(ganstack.load(run).generate(n=2))


def test_it_carries_its_settings_wherever_it_goes(trained, tmp_path):
    name, file, expected = trained
    moved = shutil.copy(file, tmp_path)
    for cfg in (None, tiny_config(name, {"GAN.MASK_CONTRAST": 0})):
        assert pixels(ganstack.load(moved, cfg).generate(n=2)) == expected


def test_one_without_settings_takes_those_of_its_run_folder(trained, tmp_path, caplog):
    name, file, expected = trained
    replace(Original.read(file), config=None).write(bare := tmp_path / "Model" / file.name)
    ganstack.load(bare, tiny_config(name))
    assert "GAN.MASK_CONTRAST" in caplog.text
    shutil.copy(file.parents[1] / "config.yml", tmp_path)
    assert pixels(ganstack.load(bare, tiny_config(name)).generate(n=2)) == expected


def test_training_on_from_it_with_other_masks_is_refused(trained, tmp_path):
    name, file, _ = trained
    with pytest.raises(GanstackError, match=r"--set GAN\.MASK_CONTRAST=4"):
        tiny_run(tmp_path, name, {"TRAIN.NET_G": file})
