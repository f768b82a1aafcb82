"""Batch norms folded into the layers before them, for sampling."""

import copy
from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval


def fold_batch_norms(network: nn.Module) -> nn.Module:
    """A frozen copy that computes what `network` does in eval mode, with fewer passes."""
    folded = copy.deepcopy(network).eval()
    for sequence in [part for part in folded.modules() if isinstance(part, nn.Sequential)]:
        for (name, layer), (norm_name, norm) in pairwise(list(sequence.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                sequence.add_module(name, fuse_conv_bn_eval(layer, norm))
            elif isinstance(layer, nn.Linear) and isinstance(norm, nn.BatchNorm1d):
                sequence.add_module(name, fuse_linear_bn_eval(layer, norm))
            else:
                continue
            sequence.add_module(norm_name, nn.Identity())
    return folded.eval().requires_grad_(False)
