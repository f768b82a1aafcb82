"""Scores during training: when to take them, the best model, and the warning of a collapse."""

import json
import logging
from functools import cache
from itertools import pairwise
from typing import Any

import torch

from ganstack.data.record import Split
from ganstack.engine.context import Context, picture_options
from ganstack.engine.model_file import ModelFile
from ganstack.engine.run_folder import RunFolder
from ganstack.engine.sampler import Sampler
from ganstack.engine.score_samples import SharedLook, can_prompt, samples_of
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.metrics.catalogue import OF_CLASSES, OF_TEXT, TAGS, parse_metrics, tag_of, tagged
from ganstack.metrics.inception import InceptionUnavailable
from ganstack.metrics.loading import OpenNetwork
from ganstack.metrics.matching import choose_matcher
from ganstack.metrics.network import PIXELS, Network, pixels
from ganstack.metrics.pictures import choose, stored
from ganstack.metrics.scorer import Result, Scorer, caveats
from ganstack.monitor.events import Sink
from ganstack.monitor.records import read_metrics

log = logging.getLogger(__name__)

COLLAPSED_BELOW = 0.1
"""Of the real pictures' diversity."""
COLLAPSED_SHARE = 1 / 3
"""Of the diversity that the best snapshot had."""

_UNTRAINED_STEPS = 100  # A generator may well begin by drawing one grey picture.
_FEWEST_SAMPLES = 8
_MOST_SAMPLES = {"cpu": 256, "mps": 1000, "cuda": 5000}
_ALWAYS = ("kid", "diversity")
"""The first picks the best model, and the second shows a collapse."""
_WITH_PIXELS = (*_ALWAYS, "caption_diversity", *OF_TEXT)
_WITHOUT_HELD_OUT = (*_ALWAYS, "caption_diversity", *OF_CLASSES)


def for_training(open_network: OpenNetwork) -> OpenNetwork:
    """Opens each network once for a run and its prerequisites, and does without Inception."""

    @cache
    def open_once(name: str, device: torch.device) -> Network:
        try:
            return open_network(name, device)
        except InceptionUnavailable as error:
            log.warning(
                "%s, so this run is scored on pixels, without an Inception score or FID. "
                "SCORE.FEATURES takes a local copy, or another network such as "
                "facebook/dinov2-small.",
                error.cause,
            )
            return pixels(device)

    return open_once


