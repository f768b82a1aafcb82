"""From text to a picture's code: a small rectified flow (Liu et al., arXiv 2209.03003).

It learns the way from noise to the codes of the training pictures. A code is so short that this
costs next to nothing, so the flow meets every caption many times.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_TEXT_DIM, _TIME_DIM, _BLOCKS = 96, 8, 3
_STEPS = 8
_TEXT_NOISE = 0.2
_WITHOUT_TEXT = 0.15
"""The share of training that sees no text. Guidance pushes away from what that predicts."""


class Prior(nn.Module):
    """A `text_dim` of 0 makes it unconditional."""

    def __init__(self, code_dim: int, text_dim: int, width: int) -> None:
        super().__init__()
        self.text = nn.Linear(text_dim, _TEXT_DIM) if text_dim else None
        self.first = nn.Linear(code_dim + _TIME_DIM + (_TEXT_DIM if text_dim else 0), width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
            )
            for _ in range(_BLOCKS)
        )
        self.last = nn.Linear(width, code_dim)
        self.skip = nn.Linear(_TIME_DIM, code_dim)

    def forward(self, x: Tensor, time: Tensor, *text: Tensor) -> Tensor:
        """The velocity at `x`. `time` is B x 1: 0 at the noise, and 1 at the code."""
        waves = (math.pi * time * torch.arange(_TIME_DIM, device=x.device)).cos()
        hidden = self.first(torch.cat([x, waves, *text], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.last(hidden) + self.skip(waves) * x

    def loss(self, codes: Tensor, embedding: Tensor | None) -> Tensor:
        if embedding is not None:  # Or it would learn each caption's picture from its wording.
            embedding = embedding + _TEXT_NOISE * torch.randn_like(embedding)
        noise = torch.randn_like(codes)
        time = torch.randn_like(codes[:, :1]).sigmoid()  # Most is decided in the middle.
        text = [each * (torch.rand_like(time) > _WITHOUT_TEXT) for each in self._read(embedding)]
        return F.mse_loss(self(noise.lerp(codes, time), time, *text).float(), codes - noise)

    def sample(self, noise: Tensor, embedding: Tensor | None, guidance: float) -> Tensor:
        """By the midpoint rule, with classifier-free guidance (Ho and Salimans, 2022)."""
        text = [torch.cat([0 * each, each]) for each in self._read(embedding)]

        def velocity(x: Tensor, steps: float) -> Tensor:
            x = torch.cat([x, x]) if text else x
            own = self(x, torch.full_like(x[:, :1], steps / _STEPS), *text)
            both = own.unflatten(0, (1 + len(text), -1))
            return both[0].lerp(both[-1], guidance)

        x = noise
        for step in range(_STEPS):
            x = x + velocity(x + velocity(x, step) / (2 * _STEPS), step + 0.5) / _STEPS
        return x

    def _read(self, embedding: Tensor | None) -> list[Tensor]:
        return [] if self.text is None else [self.text(embedding)]


def without_text(state: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """A prior's weights as those of an unconditional one, which does what it did without text."""
    if "text.weight" not in state:
        return state
    kept = {name: each for name, each in state.items() if not name.startswith("text.")}
    return kept | {"first.weight": state["first.weight"][:, :-_TEXT_DIM]}
