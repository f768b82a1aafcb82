from copy import deepcopy

import pytest
import torch
from torch import nn

from ganstack.nn.fast.frozen import specialise


@pytest.mark.parametrize("size", [(16, 16), (9, 14), (2, 1)])
@pytest.mark.parametrize("bias", [True, False])
def test_specialised_convolutions_have_the_plain_values_and_two_orders_of_gradient(size, bias):
    torch.manual_seed(0)
    plain = nn.Sequential(
        nn.Conv2d(3, 128, 7, 2, 3, bias=bias),
        nn.Tanh(),
        nn.Conv2d(128, 130, 3, 1, 1, bias=bias),
        nn.Conv2d(130, 130, 3, 1, 1, groups=2),
        nn.Conv2d(130, 130, 3, 1, 1, groups=130, bias=bias),
        nn.Conv2d(130, 130, 5, 2, 2, groups=130, bias=bias),
    )
    fast = deepcopy(plain.double().requires_grad_(False))
    specialise(fast)
    assert [type(layer) is nn.Conv2d for layer in fast] == [1, 0, 0, 1, 0, 0]
    x = torch.randn(2, 3, *size).double().requires_grad_()

    def results(network):
        y = network(x)
        [first] = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return y, first, *torch.autograd.grad(first.square().sum(), x)

    torch.testing.assert_close(results(fast), results(plain))
