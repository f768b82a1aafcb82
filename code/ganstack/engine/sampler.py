"""The sampling side of a recipe: what a model file holds and what it can draw."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from ganstack.config import Config
from ganstack.data.loader import Batch, stream
from ganstack.data.record import Split
from ganstack.errors import GanstackError

Rows = list[tuple[str, list[Image]]]
"""Captioned rows for a sheet."""


@dataclass(frozen=True)
class Prompt:
    """What one picture should show. A sampler reads the part that it `takes`, and the codes."""

    text: str = ""
    embedding: np.ndarray | None = None
    codes: Mapping[str, int] = field(default_factory=dict)


class Trained(nn.Module, ABC):
    """The result of training. `cls(cfg, assets)` and a state dict make it again, without data."""

    def __init__(self, cfg: Config, assets: Mapping[str, Any]) -> None:
        super().__init__()
        self.cfg = cfg
        self.assets = assets
        """JSON that it needs beside its weights, such as a vocabulary."""

    @classmethod
    @abstractmethod
    def from_original(cls, cfg: Config, path: Path) -> Self:
        """From a `.pth` file in the original's format, with whatever else `cfg` points to."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Sampler(Trained):
    """A trained model that draws. Its inputs are float tensors by name, with the batch first."""

    takes: Literal["text", "embedding", "nothing"]
    noise: Mapping[str, tuple[int, ...]]
    """The shape, for one picture, of each input that is standard normal noise."""
    codes: Mapping[str, int] = {}
    """The number of values of each discrete code that a prompt may fix."""

    @abstractmethod
    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        """The other inputs, in shapes that no prompt changes. `rng` draws the codes left open."""

    @abstractmethod
    def stages(self, inputs: Batch) -> list[Tensor]:
        """The picture of each stage, in [-1, 1], the final one last."""

    def forward(self, inputs: Batch) -> Tensor:
        """The final picture."""
        return self.stages(inputs)[-1]

    def review(self, prompts: Sequence[Prompt]) -> list[str]:
        """What the model will lose of these prompts, as sentences for the user."""
        return []

    def details(self, prompt: Prompt, inputs: Batch) -> list[tuple[str, Image]]:
        """Labelled views into how the one picture of `inputs` is made: masks, attention."""
        return []

    def overview(self, prompt: Prompt, seed: int) -> Rows:
        """A sheet of the recipe's own, if rows of samples do not show what it can do."""
        return []

    def inputs(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        """Everything that `stages` needs, on the model's device."""
        noise = {
            name: torch.from_numpy(rng.standard_normal((len(prompts), *shape), np.float32))
            for name, shape in self.noise.items()
        }
        inputs = noise | self.condition(prompts, rng)
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    @torch.no_grad()
    def draw(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Tensor:
        return require_finite(self(self.inputs(prompts, rng)))


def require_finite(images: Tensor) -> Tensor:
    if not torch.isfinite(images).all():
        raise GanstackError(
            "The model gave values that are not finite, so its weights are damaged or diverged. "
            "Use an earlier snapshot."
        )
    return images


def prompts_from(sampler: Sampler, split: Split, indices: Sequence[int], seed: int) -> list[Prompt]:
    """One of its own captions, or embeddings, for each of these records."""
    table = None
    if sampler.takes == "embedding":
        table = split.embeddings(sampler.cfg.EMBEDDING_TYPE)
        if table is None:
            raise GanstackError(
                "This model was trained on precomputed embeddings, and the data's "
                f"{split.name} split has none. Add its embeddings pickle."
            )
    prompts = []
    for index, pick in zip(indices, stream(seed, "prompts").random(len(indices)), strict=True):
        record = split.records[index]
        captions = record.captions if sampler.takes != "nothing" else ()
        prompts.append(
            Prompt(
                captions[int(pick * len(captions))] if captions else "",
                None if table is None else table[record.row, int(pick * table.shape[1])],
            )
        )
    return prompts
