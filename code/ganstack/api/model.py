"""Loading a trained model, and drawing with it from Python."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from ganstack.api.configs import ConfigSource, StrPath, gpu_ids, read_source
from ganstack.api.drawing.display import Pictures, table
from ganstack.api.drawing.gallery import Gallery
from ganstack.api.drawing.series import Like, Series, make_series
from ganstack.api.drawing.traversal import STEPS, TOP, Traversal, traverse
from ganstack.api.drawing.video import SECONDS, Size, Video
from ganstack.api.pipeline import Pipeline, require
from ganstack.api.prompts import (
    MAX_PICTURES,
    Codes,
    Controls,
    Prompts,
    remarks,
    require_controls,
    whole_number,
)
from ganstack.config import entries_of
from ganstack.errors import GanstackError
from ganstack.files import require_folder
from ganstack.inference.capabilities import slots_of
from ganstack.inference.sampler import COLOUR_WORDS, Sampler, Trained
from ganstack.inference.traversal import REACH
from ganstack.recipes import configure
from ganstack.recipes.loading import load_trained
from ganstack.runtime.devices import choose_device
from ganstack.sheets import to_pictures
from ganstack.storage.hub import from_hub, repository
from ganstack.storage.run_folder import RunFolder, weights_file
from ganstack.storage.weights import number_in_name

log = logging.getLogger(__name__)


class Choices(TypedDict, total=False):
    """What every way of drawing takes. `Model.generate` describes them."""

    truncation: float | None
    truncation_cutoff: int | None
    codes: Codes | None
    own_noise: bool
    like: Like | None
    strength: float | None
    controls: Controls | None


class Model:
    """A trained generator. `ganstack.load` makes one."""

    def __init__(self, source: "ModelSource") -> None:
        self._source, self._pipeline = source, source.pipeline()

    @property
    def takes(self) -> Literal["text", "embedding", "nothing"]:
        """What it needs as a prompt."""
        return self._pipeline.sampler.takes

    @property
    def codes(self) -> dict[str, int]:
        """The number of values of each code that `generate` can fix, such as a class."""
        return dict(self._pipeline.sampler.codes)

    @property
    def controls(self) -> int:
        """How many controls it has. They are numbered from 0."""
        return self._pipeline.sampler.controls

    def generate(
        self, prompts: Prompts = None, n: int = 1, seed: int = 0, **choices: Unpack[Choices]
    ) -> Pictures:
        """A list of PIL images: `n` of the first prompt, then `n` of the second, and so on.

        Other prompts, and the number of pictures, change a picture by one grey level at most.
        Its `info` holds its prompt, seed and index, as text.

        Args:
            prompts: A sentence or several; an array of embeddings or nothing, as `takes` says.
            n: Pictures for each prompt.
            seed: Decides all the noise.
            truncation: Below 1, pictures are more typical and less varied. It scales the noise, or
                a style's distance from the mean style.
            truncation_cutoff: For a model with styles: truncate only this many, from the coarsest.
            codes: Values to fix, such as {"parent": 3} or {"class": "cat"}. The seed draws others.
            own_noise: Count the index on from prompt to prompt, so that no two share their noise.
            like: A picture that this model drew, or its PNG file, to draw variations of. It gives
                the prompt, the truncation, its cutoff and the codes, unless you do.
            strength: How far variations stray, from 0 (the same noise) to 1. By default 0.3.
            controls: Values to set, in deviations, such as {0: 1.5}. The seed draws the others.

        Raises:
            GanstackError: For bad input, with the cause and the remedy.
        """
        pictures = Pictures()
        for shots, images in self._pipeline.batches(self._series(prompts, n, seed, choices)):
            for shot, picture in zip(shots, to_pictures(images), strict=True):
                picture.info.update(shot.metadata().items())
                pictures.append(picture)
        return pictures

    def stream(
        self,
        prompts: Prompts = None,
        n: int = 1,
        seed: int = 0,
        *,
        batch_size: int | None = None,
        **choices: Unpack[Choices],
    ) -> Iterator[Tensor]:
        """The pictures of `generate`, in its order, one batch at a time.

        Each is batch x 3 x height x width, in float32 from -1 to 1, on the model's device.
        By default the batch size suits the device and the size of the pictures.
        """
        if batch_size is not None:
            whole_number("batch_size", batch_size, 1, MAX_PICTURES)
        batches = self._pipeline.batches(self._series(prompts, n, seed, choices), batch_size)
        return (images.clamp(-1, 1) for _, images in batches)

    def save(
        self,
        folder: StrPath,
        prompts: Prompts = None,
        n: int = 1,
        seed: int = 0,
        **choices: Unpack[Choices],
    ) -> list[Path]:
        """Write the PNG files and the manifest of `ganstack generate`, and return the pictures'.

        After an interruption, the same call goes on where it stopped.
        """
        require_folder(folder := Path(folder).expanduser())
        gallery = Gallery(self._pipeline, self._series(prompts, n, seed, choices), folder)
        with gallery.drawn():
            return [folder / name for name, _ in gallery.files()]

    def video(
        self,
        file: StrPath,
        prompts: Prompts = None,
        n: int = 1,
        seeds: Sequence[int] | None = None,
        *,
        seconds: float = SECONDS,
        size: Size | None = None,
        **choices: Unpack[Choices],
    ) -> Path:
        """Write an MP4 that loops through the prompts and seeds. The shorter list repeats.

        Args:
            file: A name that ends in .mp4. A file of that name is replaced.
            n: Pictures in each frame, as a grid of at most 16.
            seconds: From one stop to the next.
            size: A height, or (width, height), in pixels. By default at least 512 high.
        """
        if (file := Path(file).expanduser()).suffix.lower() != ".mp4":
            raise GanstackError(f"{file}: a video's name must end in .mp4.")
        video = Video.checked(self._series(prompts, n, 0, choices), seeds, seconds, size)
        return video.write(self._pipeline, file)

    def traverse(
        self,
        folder: StrPath,
        prompts: Prompts = None,
        n: int = 1,
        seed: int = 0,
        *,
        steps: int = STEPS,
        reach: float = REACH,
        top: int = TOP,
        perceptual: str = "",
        video: bool = False,
        **choices: Unpack[Choices],
    ) -> Traversal:
        """Write a sheet of the controls, strongest first. Returns its `file` and their `lengths`.

        Args:
            n: Samples for each prompt. Each has a row for each control.
            steps: Pictures in a row, which runs from -`reach` to `reach`.
            top: How many controls to show, or 0 for all.
            perceptual: The timm network that measures the lengths, or "pixels".
            video: Write an MP4 in place of the sheet.
        """
        if require_controls(self._pipeline.sampler).takes == "text" and prompts is None:
            prompts = COLOUR_WORDS[0]
            log.info("No prompt is given, so it is %r.", prompts)
        series = self._series(prompts, n, seed, {"own_noise": True, **choices})
        options = steps, reach, top, perceptual, video
        return traverse(self._pipeline, series, Path(folder).expanduser(), *options)

    def export(
        self,
        out: StrPath,
        *,
        card: bool = False,
        examples: str | Sequence[str] = (),
        html: bool = False,
        onnx: bool = False,
        float16: bool = False,
        overwrite: bool = False,
    ) -> list[Path]:
        """Do what `ganstack export` does, and return the files.

        Args:
            out: A .safetensors, .onnx or .html file or, with `card` or `html`, a folder.
            card: Write a folder with a model card, ready to upload to Hugging Face.
            examples: The prompts whose pictures the card shows, and that the page offers.
            html: Write a static page on which the model draws in the visitor's browser.
        """
        from ganstack.api.exporting import export  # It imports much of training.

        kinds = {"card": card, "html": html, "onnx": onnx, "float16": float16}
        examples = [examples] if isinstance(examples, str) else examples
        out = Path(out).expanduser()
        return export(self._source, out, examples=examples, overwrite=overwrite, **kinds)

    def inputs(
        self, prompts: Prompts = None, n: int = 1, seed: int = 0, **choices: Unpack[Choices]
    ) -> dict[str, np.ndarray]:
        """What the exported ONNX generator takes, by name, to draw what `generate` would."""
        series = self._series(prompts, n, seed, choices)
        if series.cutoff not in (None, slots := slots_of(self._pipeline.sampler)):
            raise GanstackError(
                f"The ONNX generator truncates all {slots} styles alike, so it takes no cutoff. "
                f"Leave that out, or give truncation_cutoff={slots}."
            )
        inputs = self._pipeline.inputs(*replace(series, cutoff=None))
        return {name: tensor.cpu().numpy() for name, tensor in inputs.items()}

    def caption(self, pictures: StrPath | Iterable[StrPath], words: int | None = None) -> list[str]:
        """What each picture shows: a sentence or ranked words, as the model has learnt.

        Args:
            pictures: Files, or folders that stand for their pictures in order of name.
            words: The most words in each. By default a whole sentence, or the best eight.

        Raises:
            GanstackError: For bad input, or a model that cannot caption.
        """
        return [text for _, text in self._pipeline.captions(pictures, words)]

    def __repr__(self) -> str:
        sampler = self._pipeline.sampler
        return f"<ganstack.Model: {sampler.cfg.RECIPE}, takes {self.takes}, on {sampler.device}>"

    def _repr_html_(self) -> str:
        sampler = self._pipeline.sampler
        facts = {
            "Model": self._pipeline.title,
            "Recipe": sampler.cfg.RECIPE,
            "Takes": self.takes,
            "Codes": ", ".join(f"{name} ({count})" for name, count in self.codes.items()),
            "Controls": self.controls,
            "Parameters": f"{sum(each.numel() for each in sampler.parameters()):,}",
            "Device": sampler.device,
        }
        return table({name: fact for name, fact in facts.items() if fact})

    def _series(self, given: Prompts, n: int, seed: int, choices: Choices) -> Series:
        series = make_series(self._pipeline.sampler, given, n, seed, **choices)
        if warning := remarks(self._pipeline.sampler, series.prompts):
            log.warning(warning)
        return series


def load(
    path: StrPath,
    cfg: ConfigSource | None = None,
    gpu: int | str | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
) -> Model:
    """Load a generator. No code in the file runs.

    Args:
        path: `flowers` or `birds`, which come with ganstack; a run folder, for its best snapshot;
            an exported model; a Hugging Face repository, as "owner/name"; a `.pth` file; or a
            `.pkl` snapshot of NVIDIA's.
        cfg: For an original's `.pth` file, which holds no settings: a config file, a preset or
            the keys.
        gpu: A GPU's id, or -1 for the CPU. By default, a GPU if there is one.
        overrides: Changes to `cfg` by dotted key, as in {"GAN.GF_DIM": 32}.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    return Model(ModelSource(path, cfg, gpu, overrides))