class RunScores:
    """scores.jsonl has a line for each scoring, and is all that a resumed run needs to know."""

    def __init__(self, ctx: Context, run: RunFolder, open_network: OpenNetwork) -> None:
        """Loads the networks, so that a wrong name stops a run before its first step."""
        self._ctx, self._run, settings = ctx, run, ctx.cfg.SCORE
        self._asked = parse_metrics(settings.METRICS, "SCORE.METRICS")
        if settings.SAMPLES == 1:
            raise GanstackError("SCORE.SAMPLES is 1, but scores need 2 or more. 0 picks a number.")
        self._features = open_network(settings.FEATURES, ctx.device)
        self._matcher = choose_matcher(
            settings.MATCHER, self._features, self._asked, open_network, ctx.device
        )
        self._rows = list(read_metrics(run.scores))
        self._references: dict[int, Split] = {}
        self._scorers: dict[tuple[int, int], Scorer] = {}
        self._said: set[str] = set()

    def due(self) -> bool:
        return self._ctx.step - self._steps_scored()[-1] >= self._ctx.cfg.SCORE.INTERVAL

    def take(self, sampler: Sampler, model: ModelFile, sink: Sink) -> None:
        shared = self._shared(sampler)
        result = self._score(sampler, shared if self._ctx.team.size > 1 else None)
        shared.dismiss()
        if result is None:
            return
        figures = tagged(result)
        if self._on_training_pictures():
            on_train = tag_of("kid", result["protocol"], "_train")
            figures[on_train] = figures.pop(tag_of("kid", result["protocol"]))
        sink.scalars(self._ctx.step, figures)

        best = self._best(result)
        collapsed = self._warn_of_collapse(result, best)
        is_best = best is None or _rank(collapsed, result) <= _rank(best["collapsed"], best)
        if is_best:
            model.write(self._run.best_model)
        self._rows.append(
            {"step": self._ctx.step, "best": is_best, "collapsed": collapsed, **result}
        )
        with atomic(self._run.scores) as partial:
            partial.write_text("".join(json.dumps(row) + "\n" for row in self._rows), "utf-8")

    def help(self, sampler: Sampler) -> None:
        """What the others of a team do while the leader calls `take`."""
        self._shared(sampler).help()

    def _shared(self, sampler: Sampler) -> SharedLook:
        ctx = self._ctx
        return SharedLook(ctx.team, sampler, ctx.cfg.SEED, [self._features, self._matcher])

    def _score(self, sampler: Sampler, shared: SharedLook | None) -> Result | None:
        ctx, count = self._ctx, self._count()
        real = self._reference(count)
        if len(real) < 2:
            self._say("Scores need 2 real pictures that can still be read, so none are taken.")
            return None
        prompting = real if can_prompt(sampler, real) else ctx.split
        samples, repeats = samples_of(sampler, prompting, count, ctx.cfg.SEED, {}, shared)
        if (key := (count, samples.size)) not in self._scorers:
            pictures = stored(ctx.data, real, samples.size, ctx.cfg.SEED, picture_options(ctx.cfg))
            self._scorers = {key: Scorer(pictures, self._features, self._matcher, ctx.cfg.SEED)}
        scorer = self._scorers[key]

        obstacles = scorer.obstacles(samples, repeats)
        if self._on_training_pictures():
            cause = "the data has no test pictures, and too few to hold some out"
            obstacles |= {name: cause for name in TAGS if name not in _WITHOUT_HELD_OUT}
        for name in self._asked:
            if name in obstacles:
                self._say(f"SCORE.METRICS: {name} is left out, since {obstacles[name]}.")
        wanted = self._asked or (_WITH_PIXELS if self._features.name == PIXELS else TAGS)
        metrics = [name for name in (*wanted, *_ALWAYS) if name not in obstacles]
        result = scorer.score(metrics, samples, repeats)
        for caveat in [] if self._features.name == PIXELS else caveats(result):
            self._say(caveat)
        return result

    def _count(self) -> int:
        """No more samples than training saw pictures between two scorings: it stays the dearer."""
        ctx = self._ctx
        gap = max(b - a for a, b in pairwise([*self._steps_scored(), ctx.step]))
        affordable = max(_FEWEST_SAMPLES, gap * ctx.pictures_per_step)
        return ctx.cfg.SCORE.SAMPLES or min(affordable, _MOST_SAMPLES[ctx.device.type])

    def _steps_scored(self) -> list[int]:
        return [0, *sorted(row["step"] for row in self._rows if row["step"] < self._ctx.step)]

    def _reference(self, count: int) -> Split:
        """The scoring split or, if that has under 2 usable pictures, the training split."""
        ctx = self._ctx
        if count not in self._references:
            for split in filter(None, (ctx.scoring_split, ctx.split)):
                self._references[count] = choose(
                    ctx.data, split, count, ctx.cfg.SEED, skip_bad=True
                )
                if len(self._references[count]) >= 2:
                    break
        return self._references[count]

    def _on_training_pictures(self) -> bool:
        return self._reference(self._count()).name == self._ctx.split.name

    def _best(self, result: Result) -> Result | None:
        """The line of the model in best.safetensors, if its figure compares with this one."""
        best = next((row for row in reversed(self._rows) if row["best"]), None)
        if best and _yardstick(best) != _yardstick(result):
            log.info(
                "Scores are now taken another way, so the search for the best model starts again. "
                "Until now it was %s.",
                self._run.model(best["step"]),
            )
            return None
        return best

    def _warn_of_collapse(self, result: Result, best: Result | None) -> bool:
        now, before = result["diversity"], best["diversity"] if best else 0.0
        collapsed = now < max(COLLAPSED_BELOW, COLLAPSED_SHARE * min(before, 1.0))
        if not self._rows and self._ctx.step < _UNTRAINED_STEPS:
            return collapsed
        if collapsed:
            earlier = ""
            if best and not best["collapsed"]:
                earlier = (
                    f" It was {before:.2f} at step {best['step']}, whose model is kept as "
                    f"{self._run.best_model}."
                )
            log.warning(
                "The generator may have collapsed: at step %d its samples are nearly one picture, "
                "with a diversity of %.2f where real pictures have 1.%s",
                *(self._ctx.step, now, earlier),
            )
        elif result.get("caption_diversity", 1.0) < COLLAPSED_BELOW:
            self._say(
                "The generator all but ignores its noise: the samples of one caption are nearly "
                "the same picture. Watch caption_diversity."
            )
        return collapsed

    def _say(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            log.warning(warning)


def _rank(collapsed: bool, result: Result) -> tuple[bool, float]:
    return collapsed, result["kid"]


def _yardstick(result: Result) -> list[Any]:
    """What two KIDs must share to compare. Being unbiased, they need not share a sample count."""
    features, real = result["protocol"]["features"], result["protocol"]["real"]
    return [features["weights_sha256"], features["resizing"], real["split"], real["resizing"]]
