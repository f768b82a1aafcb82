"""Scoring from Python."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch

from ganstack.api.configs import ConfigSource, StrPath, gpu_ids, read_source
from ganstack.api.drawing.traversal import distance_named
from ganstack.api.pipeline import require
from ganstack.api.prompts import require_controls
from ganstack.api.runs.notebook import Scores
from ganstack.config.shared import MAX_SAMPLES
from ganstack.data.images.shapes import RGB, Shape, Survey
from ganstack.data.images.store import PictureOptions
from ganstack.data.loader import stream
from ganstack.data.record import Dataset, Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import HELD_OUT, evaluation_split
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import (
    Examples,
    OwnData,
    PictureEncoder,
    SelfScoring,
    StyleSampler,
)
from ganstack.inference.path_length import measure_paths
from ganstack.inference.sampler import Sampler, Trained, prompts_from
from ganstack.inference.translator import Translator
from ganstack.inference.traversal import length_figures, lengths
from ganstack.losses.perceptual import Perceptual
from ganstack.metrics.catalogue import OF_CONTROLS, OF_TEXT, TAGS, measured_alike, parse_metrics
from ganstack.metrics.networks.matching import choose_matcher
from ganstack.metrics.networks.network import Network
from ganstack.metrics.pictures import PictureSet, choose, stored, typical_shape
from ganstack.metrics.scorer import Result, Scorer, caveats
from ganstack.nn.backbone import DEFAULT_BACKBONE
from ganstack.recipes import configure
from ganstack.recipes.loading import load_trained
from ganstack.recipes.scoring_networks import open_network
from ganstack.runtime.devices import choose_device
from ganstack.runtime.memory import short_of_memory
from ganstack.sharing import distinct_names, without_folders
from ganstack.storage.held_out import held_out_split, unseen_split
from ganstack.storage.hub import from_hub
from ganstack.storage.run_folder import RunFolder, weights_file
from ganstack.storage.shipped import find_model
from ganstack.training.context import picture_options
from ganstack.training.scores.figures import as_result, score_own_data
from ganstack.training.scores.samples import any_prompts, rows_to_draw, samples_of
from ganstack.training.scores.translations import score_translator

log = logging.getLogger(__name__)

UNLIKE = "The runs were scored with unlike pictures, sizes or networks, so they do not compare."

_DEFAULT_MOST = 50_000
_SWEPT, _MOST_SWEPT = 16, 64
_MODEL_SUFFIXES = (".safetensors", ".pth", ".pt", ".pkl")
_STATISTICS_SUFFIXES = (".npz", ".npy", *_MODEL_SUFFIXES)


def score(
    source: StrPath | Iterable[StrPath],
    real: StrPath = "",
    *,
    split: str = "",
    metrics: str | Iterable[str] = (),
    features: StrPath = "",
    matcher: StrPath = "",
    perceptual: str = "",
    samples: int | None = None,
    seed: int = 0,
    all_snapshots: bool = False,
    skip_bad: bool = False,
    cfg: ConfigSource | None = None,
    gpu: int | str | None = None,
) -> dict[str, Any]:
    """Do what `ganstack score` does, and return what its --json prints.

    Args:
        source: A run folder, which means its best snapshot; a model file; or pictures in any
            layout. For a list of those, the results are a list under "runs".
        real: The real pictures: the data's test split, else those that the model's run held out
            or validated on, else all of them.
        split: "train", "validation", "test" or "held-out", in place of that choice.
        metrics: Names such as "fid" and "kid". By default, all that apply, or a model's own
            figures. "tpl", "mig" and "factor_vae" score controls, and go apart from the others.
        features: The network that sees the pictures. By default, the standard Inception-v3.
        matcher: The network that matches pictures with captions.
        perceptual: The timm network that measures "ppl" and "tpl", which must be asked for.
        samples: The most pictures on each side, and how many a model draws. By default a model
            draws as many as there are real pictures.
        seed: Decides the noise, and the choice of pictures, captions and distractors.
        all_snapshots: Score each snapshot of a run, and return a list under "snapshots".
        skip_bad: Leave out pictures that cannot be read.
        cfg: The config of a `.pth` generator.
        gpu: A GPU's id, or -1 for the CPU. By default, a GPU if there is one.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    asked = parse_metrics(metrics, "--metrics", [*TAGS, *OF_CONTROLS])
    if 0 < len(OF_CONTROLS.keys() & asked) < len(asked):
        raise GanstackError(f"--metrics: ask for {', '.join(OF_CONTROLS)} apart from the others.")
    if samples is not None and not 2 <= samples <= MAX_SAMPLES:
        raise GanstackError(f"--samples is {samples}, but takes 2 to {MAX_SAMPLES:,}.")
    if seed < 0:
        raise GanstackError(f"--seed is {seed}, but takes 0 or more.")
    single = isinstance(source, str | PathLike)
    sources = [source] if isinstance(source, str | PathLike) else list(source)
    if not sources:
        raise GanstackError("There is nothing to score. Give a run, a model or pictures.")
    models = [_models(each, Path(real).expanduser(), all_snapshots) for each in sources]
    device = choose_device(gpu_ids(gpu), insist=gpu is not None)
    job = _Job(
        fspath(real),
        split,
        asked,
        fspath(features),
        fspath(matcher),
        perceptual or DEFAULT_BACKBONE,
        samples,
        seed,
        skip_bad,
        device,
    )
    with short_of_memory("Lower --samples, or pass --gpu -1 for the CPU.", "Lower --samples."):
        results = [
            list(job.models(files.values(), cfg)) if files else [job.folder(fspath(each))]
            for each, files in zip(sources, models, strict=True)
        ]
    lasts = [own[-1] for own in results]
    told = (text for last in lasts if "figures" not in last["protocol"] for text in caveats(last))
    for caveat in dict.fromkeys(told):
        log.warning(caveat)
    if not measured_alike(lasts):
        log.warning(UNLIKE)
    runs = [
        {"snapshots": [{"step": step, **result} for step, result in zip(files, own, strict=True)]}
        if all_snapshots
        else own[0]
        for files, own in zip(models, results, strict=True)
    ]
    if single:
        return Scores(runs[0])
    names = distinct_names([_name_of(Path(each).expanduser().resolve()) for each in sources])
    return Scores(runs=[{"run": name, **run} for name, run in zip(names, runs, strict=True)])


