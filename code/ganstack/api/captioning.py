"""Saying what pictures show, with a model that has learnt both ways."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ganstack.api.configs import StrPath
from ganstack.api.pipeline import Pipeline
from ganstack.api.prompts import whole_number
from ganstack.api.targets import picture_files, read_framed
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import Captioner
from ganstack.inference.sampler import Trained
from ganstack.recipes import recipes_that_can

MAX_WORDS = 1000


def captions(
    pipeline: Pipeline, pictures: StrPath | Iterable[StrPath], words: int | None
) -> Iterator[tuple[Path, str]]:
    """Every picture is checked before the first is captioned."""
    view = require_captioner(pipeline.sampler).view
    if words is not None:
        whole_number("The number of words", words, 1, MAX_WORDS)
    for file in picture_files(pictures):
        yield file, pipeline.caption(read_framed(file, view, pipeline.sampler.cfg), words)


def require_captioner(trained: Trained) -> Captioner:
    if not isinstance(trained, Captioner):
        raise GanstackError(
            f"A {trained.cfg.RECIPE} model cannot caption pictures. {recipes_that_can(Captioner)}"
        )
    return trained
