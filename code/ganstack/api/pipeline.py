"""Drawing pictures one at a time, so that none depends on what else is asked for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast

import torch
from PIL.Image import Image
from torch import Tensor

from ganstack.api.prompts import MAX_PICTURES, MAX_SEED, MAX_TRUNCATION, number, whole_number
from ganstack.data.loader import Batch, stream
from ganstack.inference.capabilities import Captioner
from ganstack.inference.sampler import Prompt, Rows, Sampler, require_finite
from ganstack.nn.fold import fold_batch_norms
from ganstack.runtime.memory import short_of_memory
from ganstack.runtime.numerics import exactly
from ganstack.sheets import to_picture


@dataclass(frozen=True)
class Shot:
    """With the model, all that decides one picture."""

    prompt: Prompt
    seed: int
    index: int
    truncation: float

    def metadata(self) -> dict[str, str]:
        facts: Mapping[str, object] = {
            "prompt": self.prompt.text,
            "seed": self.seed,
            "index": self.index,
            "truncation": self.truncation,
            **self.prompt.codes,
        }
        return {name: str(value) for name, value in facts.items()}


@dataclass(frozen=True)
class Series:
    """The pictures that each prompt gets."""

    n: int
    seed: int
    truncation: float

    @classmethod
    def checked(cls, n: object, seed: object, truncation: object) -> "Series":
        return cls(
            whole_number("n", n, 1, MAX_PICTURES),
            whole_number("The seed", seed, 0, MAX_SEED),
            number("The truncation", truncation, MAX_TRUNCATION),
        )

    def shots(self, prompt: Prompt) -> Iterator[Shot]:
        return (Shot(prompt, self.seed, index, self.truncation) for index in range(self.n))

    def first(self, most: int) -> "Series":
        return replace(self, n=min(self.n, most))


class Pipeline:
    """Every batch holds one picture: kernels round differently for other batch sizes."""

    def __init__(self, sampler: Sampler, device: torch.device) -> None:
        self._device = device
        with self._drawing():
            self.sampler = cast(Sampler, fold_batch_norms(sampler)).to(device)

    def inputs(self, shot: Shot) -> Batch:
        """The noise ignores the prompt, so one seed shows what a change of words does."""
        with self._drawing():
            inputs = self.sampler.inputs([shot.prompt], stream(shot.seed, "picture", shot.index))
            return self.sampler.truncated(inputs, shot.truncation)

    def between(self, start: Batch, end: Batch, share: float) -> Batch:
        with self._drawing():
            return self.sampler.between(start, end, share)

    def picture(self, inputs: Batch) -> Image:
        with self._drawing():
            return to_picture(require_finite(self.sampler(inputs))[0])

    def stages(self, inputs: Batch) -> list[Image]:
        with self._drawing():
            return [to_picture(require_finite(stage)[0]) for stage in self.sampler.stages(inputs)]

    def details(self, prompt: Prompt, inputs: Batch) -> list[tuple[str, Image]]:
        with self._drawing():
            return self.sampler.details(prompt, inputs)

    def overview(self, prompt: Prompt, seed: int) -> Rows:
        with self._drawing():
            return self.sampler.overview(prompt, seed)

    def caption(self, image: Tensor, most_words: int | None) -> str:
        assert isinstance(self.sampler, Captioner)
        with self._drawing():
            return self.sampler.caption(image[None].to(self._device), most_words)[0]

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        memory = short_of_memory(
            "Pictures are drawn one at a time, so stop other programs on it, or pass --gpu -1.",
            "Close other programs, or lower n if the pictures are kept.",
        )
        with memory, exactly(self._device):
            yield
