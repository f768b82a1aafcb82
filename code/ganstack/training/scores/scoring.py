"""Scores during training: when to take them, on what, and which snapshot is the best."""

import filecmp
import hashlib
import json
import logging
import shutil
from functools import cached_property
from itertools import pairwise

from ganstack.data.record import Split
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.inference.sampler import Sampler
from ganstack.metrics.catalogue import OF_CLASSES, OF_TEXT, TAGS, parse_metrics, tag_of, tagged
from ganstack.metrics.colours import colour_network
from ganstack.metrics.networks.matching import choose_matcher
from ganstack.metrics.networks.network import PIXELS
from ganstack.metrics.pictures import choose, stored
from ganstack.metrics.scorer import Result, Scorer, caveats
from ganstack.monitor.events import Sink
from ganstack.monitor.records import read_metrics
from ganstack.storage.run_folder import RunFolder
from ganstack.storage.score_history import Row, best_of, comparable, rank
from ganstack.training.context import Context, picture_options
from ganstack.training.scores import symptoms
from ganstack.training.scores.networks import ScoringNetworks, objection
from ganstack.training.scores.samples import SharedLook, can_prompt, samples_of

log = logging.getLogger(__name__)

_UNTRAINED_STEPS = 100  # A generator may well begin by drawing one grey picture.
_FEWEST_SAMPLES = 8
_MOST_SAMPLES = {"cpu": 256, "mps": 1000, "cuda": 5000}
_AGAINST_REAL = ("kid", "precision", "coverage")
_ALWAYS = (*_AGAINST_REAL, "diversity")
"""KID picks the best model, and the others show a collapse or lost modes."""
_WITH_PIXELS = (*_ALWAYS, "caption_diversity", *OF_TEXT)
_WITHOUT_VALIDATION = (*_ALWAYS, "caption_diversity", *OF_CLASSES)
_NO_VALIDATION = "this run has no validation pictures"


