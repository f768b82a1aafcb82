"""Scores of a model that has figures of its own, and of any model's controls."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ganstack.data.loader import stream
from ganstack.data.record import Dataset, Split
from ganstack.data.splits import MIN_TO_HOLD_OUT
from ganstack.inference.capabilities import Examples, OwnData, SelfScoring
from ganstack.inference.sampler import Sampler
from ganstack.inference.traversal import REACH, length_figures, lengths, ranked, swept_rows
from ganstack.metrics.catalogue import tagged
from ganstack.metrics.pictures import stored
from ganstack.metrics.scorer import PROTOCOL_VERSION, Result
from ganstack.monitor.events import Preview, Sink
from ganstack.sheets import sheet
from ganstack.training.context import picture_options
from ganstack.training.scores.evaluator import Evaluator
from ganstack.training.scores.samples import any_prompts

_MEASURED, _SHOWN, _STEPS = 8, 20, 7


def as_result(
    figures: Mapping[str, float], real: Examples | None, seed: int, origin: Mapping[str, Any]
) -> Result:
    protocol = {"version": PROTOCOL_VERSION, "seed": seed, "samples": dict(origin)}
    protocol |= {"real": dict(real.pictures.origin)} if real else {}
    return {**figures, "protocol": protocol | {"figures": list(figures)}}


@torch.no_grad()
def score_own_data(
    model: OwnData, data: Dataset, split: Split, seed: int, origin: Mapping[str, Any]
) -> Result:
    result = as_result(model.scores(data, split), None, seed, origin)
    real = {"data": data.location.name, "split": split.name, "count": len(split)}
    result["protocol"]["real"] = real | {"resizing": "as stored"}
    return result


@torch.no_grad()
def traversals(sampler: Sampler, split: Split, seed: int) -> tuple[dict[str, float], Preview]:
    """What a snapshot says of its controls: their lengths in pixels, and the strongest."""
    prompts = any_prompts(sampler, split, _MEASURED, seed)
    inputs = sampler.inputs(prompts, stream(seed, "traversals"))
    found, first = lengths(sampler, inputs), {name: rows[:1] for name, rows in inputs.items()}
    values = np.linspace(-REACH, REACH, _STEPS).tolist()
    page = sheet(swept_rows(sampler, [first], ranked(found)[:_SHOWN], values))
    return length_figures(found, "pixels"), Preview("controls", "panel_controls.png", page)


class OwnScores(Evaluator):
    """The snapshot with the lowest of the model's figure `best_by` is the best."""

    @torch.no_grad()
    def take(self, model: SelfScoring, sink: Sink) -> None:
        ctx, best_by, real = self._ctx, model.best_by, self._examples(model)
        figures = model.scores(real, ctx.cfg.SEED)
        result = as_result(figures, real, ctx.cfg.SEED, {})
        suffix = "_train" * bool(self._objection)
        sink.scalars(ctx.step, {_with(suffix, tag): value for tag, value in figures.items()})
        self._record_lowest(result, best_by)

    @torch.no_grad()
    def previews(self, model: SelfScoring) -> list[Preview]:
        real = self._examples(model)
        rows = model.sheet(real, self._ctx.cfg.SEED)
        name, labels = self._run.sheet(self._ctx.step).name, [label for label, _ in rows]
        return [Preview("samples", name, sheet(rows), labels, real=real is not None)]

    def _examples(self, model: SelfScoring) -> Examples | None:
        ctx = self._ctx
        if not ctx.split:
            return None
        options, split = picture_options(ctx.cfg), self._reference
        return Examples(split, stored(ctx.data, split, model.shape, ctx.cfg.SEED, options))


class OwnDataScores(Evaluator):
    """As `OwnScores`, for a model that knows no pictures."""

    _items = "items"

    def take(self, model: OwnData, sink: Sink) -> None:
        ctx, suffix = self._ctx, "_train" * bool(self._objection)
        result = score_own_data(model, ctx.data, self._reference, ctx.cfg.SEED, {})
        sink.scalars(ctx.step, {_with(suffix, tag): value for tag, value in tagged(result).items()})
        self._record_lowest(result, model.best_by)

    def previews(self, model: OwnData) -> list[Preview]:
        return []

    @cached_property
    def _reference(self) -> Split:
        return self._ctx.validation or self._ctx.split

    @property
    def _objection(self) -> str:
        few = f"no items are held out. That takes {MIN_TO_HOLD_OUT} or more at the start of a run."
        return "" if self._ctx.validation else few


def _with(suffix: str, tag: str) -> str:
    name, slash, label = tag.partition("/")
    return name + suffix + slash + label
