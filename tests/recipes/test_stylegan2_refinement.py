"""Refinement on pairs of latents and pictures."""

import numpy as np
import pytest
import torch

import ganstack
from ganstack import GanstackError
from ganstack.recipes.loading import load_trained
from ganstack.sheets import to_pictures
from tests.support import squares
from tests.support.runs import assert_same_state, interrupt_every, last_checkpoint, metrics

Z = np.random.default_rng(0).standard_normal((300, 8), np.float32)
TRAINED, UNSEEN = Z[:200], Z[200:]


@torch.no_grad()
def drawn(model, z):
    """Without noise, unless the model has fixed its own."""
    sampler = load_trained(model)
    noise = {name: torch.zeros(len(z), *shape) for name, shape in sampler.noise.items()}
    return sampler.stages(noise | {"z": torch.from_numpy(z)})[-1].clamp(-1, 1)


def swapped(z):
    return drawn(squares.RUN, z).roll(1, 1)


def write_pairs(folder, z):
    (folder / "data").mkdir()
    for number, picture in enumerate(to_pictures(swapped(z))):
        picture.save(folder / "data" / f"picture{number}.png")
    np.save(folder / "z.npy", z)
    return folder


def refined(pairs, out, keys=None):
    own = {"TRAIN.NET_G": squares.RUN, "REFINE.LATENTS": pairs / "z.npy", "TRAIN.MAX_STEPS": 3}
    own |= {"CUDA": False, "TRAIN.BATCH_SIZE": 16} | (keys or {})
    return ganstack.train("refine", data_dir=pairs / "data", output_dir=out, seed=1, overrides=own)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"), TRAINED)


def test_the_error_on_unseen_latents_falls_tenfold_and_beats_the_nearest_pair(pairs, tmp_path):
    run = refined(pairs, tmp_path, {"TRAIN.MAX_STEPS": 200, "TRAIN.GENERATOR_LR": 0.02})
    nearest = torch.cdist(*map(torch.from_numpy, (UNSEEN, TRAINED))).argmin(1)
    before, after, looked_up = (
        float((pictures - swapped(UNSEEN)).square().mean())
        for pictures in (drawn(squares.RUN, UNSEEN), drawn(run, UNSEEN), swapped(TRAINED)[nearest])
    )
    assert after < min(before / 10, looked_up)
    logged = {tag: value for row in metrics(run) for tag, value in row.items()}
    assert logged["error/held_out"] == pytest.approx(after, rel=1)
    assert last_checkpoint(run)["networks"].keys() == {"G"}


def test_frozen_parts_and_fixed_noise_hold_through_a_resume(pairs, tmp_path, monkeypatch):
    keys = {"TUNE.FREEZE": "mapping, to_rgb", "REFINE.RANDOM_NOISE": False}
    whole = refined(pairs, tmp_path / "whole", keys)
    interrupt_every(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        refined(pairs, tmp_path / "parts", keys)
    assert_same_state(whole, ganstack.train(resume=tmp_path / "parts"))
    old, new = (load_trained(each) for each in (squares.RUN, tmp_path / "parts"))
    assert "noise" not in new.noise and new.fixed_noise.std() > 0.8
    assert torch.equal(new.fixed_noise, load_trained(whole).fixed_noise)
    for name, weight in old.generator.named_parameters():
        same = torch.equal(weight, new.generator.get_parameter(name))
        assert same == ("mapping" in name or "to_rgb" in name), name


def test_projected_pictures_come_closer(tmp_path):
    data = squares.write_squares(tmp_path / "data", "blue", [9, 20], [9, 20], count=2)
    found = ganstack.project(squares.RUN, data, tmp_path / "found", steps=5, features="pixels")
    keys = {"REFINE.LATENTS": tmp_path / "found", "TRAIN.MAX_STEPS": 30, "TRAIN.GENERATOR_LR": 0.02}
    losses = [row["G_loss"] for row in metrics(refined(tmp_path, tmp_path / "run", keys))]
    assert losses[-1] < losses[0] / 2
    found[0].latent.unlink()
    with pytest.raises(GanstackError, match=r"no such latent for .*0\.png"):
        refined(tmp_path, tmp_path / "other", keys)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (Z[:200, :7], "needs numbers: N x 6 x 32 for styles, or N x 8 for z"),
        (Z[:199], "different numbers from 0 to 198"),
        (np.where(np.arange(200)[:, None] == 7, np.nan, TRAINED), "picture7 is not finite"),
        (TRAINED.astype(object), "nor a whole array"),
    ],
)
def test_latents_that_do_not_suit_are_refused_before_a_run(pairs, array, cause, tmp_path):
    np.save(tmp_path / "z.npy", array)
    with pytest.raises(GanstackError, match=cause):
        refined(pairs, tmp_path / "run", {"REFINE.LATENTS": tmp_path / "z.npy"})
    assert not (tmp_path / "run").exists()
