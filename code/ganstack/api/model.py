"""Loading a trained model, and drawing with it from Python."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from PIL.Image import Image

from ganstack.api.configs import ConfigSource, StrPath, gpu_ids, read_source
from ganstack.api.pipeline import Pipeline, Series, Shot, require
from ganstack.api.prompts import Codes, Prompts, make_prompts, remarks
from ganstack.config import entries_of
from ganstack.inference.sampler import Sampler, Trained
from ganstack.recipes import configure
from ganstack.recipes.loading import load_trained
from ganstack.runtime.devices import choose_device
from ganstack.storage.shipped import find_model

log = logging.getLogger(__name__)


class Model:
    """A trained generator. `ganstack.load` makes one."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @property
    def takes(self) -> Literal["text", "embedding", "nothing"]:
        """What it needs as a prompt."""
        return self._pipeline.sampler.takes

    @property
    def codes(self) -> dict[str, int]:
        """The number of values of each code that `generate` can fix, such as a class."""
        return dict(self._pipeline.sampler.codes)

    def generate(
        self,
        prompts: Prompts = None,
        n: int = 1,
        seed: int = 0,
        *,
        truncation: float = 1.0,
        codes: Codes | None = None,
    ) -> list[Image]:
        """`n` pictures of the first prompt, then `n` of the second, and so on.

        A picture stays the same whatever other prompts, and however many pictures, are asked for.
        Its `info` holds its prompt, seed and index, as text.

        Args:
            prompts: A sentence or several; an array of embeddings or nothing, as `takes` says.
            n: Pictures for each prompt.
            seed: Decides all the noise.
            truncation: Below 1, pictures are more typical and less varied. It scales the noise, or
                a style's distance from the mean style.
            codes: Values to fix, such as {"parent": 3} or {"class": "cat"}. The seed draws others.

        Raises:
            GanstackError: For bad input, with the cause and the remedy.
        """
        pictures = []
        for shot in self._shots(prompts, codes, Series.checked(n, seed, truncation)):
            picture = self._pipeline.picture(self._pipeline.inputs(shot))
            picture.info.update(shot.metadata().items())
            pictures.append(picture)
        return pictures

    def inputs(
        self,
        prompts: Prompts = None,
        n: int = 1,
        seed: int = 0,
        *,
        truncation: float = 1.0,
        codes: Codes | None = None,
    ) -> dict[str, np.ndarray]:
        """What the exported ONNX generator takes, by name, to draw what `generate` would."""
        shots = self._shots(prompts, codes, Series.checked(n, seed, truncation))
        each = [self._pipeline.inputs(shot) for shot in shots]
        return {name: torch.cat([one[name] for one in each]).cpu().numpy() for name in each[0]}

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

    def _shots(self, given: Prompts, codes: Codes | None, series: Series) -> Iterator[Shot]:
        prompts = make_prompts(self._pipeline.sampler, given, codes)
        if warning := remarks(self._pipeline.sampler, prompts):
            log.warning(warning)
        return (shot for prompt in prompts for shot in series.shots(prompt))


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
            an exported model; or a `.pth` file.
        cfg: For an original's `.pth` file, which holds no settings: a config file, a preset or
            the keys.
        gpu: A GPU's id, or -1 for the CPU. By default, a GPU if there is one.
        overrides: Changes to `cfg` by dotted key, as in {"GAN.GF_DIM": 32}.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    return Model(ModelSource(path, cfg, gpu, overrides).pipeline())


@dataclass(frozen=True)
class ModelSource:
    """The arguments of `load`, by which every command is given its model."""

    path: StrPath
    cfg: ConfigSource | None = None
    gpu: int | str | None = None
    overrides: Mapping[str, Any] | None = None

    def read(self) -> Trained:
        location = find_model(Path(self.path).expanduser())
        if self.cfg is None and not self.overrides:
            return load_trained(location)
        if location.is_dir() or location.suffix.lower() == ".safetensors":
            trained = load_trained(location)
            log.warning("%s holds its own settings, so --cfg and --set are ignored.", location)
            return trained
        entries = {} if self.cfg is None else read_source(self.cfg)
        changes = entries_of(self.overrides or {}, "--set")
        return load_trained(location, configure(entries | changes))

    def device(self) -> torch.device:
        return choose_device(gpu_ids(self.gpu), insist=True)

    def pipeline(self, capability: Callable[..., Sampler] = Sampler) -> Pipeline:
        return Pipeline(require(self.read(), capability, self.path), self.device())
