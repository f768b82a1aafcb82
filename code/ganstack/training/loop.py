"""The training loop. It knows no method."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from time import perf_counter
from typing import Protocol

from ganstack.data.loader import Batch
from ganstack.errors import GanstackError
from ganstack.monitor.events import Progress, Sink
from ganstack.runtime.devices import synchronise
from ganstack.runtime.interrupts import deferred_interrupts
from ganstack.storage.run_folder import RunFolder
from ganstack.training.acceleration import reconsider
from ganstack.training.context import Context, Position
from ganstack.training.recipe import Losses, Phase, Trainer
from ganstack.training.scores.copies import copied_share
from ganstack.training.snapshots import Snapshots
from ganstack.training.step import enter, take_step

log = logging.getLogger(__name__)

# Reading a value back makes a GPU wait, so the loop does not look after every step.
_HEALTH_INTERVAL = 10
# The first steps tune and record, so the pace is taken between these two.
_WARM, _MEASURED = 40, 80


def shares_used(ctx: Context, phase: Phase) -> dict[str, float]:
    """How much of each of its limits a phase has used, by the key that sets the limit."""
    train, position = ctx.cfg.TRAIN, ctx.positions.get(phase.name, Position())
    shares = {phase.length_key: position.steps / phase.length if phase.length > 0 else 1.0}
    if train.MAX_STEPS:
        shares["TRAIN.MAX_STEPS"] = position.steps / train.MAX_STEPS
    if train.MAX_MINUTES:
        shares["TRAIN.MAX_MINUTES"] = position.seconds / (60 * train.MAX_MINUTES)
    return shares


def limits_reached(ctx: Context, phase: Phase) -> list[str]:
    reached = [key for key, share in shares_used(ctx, phase).items() if share >= 1]
    copying = ctx.memory.get("copies", 0) > ctx.cfg.get("TUNE.MAX_COPIES", 1)
    return reached + ["TUNE.MAX_COPIES"] * copying


def own_batches(ctx: Context, phase: Phase) -> Generator[Batch, None, None]:
    """The processes of a group take the batches of one sequence in turn."""
    enter(ctx, phase)
    start = ctx.positions.get(phase.name, Position()).pictures // ctx.batch_size
    loader = ctx.loader(phase.fields, phase.name)
    return loader.batches(start + ctx.group.rank, ctx.cfg.WORKERS, ctx.group.size)


class _Pace:
    """Progress, at the speed since this was made."""

    def __init__(self, ctx: Context, phase: Phase) -> None:
        self._ctx, self._phase, self._position = ctx, phase, ctx.positions[phase.name]
        self._start, self._shares = replace(self._position), shares_used(ctx, phase)

    def progress(self) -> Progress:
        seconds = self._position.seconds - self._start.seconds
        shares = shares_used(self._ctx, self._phase)
        left = min(
            seconds * max(0, 1 - share) / (share - self._shares[key])
            for key, share in shares.items()
        )
        speed = (self._position.pictures - self._start.pictures) / seconds
        return Progress(self._phase.name, self._ctx.step, min(1, max(shares.values())), speed, left)


class Observer(Protocol):
    """The caller's own code, which the leader runs between steps."""

    def due(self, run: RunFolder, step: int) -> bool: ...

    def after_step(
        self, trainer: Trainer, run: RunFolder, progress: Progress, losses: Mapping[str, float]
    ) -> tuple[Mapping[str, float], bool]:
        """Figures to log, and whether to stop."""


class Stopped(Exception):
    """The observer asked to stop, and the run is saved. Nothing that would follow it may begin."""


