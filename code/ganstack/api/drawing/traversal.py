"""What `ganstack traverse` writes: a sheet of a model's controls, or a video."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL.Image import Image

from ganstack.api.drawing.series import Series
from ganstack.api.drawing.video import FRAME_RATE, require_av, write_mp4
from ganstack.api.pipeline import Pipeline
from ganstack.api.prompts import MAX_CONTROL, number, require_controls, whole_number
from ganstack.data.loader import Batch
from ganstack.errors import GanstackError
from ganstack.files import free_paths, require_folder
from ganstack.inference.sampler import Sampler
from ganstack.inference.traversal import REACH, lengths, ranked, swept_rows
from ganstack.losses.perceptual import Perceptual
from ganstack.nn.backbone import DEFAULT_BACKBONE
from ganstack.progress import counted
from ganstack.sheets import labelled, save_png, sheet, to_picture

STEPS, TOP = 7, 20
MAX_STEPS, MAX_SAMPLES = 64, 16

_MEASURED = 8
_SECONDS = 4


@dataclass(frozen=True)
class Traversal:
    file: Path
    lengths: dict[int, float]
    """How much each control changes a picture, by its number. The strongest is first."""


def distance_named(name: str, sampler: Sampler, inputs: Batch) -> Perceptual | None:
    """None stands for `pixels`."""
    if name.lower() == "pixels":
        return None
    side = max(sampler.draft(inputs).shape[2:])
    return Perceptual(name or DEFAULT_BACKBONE, side, pretrained=True).to(sampler.device)


def traverse(
    pipeline: Pipeline,
    series: Series,
    folder: Path,
    steps: int = STEPS,
    reach: float = REACH,
    top: int = TOP,
    perceptual: str = "",
    video: bool = False,
) -> Traversal:
    sampler = require_controls(pipeline.sampler)
    require_folder(folder)
    steps, reach = whole_number("steps", steps, 2, MAX_STEPS), number("reach", reach, MAX_CONTROL)
    top = whole_number("top", top, 0, 10**6) or sampler.controls
    if len(series) > MAX_SAMPLES:
        raise GanstackError(f"That is {len(series):,} samples. A traversal takes {MAX_SAMPLES}.")
    if video:
        require_av()
    many = replace(series, n=math.ceil(_MEASURED / len(series.prompts)), own_noise=True)
    inputs = pipeline.inputs(*islice(many, MAX_SAMPLES))
    found = lengths(sampler, inputs, distance_named(perceptual, sampler, inputs))
    order, [file] = ranked(found), free_paths(folder, "controls", ".mp4" if video else ".png")
    if video:
        write_mp4(_frames(pipeline, series, order[:top], reach), (), file)
    else:
        samples, values = map(pipeline.inputs, series), np.linspace(-reach, reach, steps)
        save_png(sheet(swept_rows(sampler, [*samples], order[:top], values.tolist())), file)
    return Traversal(file, {control: found[control] for control in order})


def _frames(
    pipeline: Pipeline, series: Series, controls: Sequence[int], reach: float
) -> Iterator[Image]:
    """Each sample in turn. Every control swings there and back, in a tile of its own."""
    each, columns = _SECONDS * FRAME_RATE, math.ceil(math.sqrt(len(controls)))
    samples = [pipeline.inputs(shot) for shot in series]
    for frame in counted(range(each * len(samples)), "Filming"):
        inputs, value = samples[frame // each], reach * math.sin(2 * math.pi * frame / each)
        drawn = {n: pipeline.images(pipeline.sampler.steered(inputs, {n: value})) for n in controls}
        yield labelled([(f"control {n}", to_picture(x[0])) for n, x in drawn.items()], columns)
