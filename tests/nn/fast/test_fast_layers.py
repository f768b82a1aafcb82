"""Each fast layer against its plain form, for outputs and gradients."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from ganstack.nn.fast import products
from ganstack.nn.fast.convolutions import Conv3, Conv4, JointConv, UpConv, WholeConv
from ganstack.nn.fast.pointwise import GLU, BatchNorm
from ganstack.nn.fast.products import Window, by_patches, by_winograd, doubled

WINDOWS = st.sampled_from([Window(3, 1, 1), Window(4, 2, 1), Window(4, 2, 0)])
FEW = st.integers(1, 5)
LENGTH = st.integers(4, 19)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def draw(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def assert_same(fast, plain, inputs, tolerance=1e-10):
    """Outputs and gradients agree, relative to the largest value of each."""
    assert fast.shape == plain.shape
    direction = torch.randn_like(plain)
    found = (fast, *torch.autograd.grad(fast, inputs, direction))
    wanted = (plain, *torch.autograd.grad(plain, inputs, direction))
    for ours, theirs in zip(found, wanted, strict=True):
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max()


def plain_up(x, weight):
    return F.conv2d(F.interpolate(x, scale_factor=2), weight, padding=1)


def plain_joint(layer, x, code):
    tiled = code[:, :, None, None].expand(-1, -1, *x.shape[2:])
    joined = torch.cat([tiled, x] if layer.code_first else [x, tiled], 1)
    return F.conv2d(joined, layer.weight, padding=1)


@pytest.mark.parametrize("form", [by_patches, by_winograd])
@given(WINDOWS, FEW, FEW, st.integers(1, 12), LENGTH, LENGTH)
def test_products_are_convolutions(form, window, batch, inputs, outputs, height, width):
    x = draw(batch, inputs, height, width)
    weight = draw(outputs, inputs, window.kernel, window.kernel)
    plain = F.conv2d(x, weight, stride=window.stride, padding=window.padding)
    assert_same(form(x, weight, window), plain, (x, weight))


@given(FEW, FEW, FEW, FEW, FEW)
def test_doubled_is_enlarging_then_convolving(batch, inputs, outputs, height, width):
    x, weight = draw(batch, inputs, height, width), draw(outputs, inputs, 3, 3)
    assert_same(doubled(x, weight), plain_up(x, weight), (x, weight))


def test_a_batch_may_be_cut_into_unequal_parts(monkeypatch):
    monkeypatch.setattr(products, "_PIXELS_AT_ONCE", 2 * 8 * 8)
    x, weight = draw(5, 2, 8, 8), draw(3, 2, 3, 3)
    for form in (by_patches, by_winograd):
        assert_same(form(x, weight, Window(3, 1, 1)), F.conv2d(x, weight, padding=1), (x, weight))
    assert_same(doubled(x, weight), plain_up(x, weight), (x, weight))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("kind", [Conv3, Conv4])
@pytest.mark.parametrize(("channels", "size"), [(3, 20), (64, 20), (128, 4), (128, 8)])
def test_wide_and_narrow_layers_in_float32(kind, channels, size, memory_format):
    layer = kind(channels, channels).to(memory_format=memory_format)
    x = draw(2, channels, size, size, dtype=torch.float32).to(memory_format=memory_format)
    assert_same(layer(x), nn.Conv2d.forward(layer, x), (x, layer.weight), 3e-5)


@pytest.mark.parametrize("channels", [3, 32])
def test_up_conv(channels):
    layer, x = UpConv(channels, 4).double(), draw(2, channels, 5, 3)
    assert_same(layer(x), plain_up(x, layer.weight), (x, layer.weight))


@given(st.booleans(), FEW, FEW, FEW)
def test_joint_conv(code_first, code_dim, height, width):
    layer = JointConv(2, code_dim, 3, code_first).double()
    x, code = draw(2, 2, height, width), draw(2, code_dim)
    assert_same(layer(x, code), plain_joint(layer, x, code), (x, code, layer.weight))


def test_whole_conv():
    layer, x = WholeConv(3, 5).double(), draw(2, 3, 4, 4)
    assert_same(layer(x), nn.Conv2d.forward(layer, x).flatten(1), (x, *layer.parameters()))


def test_glu():
    x = draw(2, 6, 5, 4)
    assert_same(GLU()(x), x[:, :3] * x[:, 3:].sigmoid(), (x,))


@pytest.mark.parametrize("momentum", [0.1, None])
def test_batch_norm_on_a_large_map(momentum):
    fast, plain = (kind(3, momentum=momentum).double() for kind in (BatchNorm, nn.BatchNorm2d))
    nn.init.normal_(fast.weight)
    nn.init.normal_(fast.bias)
    plain.weight, plain.bias = fast.weight, fast.bias
    for shift in (1, 4):
        x = draw(2, 3, 100, 90) * torch.linspace(1, 3, 90) + shift * torch.linspace(0, 1, 90)
        assert_same(fast(x), plain(x), (x, fast.weight, fast.bias))
        torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=1e-10, atol=0)


def test_batch_norm_is_precise_over_a_million_pixels():
    x = torch.randn(16, 256, 256, 2).permute(0, 3, 1, 2)
    wanted = nn.BatchNorm2d(2).double()(x.double().contiguous())
    assert (BatchNorm(2)(x) - wanted).abs().max() < 1e-5


@pytest.mark.parametrize("form", [by_patches, by_winograd])
def test_gradient_penalties_pass_through(form):
    x, weight, norm = draw(2, 2, 192, 192), draw(3, 2, 4, 4), BatchNorm(3).double()

    def slopes(y):
        return torch.autograd.grad(y.sin().sum(), x, create_graph=True)[0]

    fast = slopes(norm(form(x, weight, Window(4, 2, 1))))
    plain = slopes(nn.BatchNorm2d.forward(norm, F.conv2d(x, weight, stride=2, padding=1)))
    assert_same(fast, plain, (x, weight, norm.weight))


def test_sampling_first_does_not_spoil_training():
    products._map.cache_clear()
    products._winograd_kernel.cache_clear()
    x, weight = draw(1, 2, 8, 8), draw(2, 2, 3, 3)
    with torch.inference_mode():
        by_winograd(x, weight, Window(3, 1, 1))
    plain = F.conv2d(x, weight, padding=1)
    assert_same(by_winograd(x, weight, Window(3, 1, 1)), plain, (x, weight))


def test_in_bfloat16_a_gated_doubling_is_as_near_the_plain_one_as_that_type_allows():
    torch.manual_seed(0)
    conv, x = UpConv(64, 32), torch.randn(2, 64, 5, 5).bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        fast = GLU()(conv(x))
    plain = F.glu(F.conv2d(F.interpolate(x.float(), scale_factor=2), conv.weight, padding=1), 1)
    assert fast.dtype == torch.bfloat16
    results = [(y, *torch.autograd.grad(y.sin().sum(), (x, conv.weight))) for y in (fast, plain)]
    for own, exact in zip(*results, strict=True):
        assert (own - exact).norm() < 0.01 * exact.norm()