@dataclass(frozen=True)
class ModelSource:
    """The arguments of `load`, by which every command is given its model."""

    path: StrPath
    cfg: ConfigSource | None = None
    gpu: int | str | None = None
    overrides: Mapping[str, Any] | None = None

    @cached_property
    def file(self) -> Path:
        """Found once, since the best snapshot of a run changes as it trains."""
        return weights_file(from_hub(self.path))

    def read(self) -> Trained:
        location = self.file
        if self.cfg is None and not self.overrides:
            return load_trained(location)
        if location.suffix.lower() in (".safetensors", ".pkl"):
            trained = load_trained(location)
            log.warning("%s holds its own settings, so --cfg and --set are ignored.", self.path)
            return trained
        entries = {} if self.cfg is None else read_source(self.cfg)
        changes = entries_of(self.overrides or {}, "--set")
        return load_trained(location, configure(entries | changes))

    def device(self) -> torch.device:
        return choose_device(gpu_ids(self.gpu), insist=True)

    def pipeline(self, capability: Callable[..., Sampler] = Sampler) -> Pipeline:
        return Pipeline(require(self.read(), capability, self.path), self.device(), *self.names())

    def names(self) -> tuple[str, str]:
        """Of the model and its snapshot. They go into manifests, so they hold no path."""
        if repository(self.path):
            return str(self.path), f"commit {self.file.parent.name[:7]}"
        if not (run := RunFolder.around(self.file)):
            return Path(self.path).stem or self.file.stem, ""
        step = number_in_name(self.file) if self.file.suffix == ".safetensors" else None
        return run.path.resolve().name, self.file.stem if step is None else f"step {step}"
