"""Spectral normalisation (Miyato et al., arXiv 1802.05957).

The library's own moves its estimate in every forward pass, so its weights would depend on how many
batches a process has run. This one moves when told.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.parametrize import ParametrizationList, register_parametrization


class SpectralNorm(nn.Module):
    """Divides a weight by its largest singular value, whose vectors `u` and `v` estimate."""

    u: Tensor
    v: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("u", weight.new_empty(len(weight)).normal_())
        self.register_buffer("v", weight.new_empty(weight[0].numel()))
        self.iterate(weight)

    @torch.no_grad()
    def iterate(self, weight: Tensor) -> None:
        matrix = weight.flatten(1)
        normalize(self.u @ matrix, dim=0, out=self.v)
        normalize(matrix @ self.v, dim=0, out=self.u)

    def forward(self, weight: Tensor) -> Tensor:
        # A sum of products stays in float32 under autocast.
        return weight / (weight.flatten(1) * self.u[:, None] * self.v).sum()


def normalise_spectra(network: nn.Module) -> None:
    """Of every convolution and linear layer. Their parameters stay the same objects."""
    for layer in list(network.modules()):
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.weight.requires_grad:
            register_parametrization(layer, "weight", SpectralNorm(layer.weight.detach()))


def iterate_spectra(network: nn.Module) -> None:
    """One power iteration for each weight."""
    for chain in network.modules():
        if isinstance(chain, ParametrizationList) and isinstance(norm := chain[0], SpectralNorm):
            norm.iterate(chain.original)
