"""GANsformer: its attention against torch's own, and what a component learns to change."""

import io

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from scipy import ndimage
from torch.nn import functional as F

from ganstack import GanstackError
from ganstack.cli import main
from ganstack.config import entries_of
from ganstack.data.loader import stream
from ganstack.data.sources import open_dataset
from ganstack.inference.sampler import Prompt
from ganstack.recipes import configure
from ganstack.recipes.gansformer.networks import Attention, make_attentive_generator
from ganstack.recipes.loading import load_trained
from tests.support.controls import train
from tests.support.runs import ROOT, tiny_config, tiny_run

MODEL = ROOT / "tests" / "formats" / "gansformer_v1.safetensors"
KINDS = ["simplex", "duplex"]
SAMPLES = 256


def settings(overrides):
    return configure(entries_of(tiny_config("gansformer", overrides), "test"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_layer_is_the_papers_formula(kind):
    """Here the pixels attend first, and gamma and beta are computed for each of them."""
    torch.manual_seed(0)
    layer = Attention(settings({"ATTENTION.KIND": kind, "ATTENTION.COMPONENTS": 3}), 5, 8)
    x, components, homes = torch.randn(2, 5, 8, 8), torch.randn(2, 3, 8), torch.randn(3, 4)
    found, weights = layer(x, components, homes)
    near = homes @ layer.positions[:, :4].T
    for n, pixels in enumerate(x.flatten(2).mT):
        normed = (pixels - pixels.mean(1, True)) / pixels.std(1, correction=0, keepdim=True)
        X = torch.cat([normed, layer.positions], 1)
        source = Y = components[n] + layer.identities
        if kind == "duplex":
            centroids = F.scaled_dot_product_attention(layer.query(Y), X, X, near)
            source = layer.centroid(centroids) + layer.identities
        a, shares = (
            F.scaled_dot_product_attention(X, layer.key(source), v, near.T)
            for v in (Y, torch.eye(3))
        )
        expected = layer.gain(a) * normed + layer.shift(a)
        torch.testing.assert_close(found[n].flatten(1).T, expected, atol=1e-3, rtol=1e-3)
        torch.testing.assert_close(weights[n].flatten(1).T, shares, atol=1e-3, rtol=1e-3)


def test_each_component_is_mapped_alone_by_one_network():
    mapping = make_attentive_generator(settings({}), 4).mapping
    z, condition = torch.randn(3, 6), torch.randn(3, 4)
    w = mapping(z, condition)
    torch.testing.assert_close(mapping(z.roll(3, 1), condition), w.roll(8, 1))
    torch.testing.assert_close(mapping(z[1:2], condition[1:2]), w[1:2])
    other = mapping(torch.cat([z[:, :3], -z[:, 3:]], 1), condition)
    assert other[:, :8].allclose(w[:, :8]) and not other[:, 8:].allclose(w[:, 8:])


@pytest.mark.parametrize(("largest", "sides"), [(4, [4, 4]), (256, [4, 4, 8, 8, 16, 16])])
def test_every_slot_and_weight_acts_wherever_attention_ends(largest, sides):
    G = make_attentive_generator(settings({"ATTENTION.MAX_SIZE": largest}), 0)
    styles = G.mapping(torch.randn(2, G.z_dim))[:, None].repeat(1, G.slots, 1)
    styles.retain_grad()
    pictures, maps = G.synthesis.attended(styles, G.noise_maps(torch.randn(2, G.noise_dim)))
    pictures[-1].square().sum().backward()
    assert [each.shape[-1] for each in maps] == sides
    assert styles.grad.all() and all(each.grad is not None for each in G.parameters())


@pytest.mark.parametrize("size", [7, 2])
def test_noise_that_cannot_be_shared_out_is_refused(size):
    with pytest.raises(GanstackError, match=r"Set GAN\.Z_DIM=[46]"):
        settings({"GAN.Z_DIM": size})


def test_tuning_takes_the_attention_of_its_model(tmp_path):
    other = {"ATTENTION.KIND": "simplex", "ATTENTION.COMPONENTS": 16, "GAN.Z_DIM": 512}
    tuning = {"TRAIN.NET_G": MODEL, "TUNE.SINGULAR": "synthesis"}
    before, after = map(load_trained, (MODEL, tiny_run(tmp_path, "gansformer", other | tuning)))
    assert after.cfg.ATTENTION == before.cfg.ATTENTION
    old, new = before.generator.synthesis, after.generator.synthesis
    assert torch.equal(old.homes, new.homes)
    assert not torch.equal(old.attention[0].gain.weight, new.attention[0].gain.weight)


def test_details_show_the_picture_where_each_component_attends(tmp_path):
    assert main(["generate", str(MODEL), "a red bird", "--details", "--out", str(tmp_path)]) == 0
    [page] = tmp_path.glob("*_details.png")
    assert Image.open(page).width > 2 * 128
    sampler, prompt = load_trained(MODEL), Prompt("a red bird")
    inputs = sampler.inputs([prompt], stream(0))
    drawn, [maps] = sampler.attended(inputs)
    torch.testing.assert_close(drawn, sampler(inputs))
    torch.testing.assert_close(maps.sum(0), torch.ones(16, 16))
    levels = 127.5 * (drawn[0].permute(1, 2, 0).numpy() + 1)
    for (label, view), shares in zip(sampler.details(prompt, inputs), maps.numpy(), strict=True):
        clear = (shares / shares.max())[:, :, None]
        assert np.abs((clear * levels + (1 - clear) * 255).clip(0, 255) - view).max() < 1.1
        assert label.endswith(f" {shares.mean():.0%}")


def redrawn(sampler):
    """Some inputs, and their pictures with none, the first, the second and both halves of z new."""
    inputs, fresh = (sampler.inputs([Prompt()] * SAMPLES, stream(seed)) for seed in (1, 2))
    masks = torch.tensor([[0, 0], [1, 0], [0, 1], [1, 1]]).bool()
    masks = masks.repeat_interleave(inputs["z"].shape[1] // 2, 1)
    pictures = [sampler(inputs | {"z": fresh["z"].where(mask, inputs["z"])}) for mask in masks]
    return inputs, torch.stack(pictures).clamp(-1, 1)


def ratios(changes, regions):
    """For each component, the mean change in its region over that elsewhere."""
    pairs = zip(changes.expand_as(regions).unbind(1), regions.unbind(1), strict=True)
    return np.array([change[inside].mean() / change[~inside].mean() for change, inside in pairs])


def blobs(picture):
    labels, count = ndimage.label(picture.amax(0).numpy() > 0)
    return [labels == number for number in range(1, count + 1)]


def is_square(blob):
    """The real ones are 5 px wide, and may lie across the pixels."""
    height, width = blob.any(1).sum(), blob.any(0).sum()
    return 4 <= min(height, width) <= max(height, width) <= 6 and blob.sum() >= 0.8 * height * width


def figures(sampler, maps=None):
    """A model without attention is given `maps`. Redrawing all of z is what a global style does."""
    inputs, pictures = redrawn(sampler)
    maps = sampler.attended(inputs)[1] if maps is None else maps
    changes = (pictures[1:] - pictures[0]).abs().mean(2).transpose(0, 1)
    wins = maps == maps.amax(1, keepdim=True)
    top = maps > maps.flatten(2).quantile(0.75, 2)[:, :, None, None]
    shapes = [*map(blobs, pictures[0])]
    # A square that turns black changes by about 1.
    one_stays = [
        sum(change[blob].mean() < 0.15 for blob in pair) == 1
        for pair, each in zip(shapes, changes[:, :2].numpy(), strict=True)
        for change in each
        if len(pair) == 2
    ]
    found = {
        "one redrawn": ratios(changes[:, :2], wins),
        "all redrawn": ratios(changes[:, 2:], wins),
        "top quarter": ratios(changes[:, :2], top),
        "two blobs": np.mean([len(each) == 2 for each in shapes]),
        "two squares": np.mean([len(each) == 2 and all(map(is_square, each)) for each in shapes]),
        "one stays": np.mean(one_stays or [0]),
    }
    print({name: np.float64(value).round(2).tolist() for name, value in found.items()})
    return found


def test_every_real_picture_counts_as_two_squares():
    records = open_dataset("builtin:two_squares:100").splits["train"].records
    for record in records:
        levels = np.array(Image.open(io.BytesIO(record.picture.read())).reduce(2))
        found = blobs(torch.from_numpy(levels).permute(2, 0, 1) / 127.5 - 1)
        assert [*map(is_square, found)] == [True, True]
    assert len({record.picture.stamp() for record in records}) > 95


def test_after_a_few_steps_a_component_acts_where_it_attends(tmp_path):
    """So early, this comes from the homes."""
    short = {"DATA_DIR": "builtin:two_squares:100", "TRAIN.MAX_STEPS": 30, "SCORE.SAMPLES": 16}
    sampler = load_trained(train("demo_gansformer", tmp_path, short))
    found = figures(sampler)
    assert found["one redrawn"].min() > 1.5 > found["all redrawn"].max()
    sampler.generator.synthesis.homes.zero_()
    assert figures(sampler)["one redrawn"].min() < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_component_learns_to_draw_one_of_two_squares(kind, tmp_path):
    sampler = load_trained(train("demo_gansformer", tmp_path, {"ATTENTION.KIND": kind}))
    torch.manual_seed(1)
    untrained = type(sampler)(sampler.cfg, sampler.assets).requires_grad_(False)
    before, after = figures(untrained), figures(sampler)
    assert after["one redrawn"].min() > max(2, before["one redrawn"].max())
    assert after["all redrawn"] == pytest.approx([1, 1], abs=0.5)
    assert (after["one redrawn"] > 2 * after["all redrawn"]).all()
    assert after["two blobs"] > 0.5 and after["one stays"] > 0.3


@pytest.mark.slow
def test_half_of_stylegan2s_noise_changes_the_whole_picture(tmp_path):
    config = yaml.safe_load((ROOT / "cfg" / "demo_gansformer.yml").read_text())
    del config["ATTENTION"]
    sampler = load_trained(train(config | {"RECIPE": "stylegan2"}, tmp_path, {"GAN.W_DIM": 64}))
    across = torch.linspace(0, 1, 16).expand(SAMPLES, 16, 16)
    found = figures(sampler, torch.stack([1 - across, across], 1))
    assert found["one redrawn"] == pytest.approx([1, 1], abs=0.5)
    assert found["two blobs"] > 0.5 and found["one stays"] < 0.3
