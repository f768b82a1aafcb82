"""Activations grow in a long run, and float16 ends at 65,504."""

import pytest
import torch

import ganstack
from ganstack.recipes.loading import load_trained
from ganstack.recipes.stylegan2.networks import Discriminator, Generator
from tests.support.runs import tiny_run


def grown(**options):
    torch.manual_seed(0)
    generator = Generator(16, 4, 8, z_dim=8, w_dim=8, mapping_layers=1, **options)
    with torch.no_grad():
        generator.synthesis.layers[1].bias.fill_(3000)
        generator.synthesis.layers[2].style.bias.fill_(500)
    return generator


def drawn(generator):
    torch.manual_seed(1)
    noise = generator.noise_maps(torch.randn(2, generator.noise_dim))
    return generator.synthesis(torch.randn(2, generator.slots, 8), noise)[-1].float()


def test_float16_draws_what_float32_draws_under_the_clamp():
    with torch.autocast("cpu", torch.float16):
        half = drawn(grown())
    torch.testing.assert_close(half, drawn(grown(clamp=True)), rtol=0.02, atol=1)
    assert drawn(grown()).abs().max() > 2 * half.abs().max()


def test_the_discriminator_stays_finite():
    torch.manual_seed(0)
    discriminator = Discriminator(16, 4, 8)
    with torch.no_grad(), torch.autocast("cpu", torch.float16):
        for block in discriminator.trunk[1:]:
            block.first.weight.mul_(200)
            block.second.weight.mul_(20)
        assert discriminator(torch.randn(4, 3, 16, 16)).isfinite().all()


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_the_clamp_stays_with_a_generator_that_learned_in_float16(precision, tmp_path):
    first = {"TRAIN.PRECISION": precision, "TRAIN.MAX_STEPS": 1}
    run = tiny_run(tmp_path / "first", "stylegan2", first)
    ganstack.train(resume=run, overrides={"TRAIN.PRECISION": "float32", "TRAIN.MAX_STEPS": 2})
    tuned = tiny_run(tmp_path / "tuned", "stylegan2", {"TRAIN.NET_G": run, "TRAIN.MAX_STEPS": 1})
    synthesis = load_trained(tuned).generator.synthesis
    assert {layer.clamp for layer in (*synthesis.layers, *synthesis.to_rgb)} == {
        precision == "float16"
    }
