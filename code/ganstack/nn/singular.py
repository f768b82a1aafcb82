"""Weights that learn only their singular values (FSGAN: Robb et al., arXiv 2010.11943)."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

Network = TypeVar("Network", bound=nn.Module)

_STORED = "parametrizations.weight."


class SingularValues(nn.Module):
    """A weight as U diag(s) V. What learns is a multiplier on each of s, which starts at 1."""

    u: Tensor
    s: Tensor
    v: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        # On the CPU, since Apple's GPU has no SVD.
        u, s, v = torch.linalg.svd(weight.detach().flatten(1).cpu(), full_matrices=False)
        for name, factor in (("u", u), ("s", s), ("v", v.unflatten(1, weight.shape[1:]))):
            self.register_buffer(name, factor.contiguous().to(weight.device))

    def forward(self, multipliers: Tensor) -> Tensor:
        with torch.autocast(multipliers.device.type, enabled=False):
            return torch.tensordot(self.u * (self.s * multipliers), self.v, 1)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return torch.ones_like(self.s)


def factorise(layer: nn.Module) -> None:
    """Its function stays the same. A spectral norm is first taken into the weight for good."""
    weight = merged(layer, recurse=False).get_parameter("weight").requires_grad_()
    parametrize.register_parametrization(layer, "weight", SingularValues(weight))


def merged(network: Network, *, recurse: bool = True) -> Network:
    """Gives each parametrised layer, in place, the plain weight that it has now.

    The library's `remove_parametrizations` edits the layer's class, which a copy shares with the
    layer that goes on training.
    """
    for layer in [*network.modules()] if recurse else [network]:
        if parametrize.is_parametrized(layer, "weight"):
            weight = nn.Parameter(layer.weight.detach())  # type: ignore[operator]
            layer.__class__ = parametrize.type_before_parametrizations(layer)
            del layer.parametrizations
            layer.weight = weight
    return network


def merged_state(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The state dict that a factorised network would have once it is `merged`."""
    plain = dict(state)
    for key in state:
        if (layer := key.removesuffix(f"{_STORED}0.s")) != key:
            names = ("0.u", "0.s", "0.v", "original")
            u, s, v, multipliers = (plain.pop(f"{layer}{_STORED}{name}") for name in names)
            plain[f"{layer}weight"] = torch.tensordot(u * (s * multipliers), v, 1)
    return plain
