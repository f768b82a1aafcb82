"""More like this one."""

import math

import numpy as np
import pytest

import ganstack
from tests.support.models import alike, opened
from tests.support.runs import ROOT

RED, BLUE = "a red bird", "a blue bird"


@pytest.mark.parametrize("strength", [0.3, 0.7, 1])
def test_the_strength_sets_how_much_noise_is_kept_and_not_its_spread(model, strength):
    [picture], [source] = model.generate(RED), model.inputs(RED)["z"]
    varied = model.inputs(n=400, like=picture, strength=strength)["z"]
    kept = math.cos(strength * math.pi / 2)
    assert varied.mean(0) == pytest.approx(kept * source, abs=0.2)
    assert varied.var(0).mean() == pytest.approx(1 - kept**2, rel=0.1)


def test_a_file_is_drawn_again_under_another_prompt(command, run, model, tmp_path):
    *_, file = model.save(tmp_path, RED, n=3, seed=7, truncation=0.5)
    command("generate", run, BLUE, "--like", file, "--strength", 0, "--out", tmp_path / "blue")
    assert alike(opened(tmp_path / "blue"), model.generate(BLUE, 3, 7, truncation=0.5)[2:])


def test_a_variation_can_be_varied(model):
    child = model.generate(n=2, like=model.generate(RED)[0], strength=0.8)[1]
    [same], [other] = (model.generate(like=child, strength=amount) for amount in (0, 0.8))
    assert alike([same], [child]) and not alike([other], [child])


def test_variations_keep_the_codes_that_were_fixed_or_drawn():
    model = ganstack.load(ROOT / "tests" / "formats" / "finegan_progressive_v1.safetensors")
    choices = {"n": 4, "seed": 2, "codes": {"background": 1}}
    source, varied = model.inputs(**choices), model.inputs(n=9, like=model.generate(**choices)[3])
    assert all(np.all(varied[code] == source[code][3]) for code in model.codes)
