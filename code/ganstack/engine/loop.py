"""The training loop. It knows no method."""

import logging
from collections.abc import Sequence
from contextlib import closing
from time import perf_counter

from ganstack.data.loader import Batch, stream
from ganstack.engine.context import Context, Tally
from ganstack.engine.devices import seed_torch
from ganstack.engine.interrupts import deferred_interrupts
from ganstack.engine.recipe import Losses, Phase
from ganstack.engine.run_folder import RunFolder
from ganstack.engine.snapshots import Snapshots
from ganstack.errors import GanstackError
from ganstack.monitor.events import Progress, Sink

log = logging.getLogger(__name__)

# Reading a value back makes a GPU wait, so the loop does not look after every step.
_HEALTH_INTERVAL = 10


def take_step(ctx: Context, phase: Phase, batch: Batch) -> Losses:
    seed_torch(int(stream(ctx.cfg.SEED, "step", ctx.step).integers(2**63)), ctx.device)
    losses = phase.step(batch)
    ctx.tallies.setdefault(phase.name, Tally()).steps += 1
    for average in ctx.averages.values():
        average.update(ctx.step)
    return {tag: value.detach() for tag, value in losses.items()}


def shares_used(ctx: Context, phase: Phase) -> dict[str, float]:
    """How much of each of its limits a phase has used, by the key that sets the limit."""
    train, tally = ctx.cfg.TRAIN, ctx.tallies.get(phase.name, Tally())
    shares = {phase.length_key: tally.steps / phase.length if phase.length else 1.0}
    if train.MAX_STEPS:
        shares["TRAIN.MAX_STEPS"] = tally.steps / train.MAX_STEPS
    if train.MAX_MINUTES:
        shares["TRAIN.MAX_MINUTES"] = tally.seconds / (60 * train.MAX_MINUTES)
    return shares


def limits_reached(ctx: Context, phase: Phase) -> list[str]:
    return [key for key, share in shares_used(ctx, phase).items() if share >= 1]


class Loop:
    def __init__(self, ctx: Context, run: RunFolder, snapshots: Snapshots, sink: Sink) -> None:
        self._ctx, self._run, self._snapshots, self._sink = ctx, run, snapshots, sink

    def run(self, phases: Sequence[Phase]) -> None:
        with deferred_interrupts() as interrupts:
            for phase in phases:
                if not interrupts and not limits_reached(self._ctx, phase):
                    self._run_phase(phase, interrupts)
            if interrupts:
                log.info(
                    "Saved at step %d. Continue with %s", self._ctx.step, self._run.resume_flag
                )

    def _run_phase(self, phase: Phase, interrupts: list[int]) -> None:
        ctx = self._ctx
        tally = ctx.tallies.setdefault(phase.name, Tally())
        first, seconds_before, shares_before = tally.steps, tally.seconds, shares_used(ctx, phase)
        batches = ctx.loader(phase.fields, phase.name).batches(tally.steps, ctx.cfg.WORKERS)
        with closing(batches):
            while True:
                started = perf_counter()
                losses = take_step(ctx, phase, next(batches))
                tally.seconds += perf_counter() - started

                steps, seconds = tally.steps - first, tally.seconds - seconds_before
                shares = shares_used(ctx, phase)
                left = min(
                    seconds * max(0, 1 - share) / (share - shares_before[key])
                    for key, share in shares.items()
                )
                pace = steps * ctx.cfg.TRAIN.BATCH_SIZE / seconds
                done = min(1.0, max(shares.values()))
                self._sink.progress(Progress(phase.name, ctx.step, done, pace, left))

                last = done == 1 or bool(interrupts)
                if last or tally.steps == 1 or ctx.step % ctx.cfg.TRAIN.LOG_INTERVAL == 0:
                    self._sink.scalars(ctx.step, {tag: float(v) for tag, v in losses.items()})
                planned = phase.snapshot_due(tally.steps)
                snapshot = last or planned
                if snapshot or ctx.step % _HEALTH_INTERVAL == 0:
                    healthy = self._check_health(losses, last)
                    if snapshot and healthy:
                        self._snapshots.take(planned=planned, final=done == 1)
                if last:
                    return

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
