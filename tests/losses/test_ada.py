"""ADA's transforms, against SciPy and closed forms."""

from itertools import product
from math import cos, sin, sqrt

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.autograd import gradcheck, gradgradcheck

from ganstack.losses import ada
from ganstack.losses.augment import TRANSFORMS
from ganstack.losses.draws import RandomDraws
from ganstack.nn.fast import bilinear
from ganstack.training.losses.adversarial import transform_names

NAMES = ["blit", "warp", "tint", "filter", "noise"]
ALWAYS = RandomDraws(torch.tensor(1.0))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", NAMES)
def test_strength_zero_changes_nothing(name):
    images = torch.randn(4, 3, 16, 16)
    assert torch.equal(TRANSFORMS[name](images, RandomDraws(torch.tensor(0.0))), images)


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("blit", 0.85 * 0.775 * (0.7 + 0.3 / 16)),
        ("warp", 0.7**4),
        ("tint", 0.7**4 * 0.85),
        ("filter", 0.7**4),
        ("noise", 0.7),
    ],
)
def test_each_part_applies_to_each_picture_by_itself(name, kept):
    images = torch.randn(1, 3, 16, 16).expand(1500, -1, -1, -1)
    same = (TRANSFORMS[name](images, RandomDraws(torch.tensor(0.3))) == images).flatten(1).all(1)
    assert same.float().mean() == pytest.approx(kept, abs=0.04)


@pytest.mark.parametrize(("name", "fast"), [*product(NAMES, [True]), ("warp", False)])
def test_gradients_of_both_orders(name, fast, monkeypatch):
    def transform(images):
        with torch.random.fork_rng([]):
            return TRANSFORMS[name](images, ALWAYS)

    monkeypatch.setattr(bilinear, "on_fast_path", lambda _: fast)
    images = torch.randn(2, 3, 8, 8, dtype=torch.float64, requires_grad=True)
    assert gradcheck(transform, images, fast_mode=True)
    assert gradgradcheck(transform, images, fast_mode=True)


@pytest.mark.parametrize("fast", [True, False])
def test_resampling_is_scipys_affine_map_of_a_smooth_picture(fast, monkeypatch):
    monkeypatch.setattr(bilinear, "on_fast_path", lambda _: fast)
    picture = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((32, 32)), 3)
    picture /= np.abs(picture).max()
    linear, shift = np.array([[1.3 * cos(1), -sin(1)], [sin(1), cos(1)]]), np.array([0.3, -0.1])
    offset = 15.5 + 16 * shift - linear @ [15.5, 15.5]
    expected = ndimage.affine_transform(picture.T, linear, offset, mode="reflect").T
    matrix = torch.from_numpy(np.column_stack([linear, shift]))[None]
    found = ada.resampled(torch.from_numpy(picture)[None, None], matrix)
    np.testing.assert_allclose(found[0, 0], expected, atol=0.02)


def test_resampling_keeps_the_finest_detail():
    images = torch.randn(1, 3, 32, 32)
    found = ada.resampled(images, torch.eye(2, 3)[None])
    torch.testing.assert_close(found[..., 4:-4, 4:-4], images[..., 4:-4, 4:-4], atol=1e-4, rtol=0)


def test_blit_gives_the_eight_symmetries_and_mirrored_shifts():
    picture, possible = np.arange(64.0).reshape(8, 8), {}
    for flip, turns, y, x in product([1, -1], range(4), range(3), range(3)):
        padded = np.pad(np.rot90(picture[:, ::flip], turns), 1, "symmetric")
        possible[padded[y : y + 8, x : x + 8].tobytes()] = flip, turns
    found = ada.blit(torch.from_numpy(picture).expand(200, 1, 8, 8), ALWAYS)
    assert len({possible[each.numpy().tobytes()] for each in found}) == 8


def test_tint_keeps_grey_grey_and_turns_colours_rigidly():
    axes = torch.tensor(
        [[0, 0, 0], [1, 1, 1], [1, -1, 0], [1 / sqrt(3), 1 / sqrt(3), -2 / sqrt(3)]]
    )
    found = ada.tint(axes.T.reshape(1, 3, 2, 2).expand(4000, -1, -1, -1), ALWAYS).flatten(2)
    grey, first, second = (found[:, :, 1:] - found[:, :, :1]).unbind(2)
    assert grey.std(1).max() < 1e-5
    assert torch.cosine_similarity(first, second).abs().max() < 1e-4
    torch.testing.assert_close(first.norm(dim=1), second.norm(dim=1), rtol=1e-4, atol=0)
    assert grey[:, 0].abs().log2().std() == pytest.approx(0.5, rel=0.05)
    assert first.norm(dim=1).log2().std() == pytest.approx(sqrt(1.25), rel=0.05)


def test_the_filter_is_the_papers_sum_of_bands(monkeypatch):
    draws, gains = iter([1.0, -1.0, 0.5, 0.0]), np.ones(4)
    monkeypatch.setattr(ada._Amounts, "normal", lambda *_: torch.tensor([[[next(draws)]]]).double())
    for amplified in 1 + np.diag(np.exp2([1.0, -1.0, 0.5, 0.0]) - 1):
        gains *= amplified / np.sqrt(amplified**2 @ [10, 1, 1, 1] / 13)
    sym2 = np.array([1 + sqrt(3), 3 + sqrt(3), 3 - sqrt(3), 1 - sqrt(3)]) / 8
    low, lows = np.convolve(sym2, sym2[::-1]), [np.ones(1)]
    for level in range(3):
        spread = np.kron(low, np.eye(1, 2**level)[0])[: 6 * 2**level + 1]
        lows.insert(0, np.convolve(lows[0], spread))
    bands = np.diff([np.pad(each, (43 - len(each)) // 2) for each in lows], axis=0, prepend=0)
    picture = np.random.default_rng(0).standard_normal((32, 32))
    expected = ndimage.convolve1d(ndimage.convolve1d(picture, gains @ bands, 0), gains @ bands, 1)
    found = ada.filter_bands(torch.from_numpy(picture)[None, None], ALWAYS)
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-9)


def test_ada_names_the_papers_default():
    assert transform_names("ADA + cutout") == ["blit", "warp", "tint", "cutout"]