class RunScores:
    """scores.jsonl has a line for each scoring, and is all that a resumed run needs to know."""

    def __init__(self, ctx: Context, run: RunFolder, networks: ScoringNetworks) -> None:
        """Loads the networks, so that a wrong name stops a run before its first step."""
        self._ctx, self._run, settings = ctx, run, ctx.cfg.SCORE
        self._asked = parse_metrics(settings.METRICS, "SCORE.METRICS")
        if settings.SAMPLES == 1:
            raise GanstackError("SCORE.SAMPLES is 1, but scores need 2 or more. 0 picks a number.")
        self._features, self._colours = networks.features(ctx), colour_network(ctx.device)
        self._matcher = choose_matcher(
            settings.MATCHER, self._features, self._asked, networks.open, ctx.device
        )
        self._rows: list[Row] = list(read_metrics(run.scores))
        self._scorers: dict[int, Scorer] = {}
        self._said: set[str] = set()
        self._modes_told: tuple[bool, list[str]] | None = None

    def begin(self, last: int) -> None:
        """Forget the scorings after step `last`, which will be taken again."""
        kept = {row["step"]: row for row in self._rows if row["step"] <= last}
        if len(kept) < len(self._rows):
            self._rows = list(kept.values())
            self._write()
        self.keep_best()
        if self._objection:
            log.warning("No snapshot will be called best, since %s", self._objection)
        else:
            label, real = self._features.label or self._features.name, self._reference
            log.info("Snapshots are judged by %s, on %d %s pictures.", label, len(real), real.name)

    def due(self) -> bool:
        return self._ctx.step - self._steps_scored()[-1] >= self._ctx.cfg.SCORE.INTERVAL

    def take(self, sampler: Sampler, sink: Sink) -> None:
        shared = self._shared(sampler)
        result = self._score(sampler, shared if self._ctx.group.size > 1 else None)
        shared.dismiss()
        if result is None:
            return
        tags = {
            tag_of(name, result["protocol"]): tag_of(name, result["protocol"], "_train")
            for name in (_AGAINST_REAL if self._on_training_pictures() else ())
        }
        sink.scalars(self._ctx.step, {tags.get(t, t): v for t, v in tagged(result).items()})
        self._rows.append(self._judged(result))
        self._write()

    def keep_best(self) -> None:
        """Make best.safetensors a copy of the best snapshot's model."""
        best, copy = best_of(self._rows), self._run.best_model
        if best is None or not (model := self._run.model(best["step"])).exists():
            return
        if not (copy.exists() and filecmp.cmp(model, copy, shallow=False)):
            with atomic(copy) as partial:
                shutil.copyfile(model, partial)

    def help(self, sampler: Sampler) -> None:
        """What the others of a group do while the leader calls `take`."""
        self._shared(sampler).help()

    def _shared(self, sampler: Sampler) -> SharedLook:
        networks = [self._features, self._matcher, self._colours]
        return SharedLook(self._ctx.group, sampler, self._ctx.cfg.SEED, networks)

    def _score(self, sampler: Sampler, shared: SharedLook | None) -> Result | None:
        ctx, real = self._ctx, self._reference
        if len(real) < 2:
            self._say("Scores need 2 real pictures that can still be read, so none are taken.")
            return None
        prompting = real if can_prompt(sampler, real) else ctx.split
        samples, repeats = samples_of(sampler, prompting, self._count(), ctx.cfg.SEED, {}, shared)
        if (size := samples.size) not in self._scorers:
            pictures = stored(ctx.data, real, size, ctx.cfg.SEED, picture_options(ctx.cfg))
            self._scorers = {size: Scorer(pictures, self._features, self._matcher, ctx.cfg.SEED)}
        scorer = self._scorers[size]

        obstacles = scorer.obstacles(samples, repeats)
        if self._on_training_pictures():
            obstacles |= {name: _NO_VALIDATION for name in TAGS if name not in _WITHOUT_VALIDATION}
        for name in self._asked:
            if name in obstacles:
                self._say(f"SCORE.METRICS: {name} is left out, since {obstacles[name]}.")
        wanted = self._asked or (_WITH_PIXELS if self._features.name == PIXELS else TAGS)
        metrics = [name for name in (*wanted, *_ALWAYS) if name not in obstacles]
        result = scorer.score(metrics, samples, repeats, self._colours)
        # Only a figure that papers report invites a comparison with theirs.
        for caveat in [] if self._features.label and not self._matcher else caveats(result):
            self._say(caveat)
        return result

    def _judged(self, result: Result) -> Row:
        """Its line of scores.jsonl. Warns of what it shows."""
        row = {"step": self._ctx.step, "yardstick": self._yardstick(result), **result}
        earlier = comparable(self._rows, row["yardstick"])
        if not earlier and not self._objection and (old := best_of(self._rows)):
            log.info(
                "Scores are now taken another way, so the search for the best model starts again. "
                "Until now it was %s.",
                self._run.model(old["step"]),
            )
        collapse, lost = symptoms.collapse(row, earlier), symptoms.lost_modes(row, earlier)
        row |= {"collapsed": bool(collapse), "lost_modes": bool(lost)}
        best = best_of(earlier)
        row["best"] = not self._objection and (best is None or rank(row) <= rank(best))

        if self._rows or self._ctx.step >= _UNTRAINED_STEPS:
            # Modes may stay lost for hours, so that is said when it changes, and at the end.
            state = bool(lost), row["lost_colours"]
            if collapse or (lost and (state != self._modes_told or self._ctx.ending)):
                kept = best and not row["best"] and not best["collapsed"]
                remedy = f" The best snapshot is kept as {self._run.best_model}." if kept else ""
                log.warning("%s%s", collapse or lost, remedy)
            self._modes_told = None if collapse else state
            if not collapse and (ignored := symptoms.ignored_noise(row)):
                self._say(ignored)
        return row

    def _write(self) -> None:
        try:
            with atomic(self._run.scores) as partial:
                partial.write_text("".join(json.dumps(row) + "\n" for row in self._rows), "utf-8")
        except GanstackError as error:
            self._say(f"{error} Training goes on.")

    def _count(self) -> int:
        """No more samples than training saw pictures between two scorings: it stays the dearer."""
        ctx = self._ctx
        gap = max(b - a for a, b in pairwise([*self._steps_scored(), ctx.step]))
        affordable = max(_FEWEST_SAMPLES, gap * ctx.pictures_per_step)
        return ctx.cfg.SCORE.SAMPLES or min(affordable, _MOST_SAMPLES[ctx.device.type])

    def _steps_scored(self) -> list[int]:
        return [0, *sorted(row["step"] for row in self._rows if row["step"] < self._ctx.step)]

    @cached_property
    def _reference(self) -> Split:
        """Validation pictures or, if under 2 of those are usable, training pictures."""
        ctx = self._ctx
        most = ctx.cfg.SCORE.SAMPLES or _MOST_SAMPLES[ctx.device.type]
        for split in filter(None, (ctx.validation, ctx.split)):
            if len(chosen := choose(ctx.data, split, most, ctx.cfg.SEED, skip_bad=True)) >= 2:
                break
        return chosen

    def _on_training_pictures(self) -> bool:
        return self._reference.name == self._ctx.split.name

    @cached_property
    def _objection(self) -> str:
        """Why no snapshot can be called best, and the remedy. Empty if one can."""
        if self._on_training_pictures():
            return f"{_NO_VALIDATION}. Give the data a validation split."
        cause = objection(self._features, self._ctx)
        return cause and (
            f"{cause}. SCORE.FEATURES takes `auto`, or the name or folder of a pretrained network."
        )

    def _yardstick(self, result: Result) -> str:
        """What two KIDs must share to compare. Being unbiased, they need no common sample count."""
        ctx, features = self._ctx, result["protocol"]["features"]
        real = ctx.validation if ctx.validation and not self._on_training_pictures() else ctx.split
        facts = [
            *(features["weights_sha256"], features["resizing"]),
            *(result["protocol"]["real"]["resizing"], [record.key for record in real.records]),
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def _say(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            log.warning(warning)
