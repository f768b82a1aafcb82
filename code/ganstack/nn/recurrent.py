"""Recurrent networks over padded sentences, in forms that a CUDA graph can replay."""

from typing import Any

import torch
from torch import Tensor, nn


class Recurrent(nn.Module):
    """The base of a network that holds an `rnn`."""

    rnn: nn.LSTM | nn.GRU

    def __setstate__(self, state: dict[str, Any]) -> None:
        """cuDNN wants a copy's weights in one block again. Doing that in `forward` would move
        them from under a CUDA graph."""
        super().__setstate__(state)
        self.rnn.flatten_parameters()


def both_ways(rnn: nn.Module, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The forward and the backward states (B x T x H), and the forward one at the last word."""
    # Each direction must meet the padding last, so the backward one reads a copy whose words are
    # moved to the end. Packing would do too, but it makes a GPU wait for the lengths.
    (count, length), lengths = mask.shape, mask.sum(1, keepdim=True).long()
    rows = torch.arange(count, device=mask.device)[:, None]
    places = torch.arange(length, device=mask.device)
    both = torch.cat([words, words[rows, (places + lengths) % length]])
    with torch.autocast("cpu", enabled=False):  # Without AVX-512 there is no narrow LSTM.
        states, _ = rnn(both)
    half = states.shape[2] // 2
    ahead = states[:count, :, :half]
    back = states[count:, :, half:][rows, (places - lengths) % length]
    return ahead, back, ahead[rows, lengths - 1][:, 0]
