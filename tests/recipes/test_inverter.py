import shutil

import pytest
import torch
from PIL import Image

import ganstack
from ganstack.data.loader import stream
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt
from ganstack.recipes.loading import load_trained
from ganstack.storage.latent_file import fingerprint
from tests.support.models import run_of  # noqa: F401
from tests.support.runs import assert_same_state, last_checkpoint, metrics, tiny_run


@pytest.fixture
def generator(run_of):  # noqa: F811
    return run_of("inverter") / "stylegan2"


def test_it_learns_the_styles_of_a_generator_that_stays_as_it_is(generator, tmp_path):
    settings = {
        "TRAIN.NET_G": generator,
        "TRAIN.MAX_STEPS": 50,
        "TRAIN.BATCH_SIZE": 12,
        "TRAIN.ENCODER_LR": 0.02,
        "TRAIN.COEFF": {"ADVERSARIAL": 0, "STYLES": 10},
        "ENCODER.MAX_DIM": 16,
    }
    inverter = load_trained(tiny_run(tmp_path, "inverter", settings))
    sampler = load_trained(generator)
    assert fingerprint(inverter.sampler) == fingerprint(sampler)
    assert "D" not in last_checkpoint(tmp_path)["networks"]

    inputs = sampler.inputs([Prompt("a red bird with blue wings")] * 64, stream(0))
    styles, found = sampler.styles(inputs), inverter.encoder(sampler(inputs).clamp(-1, 1))
    assert (found - styles).square().mean() < 0.7 * (
        sampler.generator.w_mean - styles
    ).square().mean()


def test_a_run_resumes_after_its_generator_has_gone(generator, tmp_path):
    settings = {"TRAIN.NET_G": shutil.copytree(generator, tmp_path / "generator")}
    whole = tiny_run(tmp_path / "whole", "inverter", settings | {"TRAIN.MAX_STEPS": 3})
    parted = tiny_run(tmp_path / "parted", "inverter", settings)
    shutil.rmtree(tmp_path / "generator")
    ganstack.train(resume=parted, overrides={"TRAIN.MAX_STEPS": 3})
    assert_same_state(whole, parted)


def test_pictures_need_no_captions_and_the_loss_is_the_sum_of_its_terms(generator, tmp_path):
    (data := tmp_path / "data").mkdir()
    for number in range(4):
        Image.new("RGB", (20, 24), (60 * number, 0, 99)).save(data / f"{number}.png")
    settings = {
        "DATA_DIR": data,
        "IMSIZE": 64,  # The generator's size counts.
        "TRAIN": {"NET_G": generator, "LOG_INTERVAL": 1, "COEFF.PERCEPTUAL": 0.5},
        "PERCEPTUAL": {"NETWORK": "test_resnet", "PRETRAINED": False},
    }
    logged = next(row for row in metrics(tiny_run(tmp_path / "run", "inverter", settings)))
    terms = torch.tensor(
        [logged[f"E/{n}"] for n in ("pixels", "perceptual", "styles", "adversarial")]
    )
    assert terms.min() > 0
    assert logged["E_loss"] == pytest.approx(float(terms @ torch.tensor([1, 0.5, 0.1, 0.08])), 1e-3)


def test_only_a_stylegan2_is_inverted(run_of, tmp_path):  # noqa: F811
    for named, cause in ((run_of("stackgan2"), "Give a stylegan2"), (tmp_path / "no", "no such")):
        with pytest.raises(GanstackError, match=cause):
            tiny_run(tmp_path / "run", "inverter", {"TRAIN.NET_G": named})
    assert not (tmp_path / "run").exists()
