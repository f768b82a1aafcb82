"""Batch norms folded into the layers before them, for sampling."""

import copy
from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_weights, fuse_linear_bn_weights


def fold_batch_norms(network: nn.Module) -> nn.Module:
    """A frozen copy that computes what `network` does in eval mode, with fewer passes."""
    folded = copy.deepcopy(network).eval().requires_grad_(False)
    for sequence in [part for part in folded.modules() if isinstance(part, nn.Sequential)]:
        for (_, layer), (name, norm) in pairwise(list(sequence.named_children())):
            if isinstance(layer, nn.Conv2d | nn.Linear) and isinstance(
                norm, nn.BatchNorm1d | nn.BatchNorm2d
            ):
                _fold(layer, norm)
                sequence.add_module(name, nn.Identity())
    return folded


def _fold(layer: nn.Conv2d | nn.Linear, norm: nn.BatchNorm1d | nn.BatchNorm2d) -> None:
    assert norm.running_mean is not None and norm.running_var is not None
    fuse = fuse_conv_bn_weights if isinstance(layer, nn.Conv2d) else fuse_linear_bn_weights
    weight, bias = fuse(
        layer.weight,
        layer.bias,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )
    layer.weight, layer.bias = weight.requires_grad_(False), bias.requires_grad_(False)
