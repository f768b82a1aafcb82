"""What the blocks promise once they are put together."""

import copy

import pytest
import torch
from torch import nn

from ganstack.nn.blocks import Down, Res, Stem
from ganstack.nn.fold import fold_batch_norms
from ganstack.nn.initialise import init_normal, init_orthogonal, orthogonal_
from ganstack.recipes.stackgan2.networks import G_NET, discriminator


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def inputs(batch):
    return torch.randn(batch, 5), torch.randn(batch, 6), torch.randn(batch, 3)


def generator(width=4, stages=2):
    """One whose batch norms have statistics worth folding."""
    network = G_NET(
        width=width, z_dim=5, stages=stages, base_size=16, residuals=1, text_dim=6, code_dim=3
    )
    init_orthogonal(network)
    with torch.no_grad():
        network(*inputs(4))
    return network


def test_five_stages_each_double_the_size_and_have_a_discriminator():
    images, mu, _ = generator(width=16, stages=5)(*inputs(2))
    assert [image.shape for image in images] == [(2, 3, 16 << i, 16 << i) for i in range(5)]
    for image in [*images, torch.zeros(2, 3, 512, 512), torch.zeros(2, 3, 1024, 1024)]:
        logits = discriminator(image.shape[2], 1, 3)(image, mu)
        assert [each.shape for each in logits] == [(2,), (2,)]


@pytest.mark.parametrize("width", [4, 64])
def test_folding_keeps_the_largest_picture_and_leaves_the_original_alone(width):
    network, noise = generator(width), inputs(2)
    before = copy.deepcopy(network.state_dict())
    folded = fold_batch_norms(network)
    assert not [key for key in folded.state_dict() if "running" in key]
    assert network.training
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    wanted = network.eval()(*noise)[0][-1:]
    torch.testing.assert_close(folded(*noise, last_only=True)[0], wanted, rtol=0, atol=1e-5)


def test_folding_ungated_blocks():
    network = nn.Sequential(Stem(5, [4, 2], gated=False), Res(2, gated=False), Down(2, 3))
    z = torch.randn(4, 5)
    network(z)
    torch.testing.assert_close(fold_batch_norms(network)(z), network.eval()(z))


@pytest.mark.parametrize("size", [16, 128])
def test_batches_taken_together_keep_their_own_statistics(size):
    together = discriminator(size, 2, 3).double()
    apart = copy.deepcopy(together)
    real, fake = (torch.randn(batch, 3, size, size).double() * batch for batch in (3, 2))
    codes = [torch.randn(batch, 3).double() for batch in (3, 3, 2)]

    a, b = together.features_of(real, fake)
    found = torch.cat(together.conditional_of(*zip((a, a, b), codes, strict=True)))
    a, b = apart.features(real), apart.features(fake)
    wanted = torch.cat([apart.conditional(*pair) for pair in zip((a, a, b), codes, strict=True)])

    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(together.state_dict(), apart.state_dict())
    (found.square().sum() + wanted.square().sum()).backward()
    torch.testing.assert_close(*([p.grad for p in d.parameters()] for d in (together, apart)))


def test_autocast_takes_the_ordinary_layers_to_the_same_picture():
    network, noise = generator(width=16).eval(), inputs(2)
    wanted = network(*noise)[0][-1]
    with torch.autocast("cpu", torch.bfloat16):
        found = network(*noise)[0][-1]
    assert found.dtype == torch.bfloat16
    assert (found - wanted).abs().max() < 0.05 * wanted.abs().max()


def test_an_exported_generator_draws_the_same_at_another_batch_size():
    network, batch = fold_batch_norms(generator(width=8)), torch.export.Dim("batch")
    exported = torch.export.export(network, inputs(2), dynamic_shapes=[{0: batch}] * 3)
    assert "embedding_bag" not in exported.graph_module.code
    noise = inputs(3)
    torch.testing.assert_close(exported.module()(*noise), network(*noise))


@pytest.mark.parametrize(
    "shape", [(64, 32, 4, 4), (900, 40), (1, 8, 4, 4), (50, 50), (64, 3, 4, 4)]
)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_orthogonal_weights_are_the_librarys(shape, memory_format):
    wanted = nn.init.orthogonal_(torch.empty(shape))
    weight = torch.empty(shape, memory_format=memory_format if len(shape) == 4 else None)
    torch.manual_seed(0)
    torch.testing.assert_close(orthogonal_(weight), wanted)


def test_normal_initialisation():
    network = nn.Sequential(nn.Linear(100, 100), nn.BatchNorm1d(10_000), Down(32, 32))
    init_normal(network)
    for weight, mean in [(network[0].weight, 0), (network[1].weight, 1), (network[2][0].weight, 0)]:
        assert weight.mean().item() == pytest.approx(mean, abs=1e-3)
        assert weight.std().item() == pytest.approx(0.02, rel=0.05)
    assert not network[0].bias.any()
