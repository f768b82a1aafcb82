"""What every way of scoring a run shares: when, on which pictures, and the record of it."""

import filecmp
import hashlib
import json
import logging
import shutil
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from ganstack.data.record import Split
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.metrics.pictures import choose
from ganstack.monitor.events import Preview, Sink
from ganstack.monitor.records import read_metrics
from ganstack.storage.run_folder import RunFolder
from ganstack.storage.score_history import Row, best_of, comparable
from ganstack.training.context import Context

log = logging.getLogger(__name__)

MOST_SAMPLES = {"cpu": 256, "mps": 1000, "cuda": 5000}
NO_VALIDATION = "this run has no validation pictures"


class Evaluator(ABC):
    """scores.jsonl has a line for each scoring, and is all that a resumed run needs to know."""

    _items = "pictures"

    def __init__(self, ctx: Context, run: RunFolder, judge: str) -> None:
        self._ctx, self._run, self._judge = ctx, run, judge
        self._rows: list[Row] = list(read_metrics(run.scores))
        self._said: set[str] = set()

    @abstractmethod
    def take(self, trained: Any, sink: Sink) -> None:
        """Score a snapshot, and add its line."""

    @abstractmethod
    def previews(self, trained: Any) -> list[Preview]:
        """The same inputs at every snapshot, from outside training if possible."""

    def help(self, trained: Any) -> None:  # noqa: B027
        """What the others of a group do while the leader calls `take`."""

    def begin(self, last: int) -> None:
        """Forget the scorings after step `last`, which will be taken again."""
        kept = {row["step"]: row for row in self._rows if row["step"] <= last}
        if len(kept) < len(self._rows):
            self._rows = list(kept.values())
            self._write()
        self.keep_best()
        if self._objection:
            log.warning("No snapshot will be called best, since %s", self._objection)
        elif not self._ctx.cfg.needs_data:
            log.info("Snapshots are judged by %s, on new samples.", self._judge)
        else:
            real = f"{len(self._reference)} {self._reference.name} {self._items}"
            log.info("Snapshots are judged by %s, on %s.", self._judge, real)

    def due(self) -> bool:
        return self._ctx.step - self._steps_scored()[-1] >= self._ctx.cfg.SCORE.INTERVAL

    def keep_best(self) -> None:
        """Make best.safetensors a copy of the best snapshot's model."""
        best, copy = best_of(self._rows), self._run.best_model
        if best is None or not (model := self._run.model(best["step"])).exists():
            return
        if not (copy.exists() and filecmp.cmp(model, copy, shallow=False)):
            with atomic(copy) as partial:
                shutil.copyfile(model, partial)

    def _record_lowest(self, result: Row, best_by: str) -> None:
        """Add its line, as the best if no comparable one has a lower `best_by`."""
        yardstick = self._yardstick(best_by, result["protocol"].get("real"))
        best = best_of(comparable(self._rows, yardstick))
        better = not self._objection and (best is None or result[best_by] <= best[best_by])
        verdict = {"collapsed": False, "best": better, "best_by": best_by}
        self._rows.append({"step": self._ctx.step, "yardstick": yardstick, **result, **verdict})
        self._write()

    def _write(self) -> None:
        try:
            with atomic(self._run.scores) as partial:
                partial.write_text("".join(json.dumps(row) + "\n" for row in self._rows), "utf-8")
        except GanstackError as error:
            self._say(f"{error} Training goes on.")

    def _steps_scored(self) -> list[int]:
        return [0, *sorted(row["step"] for row in self._rows if row["step"] < self._ctx.step)]

    @cached_property
    def _reference(self) -> Split:
        """Validation pictures or, if under 2 of those are usable, training pictures."""
        ctx = self._ctx
        most = ctx.cfg.SCORE.SAMPLES or MOST_SAMPLES[ctx.device.type]
        for split in filter(None, (ctx.validation, ctx.split)):
            if len(chosen := choose(ctx.data, split, most, ctx.cfg.SEED, skip_bad=True)) >= 2:
                break
        return chosen

    def _on_training_pictures(self) -> bool:
        return self._reference.name == self._ctx.split.name

    @property
    def _objection(self) -> str:
        """Why no snapshot can be called best, and the remedy. Empty if one can."""
        if self._ctx.cfg.needs_data and self._on_training_pictures():
            return f"{NO_VALIDATION}. Give the data a validation split."
        return ""

    def _yardstick(self, *method: object) -> str:
        """What two figures must share to compare: `method`, the real pictures and the stage."""
        ctx = self._ctx
        real = ctx.validation if ctx.validation and not self._on_training_pictures() else ctx.split
        facts = [*method, [record.key for record in real.records]]
        facts += [ctx.stage] if ctx.stage else []
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def _say(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            log.warning(warning)
