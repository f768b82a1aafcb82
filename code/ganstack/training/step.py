"""One step of a run, with all that goes around the recipe's own."""

from collections.abc import Sequence
from functools import partial

import torch

from ganstack.data.loader import Batch, stream
from ganstack.runtime.devices import seed_torch
from ganstack.runtime.numerics import mixed
from ganstack.training.context import Context, Position
from ganstack.training.recipe import Losses, Phase


def enter(ctx: Context, phase: Phase) -> None:
    """Make the context and the networks what they are at this phase's next step."""
    ctx.phase_batch = phase.batch_size
    phase.prepare(ctx.positions.get(phase.name, Position()))


def take_step(ctx: Context, phase: Phase, *batches: Batch) -> Losses:
    """`batches` are this process's TRAIN.ACCUMULATE. The losses are their mean."""
    position = ctx.positions.setdefault(phase.name, Position())
    enter(ctx, phase)
    if position.steps == 0:
        phase.begin()
    for update in ctx.updates.values():
        update.set_rate()
    # Batch i of a step draws the same numbers, whether a device or accumulation supplies it.
    seeds = stream(ctx.cfg.SEED, "step", ctx.step).integers(2**63, size=ctx.batches_per_step)
    own_seeds = seeds[ctx.group.rank :: ctx.group.size].tolist()
    ctx.cadence.steps = position.steps

    if ctx.graphs is None:
        losses = _run(ctx, phase, batches, own_seeds)
    else:
        seed_torch(own_seeds[0], ctx.device)
        kind = phase.name, ctx.cadence.pattern()
        losses = ctx.graphs.run(kind, lambda batch: _run(ctx, phase, [batch], [None]), *batches)

    position.steps += 1
    position.pictures += ctx.pictures_per_step
    for average in ctx.averages.values():
        average.update(ctx.step)
    return losses


def _run(
    ctx: Context, phase: Phase, batches: Sequence[Batch], seeds: Sequence[int | None]
) -> Losses:
    def step(batch: Batch, seed: int | None) -> Losses:
        if seed is not None:
            seed_torch(seed, ctx.device)
        return {tag: value.detach().float() for tag, value in phase.step(batch).items()}

    for prepare in ctx.before_step:
        prepare()
    with mixed(ctx.precision, ctx.device):
        each = ctx.lockstep.run([partial(step, *pair) for pair in zip(batches, seeds, strict=True)])
    if len(each) == 1:
        return each[0]
    return {tag: torch.stack([losses[tag] for losses in each]).mean() for tag in each[0]}
