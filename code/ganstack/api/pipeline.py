"""Drawing pictures one at a time, so that none depends on what else is asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import torch
from PIL.Image import Image

from ganstack.api.configs import StrPath
from ganstack.api.prompts import MAX_PICTURES, MAX_SEED, MAX_TRUNCATION, number, whole_number
from ganstack.api.targets import picture_files, read_framed
from ganstack.data.loader import Batch, stream
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import (
    Captioner,
    Classifier,
    PictureEncoder,
    StyleSampler,
    Translator,
)
from ganstack.inference.sampler import Prompt, Rows, Sampler, Trained, require_finite
from ganstack.nn.fold import fold_batch_norms
from ganstack.recipes import recipes_that_can
from ganstack.runtime.memory import short_of_memory
from ganstack.runtime.numerics import exactly
from ganstack.sheets import to_picture

Able = TypeVar("Able", bound=Trained)

MAX_WORDS = 1000

_LACKS: dict[type, str] = {
    Sampler: "has no generator to draw with",
    StyleSampler: "has no styles to mix",
    Captioner: "cannot caption pictures",
    Classifier: "cannot learn the codes that clustering needs",
    PictureEncoder: "cannot encode pictures",
    Translator: "cannot turn one picture into another",
}


def require(trained: Trained, capability: Callable[..., Able], place: StrPath = "") -> Able:
    """`trained`, if it is of the class `capability`. mypy takes no abstract class as a `type`."""
    if not isinstance(trained, kind := cast(type, capability)):
        cause = f"A {trained.cfg.RECIPE} model {_LACKS[kind]}"
        culprit = f", and {place} is one" if place else ""
        raise GanstackError(f"{cause}{culprit}. {recipes_that_can(kind)}")
    return cast(Able, trained)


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

    def captions(
        self, pictures: StrPath | Iterable[StrPath], words: int | None
    ) -> Iterator[tuple[Path, str]]:
        """Every picture is checked before the first is captioned."""
        captioner = require(self.sampler, Captioner)
        if words is not None:
            whole_number("The number of words", words, 1, MAX_WORDS)
        for file in picture_files(pictures):
            image = read_framed(file, captioner.view, captioner.cfg)
            with self._drawing():
                [text] = captioner.caption(image[None].to(self._device), words)
            yield file, text

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        memory = short_of_memory(
            "Pictures are drawn one at a time, so stop other programs on it, or pass --gpu -1.",
            "Close other programs, or lower n if the pictures are kept.",
        )
        with memory, exactly(self._device):
            yield
