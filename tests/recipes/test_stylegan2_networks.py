"""StyleGAN2's layers and penalties, against loops, SciPy, the plain forms and closed forms."""

from math import sqrt

import numpy as np
import pytest
import torch
from scipy.signal import upfirdn
from torch.autograd import gradcheck, gradgradcheck
from torch.func import functional_call
from torch.nn import functional as F

from benchmarks.plain import stylegan2 as plain
from ganstack.config import entries_of, find_config, read_entries
from ganstack.losses import penalties
from ganstack.recipes import configure
from ganstack.recipes.stylegan2 import layers
from ganstack.recipes.stylegan2.layers import DownBlock, Filter, StyleLayer
from ganstack.recipes.stylegan2.networks import Discriminator
from ganstack.recipes.stylegan2.sampler import make_generator
from tests.support.runs import tiny_config


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["products", "library"])
def form(request, monkeypatch):
    """Wide layers on the CPU take the first, and all on a GPU the second."""
    monkeypatch.setattr(layers, "_WIDE", 1)
    monkeypatch.setattr(layers, "on_fast_path", lambda _: request.param == "products")


def doubles(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def stirred(network):
    """Biases and noise strengths start at constants, which would hide faults."""
    for parameter in network.double().parameters():
        parameter.data += torch.randn_like(parameter) / 2
    return network


def assert_both_orders(function, *inputs):
    assert gradcheck(function, inputs, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)


def assert_both_orders_with_weights(layer, *inputs):
    names, weights = zip(*layer.named_parameters(), strict=True)

    def call(*tensors):
        return functional_call(
            layer, dict(zip(names, tensors, strict=False)), tensors[len(names) :]
        )

    assert_both_orders(call, *weights, *inputs)


def scipy_filter(x, padding, up=1, down=1):
    for axis in (-2, -1):
        full = upfirdn(np.array([1, 3, 3, 1]) / 8 * up, x, up, axis=axis)
        x = full.take(range(3 - padding, full.shape[axis] - 3 + padding, down), axis)
    return x


@pytest.mark.parametrize(
    ("apply", "expected"),
    [
        (lambda x: Filter(2, 4).double().up(x), {"padding": 2, "up": 2}),
        (lambda x: Filter(2).double().down(x), {"padding": 1, "down": 2}),
        (lambda x: Filter(2).double()(x, 1), {"padding": 1}),
        (lambda x: Filter(2).double()(x, 2), {"padding": 2}),
    ],
)
def test_the_filters_are_scipys(apply, expected):
    x = doubles(3, 2, 8, 6)
    np.testing.assert_allclose(apply(x).detach(), scipy_filter(x.detach(), **expected), atol=1e-12)
    assert_both_orders(apply, x)


@pytest.mark.parametrize("up", [False, True])
def test_the_modulated_convolution_is_a_loop_over_the_pictures(up, form):
    layer, side = stirred(StyleLayer(3, 5, 4, up=up)), 16 if up else 8
    x, w, noise = doubles(2, 3, 8, 8), doubles(2, 4), doubles(2, 1, side, side)
    assert_both_orders_with_weights(layer, x, w, noise)
    with torch.no_grad():
        for i, found in enumerate(layer(x, w, noise)):
            style = layer.style.weight @ w[i] / sqrt(4) + layer.style.bias
            weight = layer.weight / sqrt(27) * style[:, None, None]
            weight /= (weight.square().sum((1, 2, 3), keepdim=True) + 1e-8).sqrt()
            y = F.conv2d(x[i], weight, padding=1)
            if up:
                y = F.conv_transpose2d(x[i], weight.transpose(0, 1), stride=2)
                y = 4 * torch.from_numpy(scipy_filter(y, 1))
            y += layer.noise_strength * noise[i] + layer.bias[:, None, None]
            torch.testing.assert_close(found, sqrt(2) * F.leaky_relu(y, 0.2))


def test_the_down_block_has_gradients_of_both_orders(form):
    assert_both_orders_with_weights(stirred(DownBlock(2, 3)), doubles(2, 2, 8, 8))


def test_both_networks_are_the_plain_ones(form):
    cfg = configure(entries_of(tiny_config("stylegan2", {"IMSIZE": 32, "TEXT.DIMENSION": 7}), ""))
    G, D = stirred(make_generator(cfg, 7)), stirred(Discriminator(32, 4, 6, condition_dim=7))
    peer = plain.Trainer(cfg)
    peer.G.double().load_state_dict(dict(G.named_parameters()))
    peer.D.double().load_state_dict(D.state_dict())
    z, text, ws = doubles(8, 6), doubles(8, 7), doubles(8, G.slots, 8)
    noise = G.noise_maps(doubles(8, G.noise_dim))
    pictures = G.synthesis(ws, noise)
    assert [picture.shape[-1] for picture in pictures] == [4, 8, 16, 32]
    torch.testing.assert_close(G.mapping(z, text), peer.G.mapping(z, text))
    torch.testing.assert_close(pictures[-1], peer.G.synthesis(ws, noise))
    torch.testing.assert_close(D(pictures[-1], text), peer.D(pictures[-1], text))
    apart = [D.features_of(part)[0] for part in pictures[-1].split([2, 6])]
    torch.testing.assert_close(list(D.features_of(*pictures[-1].split([2, 6]))), apart)


def test_the_1024_px_preset_has_the_papers_parameter_counts():
    cfg = configure(read_entries(find_config("stylegan2_1024")))
    with torch.device("meta"):
        networks = make_generator(cfg, 0), Discriminator(1024, cfg.GAN.DF_DIM, cfg.GAN.MAX_DIM)
    assert [sum(p.numel() for p in each.parameters()) for each in networks] == [30370060, 29012513]
    assert networks[0].slots == 18


@pytest.mark.parametrize(
    ("penalty", "closed_form"),
    [
        (lambda D, real, fake: penalties.zero_centred(D, real), lambda v: v.square().sum() / 2),
        (penalties.one_centred, lambda v: (v.norm() - 1).square()),
    ],
)
def test_penalties_on_a_linear_discriminator(penalty, closed_form):
    v = torch.randn(3, 4, 4, requires_grad=True)
    found = penalty(lambda x: (x * v).sum((1, 2, 3)), *torch.randn(2, 5, 3, 4, 4))
    torch.testing.assert_close(found, closed_form(v))
    torch.testing.assert_close(*(torch.autograd.grad(y, v) for y in (found, closed_form(v))))


def test_path_length_on_a_linear_generator():
    matrix, styles, penalty = doubles(6 * 5, 3 * 4 * 4), doubles(7, 6, 5), penalties.PathLength()
    penalty.double().mean.fill_(2)
    pictures = (styles.flatten(1) @ matrix).view(7, 3, 4, 4)
    with torch.random.fork_rng([]):
        lengths = (torch.randn_like(pictures).flatten(1) / 4 @ matrix.T).norm(dim=1) / sqrt(6)
    target = 2 + 0.01 * (lengths.mean().detach() - 2)
    (found, length), expected = penalty(pictures, styles), (lengths - target).square().mean()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, matrix) for y in (found, expected)))
    penalty.follow(length)
    penalty.follow(torch.tensor(torch.nan).double())
    torch.testing.assert_close(penalty.mean, target)
