"""The topic model's formulas and samplers, against SciPy and closed forms."""

import numpy as np
import pytest
import torch
from scipy import special, stats

from ganstack.recipes.vhe.inference import fit_gammas, infer
from ganstack.recipes.vhe.networks import Weibull
from ganstack.recipes.vhe.topics import TopicLayer, Topics, log_likelihood, split, tables


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("k", "scale", "prior"), [(0.8, 1.5, 0.01), (3, 0.4, 2.5), (10, 6, 1)])
def test_the_kl_and_the_mean_match_monte_carlo(k, scale, prior):
    posterior = Weibull(*torch.tensor([[[k]], [[scale]]], dtype=torch.float64))
    draws = posterior.sample(torch.rand(200_000, 1, dtype=torch.float64)).numpy().ravel()
    peer = stats.weibull_min(k, scale=scale)
    assert stats.kstest(draws, peer.cdf).pvalue > 0.01
    assert float(posterior.mean()) == pytest.approx(peer.mean())
    estimate = np.mean(peer.logpdf(draws) - stats.gamma(prior).logpdf(draws))
    assert float(posterior.kl_to_gamma(torch.tensor(prior))) == pytest.approx(estimate, abs=0.02)


def test_the_likelihood_is_poissons():
    bags, rates = torch.tensor([[0.0, 3, 11]]), torch.tensor([[0.2, 2.5, 4]])
    expected = stats.poisson(rates).logpmf(bags).sum()
    assert float(log_likelihood(bags, rates)) == pytest.approx(expected)


@pytest.mark.parametrize("topics", [2, 3, 5, 8])
def test_counts_are_split_multinomially(topics):
    odds = torch.arange(1.0, topics + 1)
    shares = split(torch.full((20_000,), 9.0), odds.expand(20_000, -1))
    assert (shares.sum(1) == 9).all() and (shares >= 0).all()
    peer = stats.multinomial(9, (odds.double() / odds.sum()).numpy())
    np.testing.assert_allclose(shares.mean(0), peer.mean(), atol=0.04)
    np.testing.assert_allclose(shares.T.cov(), peer.cov(), atol=0.08)


def test_the_mean_number_of_tables_is_a_difference_of_digammas():
    opened = tables(torch.tensor([0.0, 1, 7]).expand(20_000, -1), torch.tensor(1.7), 9)
    expected = 1.7 * (special.digamma(1.7 + np.array([0, 1, 7])) - special.digamma(1.7))
    np.testing.assert_allclose(opened.mean(0), expected, atol=0.03)


def test_the_topics_stay_on_the_simplex_whatever_the_counts():
    layer = TopicLayer(12, 3)
    for step, scale in enumerate([1, 0, 1e6, 1e-3, torch.nan, 30]):
        layer.move(scale * torch.rand(12, 3), torch.randn(12, 3), torch.tensor(step))
        assert (layer.phi > 0).all() and layer.size.isfinite().all()
        torch.testing.assert_close(layer.phi.sum(0), torch.ones(3))


def planted(layers):
    """Three topics with four words each."""
    phi = torch.eye(3).repeat_interleave(4, 0) / 4
    return [phi, *[torch.eye(3)] * (layers - 1)]


def test_given_true_weights_the_sampler_finds_the_planted_topics():
    topics, [truth] = Topics(12, [3]), planted(1)
    for _ in range(150):
        theta = 100 * torch.distributions.Gamma(0.3, 1).sample((16, 3))
        topics.learn(topics.evidence(torch.poisson(theta @ truth.T), [theta], 0), 1, 10)
    torch.testing.assert_close(topics.phis[0], truth, atol=0.03, rtol=0)


def test_an_upper_layer_learns_which_topics_go_together():
    topics, [words] = Topics(12, [3, 2]), planted(1)
    topics.phis[0].copy_(words)
    truth = torch.tensor([[0.5, 0], [0.5, 0], [0, 1]])
    for _ in range(150):
        top = 20 * torch.eye(2)[torch.randint(2, (16,))] + 1e-3
        theta = torch.distributions.Gamma(top @ truth.T, 1).sample()
        topics.learn(topics.evidence(torch.poisson(theta @ words.T), [theta, top], 64), 1, 50)
    torch.testing.assert_close(topics.phis[1], truth, atol=0.1, rtol=0)


@pytest.mark.parametrize("layers", [1, 3])
def test_words_are_traced_to_their_topic_in_every_layer(layers):
    bags = np.repeat(np.eye(3, dtype=np.int64), 4, 1).repeat(50, 0) * 5
    phis = [phi.double().numpy() for phi in planted(layers)]
    thetas = infer(bags, phis, np.array([[0.5] * 3, [3] * 3]), np.random.default_rng(0))
    assert all((theta.argmax(1) == np.arange(3).repeat(50)).all() for theta in thetas)
    if layers == 1:  # The posterior is then Gamma(0.5 + 20, 3 + 1).
        assert thetas[0].max(1).mean() == pytest.approx(20.5 / 4, abs=0.05)


def test_a_gamma_is_found_from_its_draws_and_a_dead_topic_stays_finite():
    draws = stats.gamma([0.3, 8], scale=[5, 0.25]).rvs((100_000, 2), random_state=0)
    np.testing.assert_allclose(fit_gammas(draws), [[0.3, 8], [0.2, 4]], rtol=0.05)
    assert np.isfinite(fit_gammas(np.zeros((4, 1)))).all()
