"""Drawing pictures in batches, of which none depends on what else is asked for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar, cast

import torch
from PIL.Image import Image
from torch import Tensor

from ganstack.api.configs import StrPath
from ganstack.api.pictures.targets import picture_files, read_framed
from ganstack.api.prompts import whole_number
from ganstack.data.loader import Batch
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import (
    Captioner,
    Classifier,
    Labeller,
    PictureEncoder,
    StyleSampler,
)
from ganstack.inference.colouriser import Colouriser
from ganstack.inference.sampler import Prompt, Rows, Sampler, Trained, require_finite
from ganstack.inference.shots import Inputs, Shot
from ganstack.inference.translator import Translator
from ganstack.nn.fold import fold_batch_norms
from ganstack.recipes import recipes_that_can
from ganstack.runtime.memory import short_of_memory
from ganstack.runtime.numerics import exactly
from ganstack.sheets import to_picture

Able = TypeVar("Able", bound=Trained)

MAX_WORDS = 1000

_BATCH_PIXELS_ON_CPU = 16 * 64 * 64
_BATCH_PIXELS_ON_GPU = 16 * 256 * 256
_LARGEST_BATCH = 256

_LACKS: dict[type, str] = {
    Sampler: "has no generator to draw with",
    StyleSampler: "has no styles to mix",
    Captioner: "cannot caption pictures",
    Classifier: "cannot learn the codes that clustering needs",
    Labeller: "cannot predict attributes",
    PictureEncoder: "cannot encode pictures",
    Colouriser: "cannot colour pictures",
    Translator: "cannot turn one picture into another",
}


def require(trained: Trained, capability: Callable[..., Able], place: StrPath = "") -> Able:
    """`trained`, if it is of the class `capability`. mypy takes no abstract class as a `type`."""
    if not isinstance(trained, kind := cast(type, capability)):
        cause = f"A {trained.cfg.RECIPE} model {_LACKS[kind]}"
        culprit = f", and {place} is one" if place else ""
        raise GanstackError(f"{cause}{culprit}. {recipes_that_can(kind)}")
    return cast(Able, trained)


class Pipeline:
    """Kernels round differently for each batch size, which can move a pixel by one grey level."""

    def __init__(
        self, sampler: Sampler, device: torch.device, name: str = "", snapshot: str = ""
    ) -> None:
        self.name, self.snapshot, self._device = name, snapshot, device
        self.title = f"{name}, {snapshot}" if snapshot else name
        with self._drawing():
            self.sampler = cast(Sampler, fold_batch_norms(sampler)).to(device)
        self._inputs = Inputs(self.sampler)
        self._batch_size = 0

    def inputs(self, *shots: Shot) -> Batch:
        """The shots share their truncation, its cutoff and their controls."""
        with self._drawing():
            inputs, shot = self._inputs.of(shots), shots[0]
            if shot.cutoff is None:
                inputs = self.sampler.truncated(inputs, shot.truncation)
            else:
                styled = require(self.sampler, StyleSampler)
                inputs = styled.truncated_below(inputs, shot.truncation, shot.cutoff)
            return self.sampler.steered(inputs, shot.controls)

    def batches(
        self, shots: Iterable[Shot], size: int | None = None
    ) -> Iterator[tuple[list[Shot], Tensor]]:
        """By default, as many at a time as suit the device and the size of the pictures."""
        shots = iter(shots)
        first = list(islice(shots, 2))
        size = size or (self._suitable_size(first[0]) if len(first) > 1 else 1)
        shots = chain(first, shots)
        while batch := list(islice(shots, size)):
            yield batch, self.images(self.inputs(*batch))

    def images(self, inputs: Batch) -> Tensor:
        with self._drawing():
            if not self.sampler.draws_alone:
                return require_finite(self.sampler(inputs))
            rows = zip(*(tensor.split(1) for tensor in inputs.values()), strict=True)
            alone = [self.sampler(dict(zip(inputs, row, strict=True))) for row in rows]
            return require_finite(torch.cat(alone))

    def between(self, start: Batch, end: Batch, share: float) -> Batch:
        with self._drawing():
            return self.sampler.between(start, end, share)

    def picture(self, inputs: Batch) -> Image:
        return to_picture(self.images(inputs)[0])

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

    def _suitable_size(self, shot: Shot) -> int:
        if not self._batch_size:
            budget = _BATCH_PIXELS_ON_CPU if self._device.type == "cpu" else _BATCH_PIXELS_ON_GPU
            pixels = self.images(self.inputs(shot))[0, 0].numel()
            self._batch_size = min(max(1, budget // pixels), _LARGEST_BATCH)
        return self._batch_size

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        memory = short_of_memory(
            "Stop other programs on it, lower any batch_size that you gave, or pass --gpu -1.",
            "Close other programs, or lower n if the pictures are kept.",
        )
        with memory, exactly(self._device):
            yield
