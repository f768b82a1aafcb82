"""How fast a config trains on this device."""

import logging
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ganstack.api.configs import ConfigSource, read_to_train
from ganstack.config import Config, entries_of
from ganstack.data.record import Dataset
from ganstack.data.splits import hold_out
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import OwnData
from ganstack.recipes import configure, recipe_named
from ganstack.recipes.dry_run import DryRun, self_contained
from ganstack.runtime.arithmetic import Operations, peak_speed, time_per_call
from ganstack.runtime.devices import choose_device
from ganstack.runtime.memory import short_of_memory_in_steps
from ganstack.runtime.numerics import tuned_backends
from ganstack.training.acceleration import describe
from ganstack.training.context import Context
from ganstack.training.recipe import Phase
from ganstack.training.run import open_data

log = logging.getLogger(__name__)

_ROUNDS = 3
# Enough to record a graph of each kind of step, where a penalty comes every sixteenth.
_WARM_STEPS = {"cuda": 64}


class _Round(NamedTuple):
    seconds_per_step: float
    steps: range


def bench(
    cfg: ConfigSource, overrides: Mapping[str, Any], gpu: str | None, seconds: float
) -> dict[str, Any]:
    """What `ganstack bench --json` prints. Of a model that grows, it shows the last size."""
    if not 0 < seconds <= 3600:
        raise GanstackError(f"--seconds is {seconds}, but takes a number above 0, up to 3600.")
    entries = read_to_train(cfg, entries_of(overrides, "--set"))
    if gpu is not None:
        entries |= entries_of({"GPU_ID": gpu, "CUDA": True}, "--gpu")
    config = configure(entries)
    if not config.TRAIN.FLAG:
        raise GanstackError(f"{cfg} only evaluates. Give a config that trains.")
    device = choose_device(config.GPU_ID if config.CUDA else "-1", insist=gpu is not None)
    data = _data(config, insist="DATA_DIR" in overrides)
    pictures = len(hold_out(data)[0]) if data else None

    with short_of_memory_in_steps():
        dry_run = DryRun(self_contained(entries, _files_at_hand(config)), device, data)
        ctx = dry_run.ctx
        phases = dry_run.trainer.phases()
        timed = [phase for phase in phases if phase.batch_size] or phases[:1]
        paces = {}
        for phase in timed:
            dry_run.phase = phase
            fastest, middle, slowest = _rounds(dry_run, seconds / len(timed))
            paces[phase.name] = each = middle.seconds_per_step
        memory, mode = peak_bytes(device), describe(ctx)
        operations = _operations(dry_run, middle.steps)
        with tuned_backends(ctx.precision, deterministic=False):
            peak = peak_speed(operations, device)

    return {
        "phase": dry_run.phase.name,
        "mode": mode,
        "pictures_per_step": ctx.pictures_per_step,
        "seconds_per_step": each,
        "seconds_per_step_range": [fastest.seconds_per_step, slowest.seconds_per_step],
        "images_per_second": ctx.pictures_per_step / each,
        "peak_bytes": memory,
        "flops": operations.total() / len(middle.steps) / each,
        "matrix_product_flops": peak,
        "training_pictures": pictures,
        "run_seconds": _run_seconds(ctx, phases, pictures, paces),
    }


def _data(cfg: Config, *, insist: bool) -> Dataset | None:
    """A preset may be timed before its data has been fetched."""
    if issubclass(kind := recipe_named(cfg.RECIPE).trained, OwnData):
        return kind.read(cfg.DATA_DIR)  # No drawn birds can stand in for it.
    try:
        return open_data(cfg)
    except GanstackError as error:
        if insist or (cfg.DATA_DIR and Path(cfg.DATA_DIR).exists()):
            raise
        log.info("%s Drawn birds with captions and classes stand in for the data.", error)
        return None


def _files_at_hand(cfg: Config) -> set[str]:
    """The keys of those that exist. Earlier weights can decide the shape of the networks."""
    keys = [key for key in cfg.declared() if key.form in ("path", "name or path")]
    paths = {key.name: cfg[key.name] for key in keys}
    found = {name for name, path in paths.items() if path and Path(path).expanduser().exists()}
    for name in (key.name for key in keys if key.form == "path" and key.name != "DATA_DIR"):
        if paths[name] and name not in found:
            log.info(
                "%s: %s is absent, so the config alone shapes that network.", name, paths[name]
            )
    return found


def _rounds(dry_run: DryRun, seconds: float) -> list[_Round]:
    """From the fastest to the slowest."""
    ctx, rounds = dry_run.ctx, []
    with dry_run.batches() as batches:

        def step() -> None:
            dry_run.step(next(batches))

        for _ in range(_WARM_STEPS.get(ctx.device.type, 1)):
            step()
        position = ctx.positions[dry_run.phase.name]
        for _ in range(_ROUNDS):
            first, each = position.steps, time_per_call(step, seconds / _ROUNDS, ctx.device)
            rounds.append(_Round(each, range(first, position.steps)))
    return sorted(rounds, key=lambda each: each.seconds_per_step)


def peak_bytes(device: torch.device) -> int | None:
    """All that PyTorch holds of a GPU, or on the CPU the whole process. Windows does not tell."""
    if device.type == "cuda":  # What a graph keeps for its replays belongs to no tensor.
        return torch.cuda.max_memory_reserved(device)
    if device.type == "mps":
        return torch.mps.driver_allocated_memory()
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _operations(dry_run: DryRun, steps: range) -> Counter[torch.dtype]:
    """Over these steps, of which some may have had a lazy penalty. One of each kind runs again."""
    ctx, total = dry_run.ctx, Counter[torch.dtype]()
    ctx.graphs, ctx.compiler.on = None, False  # They would hide the operations.
    by_kind: dict[object, Counter[torch.dtype]] = {}
    with dry_run.batches() as batches:
        for step in steps:
            ctx.positions[dry_run.phase.name].steps = ctx.cadence.steps = step
            if (kind := ctx.cadence.pattern()) not in by_kind:
                batch = next(batches)
                with Operations() as operations:
                    dry_run.step(batch)
                by_kind[kind] = operations.counts
            total += by_kind[kind]
    return total


def _run_seconds(
    ctx: Context, phases: Sequence[Phase], pictures: int | None, paces: Mapping[str, float]
) -> float | None:
    """By the first limit that each phase meets. Epochs can be judged only with the data."""
    train, total = ctx.cfg.TRAIN, 0.0
    for phase in phases:
        steps, each = phase.length, paces.get(phase.name) or paces[phases[0].name]
        if phase.epochs:
            batches = (pictures or 0) // (phase.batch_size or train.BATCH_SIZE) or bool(pictures)
            steps = phase.epochs * batches // ctx.batches_per_step
        elif not steps:
            continue
        limits = [steps * each, train.MAX_STEPS * each, train.MAX_MINUTES * 60]
        if not any(limits):
            return None
        total += min(filter(None, limits))
    return total
