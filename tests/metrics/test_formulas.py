"""Each formula against torch-fidelity, or against a closed form."""

import math

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_fidelity import metric_fid, metric_isc, metric_kid, metric_prc

from ganstack.errors import GanstackError
from ganstack.metrics import kid as kid_module
from ganstack.metrics import precision_recall
from ganstack.metrics.catalogue import parse_metrics
from ganstack.metrics.diversity import diversity
from ganstack.metrics.fid import fid
from ganstack.metrics.inception_score import inception_score, nlpp
from ganstack.metrics.text_match import (
    Caption,
    caption_pool,
    distractors_in,
    r_precision,
    similarity,
)


def features(count, width, seed, shift=0.0):
    """Correlated and not negative, as a network's are."""
    rng = np.random.default_rng(seed)
    mixed = rng.standard_normal((count, width)) @ rng.standard_normal((width, width))
    return torch.from_numpy(np.maximum(mixed / width**0.5 + shift, 0)).float()


@pytest.mark.parametrize("counts", [(2500, 700), (50, 50), (30, 400)])
def test_fid_agrees_with_torch_fidelity(counts):
    a, b = features(counts[0], 96, 0), features(counts[1], 96, 1, 0.2)
    statistics = [metric_fid.fid_features_to_statistics(side) for side in (a, b)]
    [expected] = metric_fid.fid_statistics_to_metric(*statistics, verbose=False).values()
    assert fid(a, b) == pytest.approx(expected, rel=1e-4)


def test_fid_of_two_gaussians_is_the_closed_form():
    rng, sides, means, covariances = np.random.default_rng(0), [], [], []
    for _ in range(2):
        mean, mixing = rng.standard_normal(12), rng.standard_normal((12, 12))
        noise = rng.standard_normal((500, 12))
        # Whitened, so that the sample has exactly the Gaussian's mean and covariance.
        white = np.linalg.qr(noise - noise.mean(0))[0] * math.sqrt(499)
        sides.append(torch.from_numpy(mean + white @ mixing))
        means.append(mean)
        covariances.append(mixing.T @ mixing)
    root = scipy.linalg.sqrtm(covariances[0] @ covariances[1]).real
    expected = np.sum((means[0] - means[1]) ** 2) + np.trace(sum(covariances) - 2 * root)
    assert fid(*sides) == pytest.approx(expected, rel=1e-8)


@given(st.integers(2, 40), st.integers(2, 40), st.integers(1, 30), st.integers(0, 99))
def test_fid_is_a_distance_however_few_the_samples(count1, count2, width, seed):
    a, b = features(count1, width, seed), features(count2, width, seed + 1)
    assert 0 <= fid(a, a) < 1e-6
    assert 0 <= fid(a, b) == pytest.approx(fid(b, a), abs=1e-6)
    assert fid(a, a + 2) == pytest.approx(4 * width, rel=1e-5)


@pytest.mark.parametrize(
    ("counts", "most_entries"), [((1100, 1300), 4096**2), ((150, 90), 0), ((200, 200), 4096**2)]
)
def test_kid_agrees_with_torch_fidelity(counts, most_entries, monkeypatch):
    monkeypatch.setattr(kid_module, "SUBSETS", 3)
    monkeypatch.setattr(kid_module, "_MOST_ENTRIES", most_entries)
    a, b = features(counts[0], 24, 0), features(counts[1], 24, 1, 0.3)
    options = {"kid_subsets": 3, "kid_subset_size": min(1000, *counts), "verbose": False}
    mean, deviation = metric_kid.kid_features_to_metric(a, b, **options).values()
    assert kid_module.kid(a, b) == pytest.approx((mean, deviation), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("count", [20, 1003])
def test_inception_score_agrees_with_torch_fidelity(count):
    logits = 5 * features(count, 40, 0)
    expected = tuple(metric_isc.isc_features_to_metric(logits).values())
    assert inception_score(logits) == pytest.approx(expected, rel=1e-4)


def test_inception_score_and_nlpp_in_closed_form():
    certain, clueless = 1e4 * torch.eye(3), torch.zeros(30, 7)
    assert (inception_score(certain)[0], nlpp(certain)) == pytest.approx((3, 0))
    assert (inception_score(clueless)[0], nlpp(clueless)) == pytest.approx((1, math.log(7)))


def test_precision_and_recall_agree_with_torch_fidelity(monkeypatch):
    monkeypatch.setattr(precision_recall, "_MOST_ENTRIES", 7000)  # Many blocks.
    a, b = 0.8 * features(300, 6, 0), features(400, 6, 0, 0.1)
    expected = metric_prc.calculate_precision_recall_full(a, b)
    assert 0.1 < expected[1] < expected[0] < 1
    found = precision_recall.precision(a, b), precision_recall.recall(a, b)
    assert found == pytest.approx(expected, rel=1e-6)


def test_diversity_tells_ignored_noise_from_variety_between_captions():
    real = features(64, 10, 0)
    assert diversity([real / 2 + 3], real) == pytest.approx(0.5)
    one_picture_a_caption = real.repeat_interleave(4, 0)
    assert diversity([one_picture_a_caption], real) > 0.95
    assert diversity(one_picture_a_caption.split(4), real) == 0


def test_r_precision_is_chance_for_shuffled_captions():
    rng = np.random.default_rng(0)
    vectors = torch.from_numpy(rng.standard_normal((4000, 32), np.float32))
    texts = {str(number): vector for number, vector in enumerate(vectors)}
    true = [Caption(text, [text]) for text in texts]
    shuffled = [true[number] for number in rng.permutation(4000)]
    assert r_precision(3 * vectors[:200], true[:200], texts, 99, rng) == 1
    assert similarity(3 * vectors, true, texts) == pytest.approx(1)
    # Three deviations of a binomial share.
    assert r_precision(vectors, shuffled, texts, 99, rng) == pytest.approx(0.01, abs=0.0047)


def test_a_pictures_own_captions_never_distract():
    captions = [Caption(f"{n}a", [f"{n}a", f"{n}b"]) for n in range(60)] * 2
    pool = caption_pool(captions)
    assert distractors_in(pool, captions) == 99
    texts = {text: torch.eye(60)[int(text[:-1])] for text in pool}  # Its two captions tie.
    pictures, rng = torch.eye(60).repeat(2, 1), np.random.default_rng(0)
    assert r_precision(pictures, captions, texts, 99, rng) == 1
    assert r_precision(torch.ones(120, 60), captions, texts, 99, rng) == 0  # A tie is no hit.
    assert distractors_in(caption_pool(captions[:5]), captions[:5]) == 8


@pytest.mark.parametrize(
    "typed",
    [
        "fid,is,r_precision",
        "R-precision; IS, FID,",
        "r precision isc fid",
        ["fid,", "is,Rprecision"],
    ],
)
def test_metrics_are_read_as_people_type_them(typed):
    assert parse_metrics(typed, "here") == ["fid", "is", "r_precision"]


def test_an_unknown_metric_gets_a_suggestion():
    with pytest.raises(GanstackError, match=r"here: .* 'recal'. Did you mean recall\?"):
        parse_metrics("fid,recal", "here")
