import torch
from torch.distributions import Normal, kl_divergence

from ganstack.nn.reconstruction import NoiseEncoder, reconstruction_loss


def test_half_of_the_noise_is_drawn_from_the_posterior_at_its_price():
    torch.manual_seed(0)
    encoder, reals, z = NoiseEncoder(16, 2, 3), torch.randn(6, 3, 16, 16), torch.randn(6, 3)
    mean = encoder(reals, torch.zeros(6, 3))[0][:3]
    deviation = encoder(reals, torch.ones(6, 3))[0][:3] - mean
    moved, nats = encoder(reals, z)
    torch.testing.assert_close(moved, torch.cat([mean + deviation * z[:3], z[3:]]))
    torch.testing.assert_close(nats, kl_divergence(Normal(mean, deviation), Normal(0, 1)).sum() / 3)


def test_only_the_encoded_half_has_to_match():
    reals = [torch.zeros(4, 3, size, size) for size in (2, 4)]
    fakes = [
        real + torch.tensor([e, e, 9.0, 9.0]).view(4, 1, 1, 1)
        for real, e in zip(reals, (1, 3), strict=True)
    ]
    loss = reconstruction_loss(fakes, reals, nats=torch.tensor(500.0))
    torch.testing.assert_close(loss, torch.tensor((1 + 9) / 2 + 500 * 0.002))