class Loop:
    def __init__(
        self,
        trainer: Trainer,
        run: RunFolder,
        snapshots: Snapshots,
        sink: Sink,
        observer: Observer | None = None,
    ) -> None:
        self._ctx, self._run, self._snapshots, self._sink = trainer.ctx, run, snapshots, sink
        self._trainer, self._observer = trainer, observer
        self._observed = self._ctx.group.announce(observer is not None)

    def run(self, phases: Sequence[Phase]) -> None:
        with deferred_interrupts() as interrupts:
            for phase in phases:
                if not limits_reached(self._ctx, phase) and not self._run_phase(phase, interrupts):
                    step, flag = self._ctx.step, self._run.resume_flag
                    log.info("Saved at step %d. Continue with %s", step, flag)
                    if interrupts:
                        return
                    raise Stopped

    def _run_phase(self, phase: Phase, interrupts: list[int]) -> bool:
        """False if any process of the group was asked to stop."""
        ctx, train = self._ctx, self._ctx.cfg.TRAIN
        position = ctx.positions.setdefault(phase.name, Position())
        first, pace = position.steps, _Pace(ctx, phase)
        opening = not ctx.resumed  # A run that starts from an original's file has no step 1.
        unlogged: Losses = {}
        with closing(own_batches(ctx, phase)) as batches:
            while True:
                started = perf_counter()
                losses = take_step(ctx, phase, *(next(batches) for _ in range(train.ACCUMULATE)))
                unlogged |= losses  # A lazy term is logged with the first line after its step.
                planned = phase.snapshot_due(position.steps)
                logged = opening or position.steps == 1 or ctx.step % train.LOG_INTERVAL == 0
                checked = ctx.step % _HEALTH_INTERVAL == 0
                due = self._observer is not None and self._observer.due(self._run, ctx.step)
                if planned or logged or checked or due:
                    synchronise(ctx.device)  # Waiting for the device is part of the steps.
                seconds, stop = ctx.group.largest(perf_counter() - started, max([0, *interrupts]))
                position.seconds += seconds
                if stop and not interrupts:
                    interrupts.append(int(stop))

                progress = pace.progress()
                self._sink.progress(progress)
                if position.steps - first == _WARM:
                    pace = _Pace(ctx, phase)
                elif position.steps - first == _MEASURED:
                    reconsider(ctx, progress.seconds_left)

                figures, asked = self._observe(progress, losses, due)
                done, stopping = progress.fraction == 1, bool(stop) or asked
                if (planned or done) and ctx.cfg.get("TUNE.MAX_COPIES", 1) < 1:
                    figures = {**figures, "copies": self._count_copies(phase)}
                    done = bool(limits_reached(ctx, phase))
                last = done or stopping
                if last or logged:
                    self._sink.scalars(ctx.step, {tag: float(v) for tag, v in unlogged.items()})
                    opening, unlogged = False, {}
                if figures:
                    self._sink.scalars(ctx.step, figures)
                if last or planned or checked:
                    healthy = self._check_health(losses, last)
                    if healthy and (last or planned):
                        ctx.ending = last
                        self._snapshots.take(planned=planned, final=done)
                if last:
                    return not stopping

    def _observe(
        self, progress: Progress, losses: Losses, due: bool
    ) -> tuple[Mapping[str, float], bool]:
        """What the observer answers. The whole group learns whether to stop."""
        figures: Mapping[str, float] = {}
        stop = False
        if self._observer and due:
            values = {tag: float(value) for tag, value in losses.items()}
            figures, stop = self._observer.after_step(self._trainer, self._run, progress, values)
        return figures, self._observed and any(self._ctx.group.largest(stop))

    def _count_copies(self, phase: Phase) -> float:
        ctx = self._ctx
        share = copied_share(self._trainer) if ctx.group.leads else 0.0
        ctx.memory["copies"] = share = ctx.group.announce(share)
        if "TUNE.MAX_COPIES" in limits_reached(ctx, phase):
            log.info(
                "Training ends at step %d, since %d%% of the samples now copy a training picture, "
                "which is over TUNE.MAX_COPIES.",
                *(ctx.step, round(100 * share)),
            )
        return share

    def _check_health(self, losses: Losses, last: bool) -> bool:
        """False while updates are being skipped: such a state must not replace a good one."""
        ctx = self._ctx
        streaks = {name: int(update.skipped) for name, update in ctx.updates.items()}
        name = max(streaks, key=streaks.__getitem__)
        if not streaks[name]:
            return True
        tags = [tag for tag, value in losses.items() if not value.isfinite()]
        what = f"{tags[0]} has" if tags else f"The gradients of {name} have"
        since = f"{what} not been finite since step {ctx.step - streaks[name] + 1}"
        if streaks[name] < ctx.cfg.TRAIN.MAX_SKIPPED:
            log.warning("%s, so the update %s is skipped.", since, name)
            # One bad batch at the very end leaves good weights, which are worth keeping.
            if not last or streaks[name] == 1:
                return last
        checkpoints = self._run.checkpoints()
        kept = f"The last good state is {checkpoints[-1]}. " if checkpoints else ""
        raise GanstackError(
            f"{since}, so training stops at step {ctx.step}. {kept}"
            f"To try lower learning rates, use {self._run.resume_flag} --set KEY=VALUE."
        )