def _models(source: StrPath, real: Path, all_snapshots: bool) -> dict[int, Path]:
    """The model files that `source` stands for, by step. Empty if it is pictures."""
    if all_snapshots:
        run = RunFolder.existing(Path(source).expanduser())
        run.latest_model()  # Explains a run that has none.
        return run.models()
    path = from_hub(source)
    exported = (path / "model.safetensors").is_file()
    if exported or not path.exists() or path.resolve() == real.resolve():  # As `flowers` may.
        path = find_model(path)
    if path.suffix.lower() in _MODEL_SUFFIXES or RunFolder(path).config.is_file():
        return {0: weights_file(path)}
    if not path.exists() and not str(path).startswith("builtin:"):
        raise GanstackError(f"{path}: there is no such model or folder. Check the path.")
    return {}


def _name_of(model: Path) -> str:
    """From its run folder on. Results get shared, and the folders above are private."""
    run = RunFolder.around(model)
    return f"{run.path.resolve().name}/{run.weights.name}/{model.name}" if run else model.name


@dataclass
class _Job:
    real: str
    split: str
    asked: Sequence[str]
    features: str
    matcher: str
    perceptual: str
    samples: int | None
    seed: int
    skip_bad: bool
    device: torch.device

    def models(self, paths: Iterable[Path], cfg: ConfigSource | None) -> Iterator[Result]:
        config = None if cfg is None else configure(read_source(cfg))
        reference, scorers = None, {}
        for path in paths:
            sampler = load_trained(path, config).to(self.device)
            if isinstance(sampler, OwnData):
                yield self._own_data(sampler, path)
                continue
            own = isinstance(sampler, SelfScoring) and not (self.asked or self.features)
            if own or OF_CONTROLS.keys() & self.asked:
                yield self._figures(sampler, path)
                continue
            if not isinstance(sampler, Sampler | Translator):
                raise GanstackError(
                    f"{path} is a {sampler.cfg.RECIPE} model, which draws no pictures. "
                    "It can judge a generator, as --matcher."
                )
            pick = partial(self._real_split, sampler=sampler, weights=path)
            reference = reference or self._open(self.real, pick, sampler.cfg.DATASET_NAME)
            data, split = reference
            count, origin = self.samples or len(split), {"model": _name_of(path)}
            if isinstance(sampler, Translator):
                yield self._translations(sampler, data, split, origin)
                continue
            samples, repeats = samples_of(sampler, split, count, self.seed, origin)
            pictures = stored(data, split, samples.shape, self.seed, picture_options(sampler.cfg))
            if pictures.fingerprint not in scorers:
                scorers[pictures.fingerprint] = Scorer(pictures, *self._networks, self.seed)
            scorer = scorers[pictures.fingerprint]
            if "ppl" not in self.asked or not isinstance(sampler, StyleSampler):
                yield self._score(scorer, samples, repeats)
                continue
            result = self._score(scorer, samples, repeats, paths=True)
            label = self.perceptual.rstrip("/").rpartition("/")[2]
            network = without_folders(self.perceptual)
            result["protocol"]["perceptual"] = {"network": network, "label": label}
            yield {"ppl": self._paths(sampler, split, count), **result}

    def folder(self, source: str) -> Result:
        drawn, real = self._open(source, evaluation_split), self._open(self.real, self._real_split)
        shape = typical_shape(drawn[1])
        # Samples that have lost their colour or their transparency must not take it from the rest.
        shape = shape._replace(channels=max(shape.channels, Survey.of(real[1]).channels))
        samples, pictures = (
            stored(*side, shape, self.seed, PictureOptions()) for side in (drawn, real)
        )
        return self._score(Scorer(pictures, *self._networks, self.seed), samples, None)

    @torch.no_grad()
    def _figures(self, model: Trained, path: Path) -> Result:
        """The model's own, or those of its controls that are asked for."""
        real, split, figures = None, None, {}
        if self.real or (self.asked != ["tpl"] and (self.asked or model.cfg.needs_data)):
            pick = partial(self._real_split, sampler=model, weights=path)
            data, split = self._open(self.real, pick, model.cfg.DATASET_NAME, attributes=True)
            if isinstance(model, SelfScoring):
                options = picture_options(model.cfg)
                real = Examples(split, stored(data, split, model.shape, self.seed, options))
        if isinstance(model, SelfScoring) and not self.asked:
            figures = model.scores(real, self.seed)
        if "tpl" in self.asked:
            figures |= self._lengths(require_controls(require(model, Sampler, path)), split)
        if wanted := [OF_CONTROLS[name] for name in self.asked if name != "tpl"]:
            encoder = require(model, PictureEncoder, path)
            found = encoder.factor_scores(real, self.seed) if real else {}
            if missing := [tag for tag in wanted if tag not in found]:
                raise GanstackError(
                    f"There is no {missing[0]} to be had here. It needs an encoder of z, and "
                    "pictures that all have attributes, as builtin:squares does."
                )
            figures |= {tag: found[tag] for tag in wanted}
        return as_result(figures, real, self.seed, {"model": _name_of(path)})

    def _own_data(self, model: OwnData, path: Path) -> Result:
        if self.asked or self.features or self.matcher or self.samples or not self.real:
            raise GanstackError(
                f"A {model.cfg.RECIPE} model draws no pictures, and is scored by figures of its "
                "own. Name its data with --real, and leave out --metrics, --features, --matcher "
                "and --samples."
            )
        data = model.read(self.real)
        split = self._real_split(data, model, path)
        return score_own_data(model, data, split, self.seed, {"model": _name_of(path)})

    def _lengths(self, sampler: Sampler, split: Split | None) -> dict[str, float]:
        prompts = any_prompts(sampler, split, min(self.samples or _SWEPT, _MOST_SWEPT), self.seed)
        inputs = sampler.inputs(prompts, stream(self.seed, "traversals"))
        found = lengths(sampler, inputs, distance_named(self.perceptual, sampler, inputs))
        return length_figures(found, self.perceptual.rstrip("/").rpartition("/")[2])

    def _translations(
        self, model: Translator, data: Dataset, split: Split, origin: dict[str, str]
    ) -> Result:
        if self.asked or self.features or self.matcher:
            raise GanstackError(
                f"A {model.cfg.RECIPE} model is scored against its targets, by figures of its own. "
                "Leave out --metrics, --features and --matcher."
            )
        shape = Shape(RGB, model.size, model.size)
        real = stored(data, split, shape, self.seed, picture_options(model.cfg))
        return score_translator(model, real, self.seed, origin)

    def _paths(self, sampler: StyleSampler, split: Split, count: int) -> float:
        network = Perceptual(self.perceptual, sampler.size, pretrained=True)
        rows = rows_to_draw(sampler, split, count, self.seed)
        prompts = prompts_from(sampler, split, rows, self.seed)
        return measure_paths(sampler, prompts, network.to(self.device), self.seed)

    def _real_split(
        self, data: Dataset, sampler: Trained | None = None, weights: Path = Path()
    ) -> Split:
        if not self.split:
            return (
                unseen_split(data, sampler.assets, weights) if sampler else evaluation_split(data)
            )
        splits = dict(data.splits)
        if sampler and (held := held_out_split(data, sampler.assets, weights)):
            splits[HELD_OUT] = held
        if self.split not in splits:
            raise GanstackError(
                f"--split {self.split}: {data.location} has no such pictures. "
                f"Choose from {', '.join(splits)}."
            )
        return splits[self.split]

    def _open(
        self,
        location: str,
        pick: Callable[[Dataset], Split],
        name: str = "",
        *,
        attributes: bool = False,
    ) -> tuple[Dataset, Split]:
        if not location:
            raise GanstackError("These scores need real pictures. Name them with --real.")
        path = Path(location).expanduser()
        if path.suffix.lower() in _STATISTICS_SUFFIXES:
            raise GanstackError(
                f"{location}: stored statistics may come from another network or resizing, so they "
                "are refused. Give the real pictures; their features are cached."
            )
        if not location.startswith("builtin:") and not path.exists():
            raise GanstackError(f"--real {location}: there is no such folder or file.")
        data = open_dataset(location, name, skip_unread=self.skip_bad, attributes=attributes)
        whole, most = pick(data), self.samples or _DEFAULT_MOST
        if self.samples is None and len(whole) > most:
            log.info(
                "Using %d of the %d pictures in %s. See --samples.", most, len(whole), location
            )
        split = choose(data, whole, most, self.seed, skip_bad=self.skip_bad)
        if len(split) < 2:
            raise GanstackError(
                f"{location}: scores need at least 2 pictures, and its {split.name} split has "
                f"{len(split)}. Give more."
            )
        return data, split

    @cached_property
    def _networks(self) -> tuple[Network | None, Network | None]:
        only_text = self.asked and set(self.asked) <= {*OF_TEXT, "ppl"}
        features = None
        if not only_text or (self.features and not self.matcher):
            features = open_network(self.features, self.device)
        matcher = choose_matcher(self.matcher, features, self.asked, open_network, self.device)
        return features, matcher

    def _score(
        self, scorer: Scorer, samples: PictureSet, repeats: PictureSet | None, paths: bool = False
    ) -> Result:
        """With `paths`, the caller measures "ppl", which takes a model and not its samples."""
        obstacles = scorer.obstacles(samples, repeats)
        for name in self.asked or (["similarity"] if self.matcher else []):
            if name in obstacles and not (paths and name == "ppl"):
                raise GanstackError(f"There is no {name} to be had here: {obstacles[name]}.")
        metrics = [name for name in self.asked or TAGS if name not in obstacles]
        return scorer.score(metrics, samples, repeats)
