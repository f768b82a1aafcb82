"""Coverage, and the warning that a generator has lost some kinds of picture."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor
from scipy.spatial.distance import cdist

import ganstack
from ganstack.metrics.colours import colour_network, lost_colours
from ganstack.metrics.precision_recall import coverage, expected_coverage, precision
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler
from ganstack.training.scores.symptoms import lost_modes
from tests.support.runs import metrics, tiny_run

COLOURS = ["red", "green", "blue", "yellow", "purple"]


def mixture(rng, count, modes):
    """Of unit Gaussians that lie far apart."""
    centres = 20 * np.eye(16)[rng.integers(modes, size=count)]
    return torch.from_numpy(centres + rng.standard_normal((count, 16))).float()


def squares(rng, count, colours, error=0):
    """A small square of each colour in turn, somewhere on grey."""
    pictures = np.full((count, 32, 32, 3), 128.0)
    for number, picture in enumerate(pictures):
        top, left = rng.integers(24, size=2)
        colour = ImageColor.getrgb(colours[number % len(colours)]) + rng.uniform(-1, 1, 3) * error
        picture[top : top + 8, left : left + 8] = colour
    return torch.from_numpy(pictures.clip(0, 255).astype("u1")).permute(0, 3, 1, 2)


def row(samples, real, step=1):
    counts = {"samples": {"count": len(samples)}, "real": {"count": len(real)}}
    figures = {"coverage": coverage(samples, real), "precision": precision(samples, real)}
    return {"step": step, "lost_colours": [], "protocol": counts, **figures}


def test_coverage_is_the_papers():
    rng = np.random.default_rng(0)
    samples, real = mixture(rng, 70, 3), mixture(rng, 100, 5)
    radii = np.sort(cdist(real, real))[:, 5]
    assert coverage(samples, real) == np.mean(cdist(real, samples).min(1) < radii)


@pytest.mark.parametrize(("samples", "real"), [(8, 4), (10, 60), (60, 60)])
def test_real_pictures_cover_what_is_expected(samples, real):
    rng = np.random.default_rng(0)
    each = [coverage(mixture(rng, samples, 1), mixture(rng, real, 1)) for _ in range(300)]
    assert np.mean(each) == pytest.approx(expected_coverage(samples, real), abs=0.02)


@pytest.mark.parametrize(("modes", "least", "most"), [(5, 0, 0), (3, 48, 50)])
def test_two_lost_modes_of_five_are_reported_and_none_are_not(modes, least, most):
    rng = np.random.default_rng(0)
    rows = [row(mixture(rng, 256, modes), mixture(rng, 100, 5)) for _ in range(50)]
    assert least <= sum(bool(lost_modes(each, [])) for each in rows) <= most


def test_poor_samples_have_lost_modes_only_if_they_once_covered_more():
    rng = np.random.default_rng(0)
    real = mixture(rng, 100, 5)
    good, poor = row(mixture(rng, 100, 5), real), row(mixture(rng, 100, 5) + 5, real, step=2)
    assert not lost_modes(poor, [])
    assert "cover 0% of the real pictures, down from" in lost_modes(poor, [good])


@pytest.mark.parametrize("kept", [5, 4, 3])
def test_lost_colours_are_named_and_inexact_ones_are_not(kept):
    rng, see = np.random.default_rng(0), colour_network(torch.device("cpu")).see
    real, samples = squares(rng, 32, COLOURS), squares(rng, 256, COLOURS[:kept], error=30)
    lost = lost_colours(see(samples)["features"], see(real)["features"])
    assert lost == COLOURS[kept:]


def test_a_run_says_which_colours_it_has_dropped(tmp_path, monkeypatch, caplog):
    rng, colours = np.random.default_rng(0), COLOURS[:]
    (data := tmp_path / "data").mkdir()
    for number, picture in enumerate(squares(rng, 200, COLOURS)):
        Image.fromarray(picture.permute(1, 2, 0).numpy()).save(data / f"{number}.png")

    def draw(self, prompts, rng):
        return squares(rng, len(prompts), colours) / 127.5 - 1

    monkeypatch.setattr(StackGAN2Sampler, "draw", draw)
    settings = {"DATA_DIR": data, "GAN.B_CONDITION": False, "SCORE.SAMPLES": 128}
    run = tiny_run(tmp_path / "run", overrides=settings | {"TRAIN.SNAPSHOT_INTERVAL": 1})
    assert "lost modes" not in caplog.text
    del colours[1:3]
    ganstack.train(resume=run, overrides={"TRAIN.MAX_STEPS": 3})
    assert "at step 3 hardly any sample shows green or blue" in caplog.text
    assert [row["step"] for row in metrics(run) if "coverage/pixels" in row] == [1, 2, 3]
