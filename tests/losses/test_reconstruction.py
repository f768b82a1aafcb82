import pytest
import torch
from torch.distributions import Normal, kl_divergence

from ganstack.losses.reconstruction import NoiseEncoder
from tests.support.runs import last_checkpoint, metrics, tiny_run


def test_a_share_of_the_noise_is_drawn_from_the_posterior_at_its_price():
    torch.manual_seed(0)
    encoder, reals, z = NoiseEncoder(16, 2, 3, 0.5), torch.randn(6, 3, 16, 16), torch.randn(6, 3)
    mean = encoder(reals, torch.zeros(6, 3))[0][:3]
    deviation = encoder(reals, torch.ones(6, 3))[0][:3] - mean
    moved, nats = encoder(reals, z)
    torch.testing.assert_close(moved, torch.cat([mean + deviation * z[:3], z[3:]]))
    torch.testing.assert_close(nats, kl_divergence(Normal(mean, deviation), Normal(0, 1)).sum() / 3)


def test_each_scale_counts_alike_and_only_encoded_rows_have_to_match():
    reals = [torch.zeros(2, 3, size, size) for size in (2, 4)]
    errors = torch.tensor([[1.0, 50], [-3, 50]]).view(2, 2, 1, 1, 1)
    fakes = [real + error for real, error in zip(reals, errors, strict=True)]
    loss = NoiseEncoder(16, 2, 3, 0.5).loss(fakes, reals, nats=torch.tensor(500.0))
    torch.testing.assert_close(loss, torch.tensor((1 + 9) / 4 + 500 * 0.001))


def test_stackgan_trains_an_encoder_in_stage_one_and_holds_stage_two_to_its_sketch(tmp_path):
    run = tiny_run(tmp_path, "stackgan1", {"TRAIN.COEFF.RECONSTRUCTION": 5, "TRAIN.COEFF.KL": 0})
    for folder, networks in ((run / "stage1", {"G", "D", "E"}), (run, {"G", "D"})):
        assert last_checkpoint(folder)["networks"].keys() == networks
        first = metrics(folder)[0]
        assert first["G_reconstruction"] > 0
        assert first["G/total"] == pytest.approx(first["G_loss"] + first["G_reconstruction"])
