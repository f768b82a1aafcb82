import torch
from torch.distributions import Normal, kl_divergence

from ganstack.nn.reconstruction import NoiseEncoder, reconstruction_loss


def test_the_noise_is_drawn_from_the_posterior_at_its_price():
    torch.manual_seed(0)
    encoder, reals, z = NoiseEncoder(16, 2, 3), torch.randn(6, 3, 16, 16), torch.randn(6, 3)
    mean = encoder(reals, torch.zeros(6, 3))[0]
    deviation = encoder(reals, torch.ones(6, 3))[0] - mean
    moved, nats = encoder(reals, z)
    torch.testing.assert_close(moved, mean + deviation * z)
    torch.testing.assert_close(nats, kl_divergence(Normal(mean, deviation), Normal(0, 1)).sum() / 6)


def test_each_scale_counts_alike():
    reals = [torch.zeros(4, 3, size, size) for size in (2, 4)]
    loss = reconstruction_loss([reals[0] + 1, reals[1] - 3], reals, nats=torch.tensor(500.0))
    torch.testing.assert_close(loss, torch.tensor((1 + 9) / 2 + 500 * 0.001))
