"""How fast a config trains on this device."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from time import perf_counter
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from ganstack.api.configs import ConfigSource, read_source
from ganstack.config import Config, entries_of
from ganstack.data.sources import open_dataset
from ganstack.data.splits import hold_out
from ganstack.engine.acceleration import describe
from ganstack.engine.context import Context
from ganstack.engine.devices import choose_device, synchronise
from ganstack.engine.memory import short_of_memory_in_steps
from ganstack.engine.numerics import mixed, tuned_backends
from ganstack.engine.recipe import Phase
from ganstack.errors import GanstackError
from ganstack.recipes import configure
from ganstack.recipes.rehearsal import Rehearsal, self_contained

log = logging.getLogger(__name__)

_ROUNDS = 3
# Enough to record a graph of each kind of step, where a penalty comes every sixteenth.
_WARM_STEPS = {"cuda": 64}


def bench(
    cfg: ConfigSource, overrides: Mapping[str, Any], gpu: str | None, seconds: float
) -> dict[str, Any]:
    """What `ganstack bench --json` prints. Of a model that grows, it shows the last size."""
    if not 0 < seconds <= 3600:
        raise GanstackError(f"--seconds is {seconds}, but takes a number above 0, up to 3600.")
    entries = read_source(cfg) | entries_of(overrides, "--set")
    if gpu is not None:
        entries |= entries_of({"GPU_ID": gpu, "CUDA": True}, "--gpu")
    config = configure(entries)
    if not config.TRAIN.FLAG:
        raise GanstackError(f"{cfg} only evaluates. Give a config that trains.")
    device = choose_device(config.GPU_ID if config.CUDA else "-1", insist=gpu is not None)
    pictures = _training_pictures(config)

    log.info("The pictures and the text below are stand-ins, made up for timing.")
    with short_of_memory_in_steps():
        rehearsal = Rehearsal(self_contained(entries), device)
        ctx = rehearsal.ctx
        phases = rehearsal.trainer.phases()
        timed = [phase for phase in phases if phase.batch_size] or phases[:1]
        paces = {}
        for phase in timed:
            rehearsal.phase = phase
            rounds = _rounds(rehearsal, seconds / len(timed))
            paces[phase.name] = each = median(rounds)
        memory, mode = peak_bytes(device), describe(ctx)
        operations = _operations(rehearsal)

    return {
        "phase": rehearsal.phase.name,
        "mode": mode,
        "pictures_per_step": ctx.pictures_per_step,
        "seconds_per_step": each,
        "seconds_per_step_range": [min(rounds), max(rounds)],
        "images_per_second": ctx.pictures_per_step / each,
        "peak_bytes": memory,
        "flops": operations / each,
        "matrix_product_flops": _matrix_product_speed(ctx.precision, device),
        "training_pictures": pictures,
        "run_seconds": _run_seconds(ctx, phases, pictures, paces),
    }


def _rounds(rehearsal: Rehearsal, seconds: float) -> list[float]:
    device = rehearsal.ctx.device
    with rehearsal.batches() as batches:

        def step() -> None:
            rehearsal.step(next(batches))

        for _ in range(_WARM_STEPS.get(device.type, 1)):
            step()
        return [time_per_call(step, seconds / _ROUNDS, device) for _ in range(_ROUNDS)]


def time_per_call(job: Callable[[], object], seconds: float, device: torch.device) -> float:
    """Over as many calls as fit in `seconds`, and at least one."""
    synchronise(device)
    calls, started = 0, perf_counter()
    while not calls or perf_counter() - started < seconds:
        job()
        calls += 1
    synchronise(device)
    return (perf_counter() - started) / calls


def peak_bytes(device: torch.device) -> int | None:
    """Of the device's tensors, or on the CPU of the whole process. Windows does not tell."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if device.type == "mps":
        return torch.mps.driver_allocated_memory()
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _operations(rehearsal: Rehearsal) -> int:
    """Of the products and convolutions that one step really runs. Graphs would hide them."""
    rehearsal.ctx.graphs, rehearsal.ctx.compiler.on = None, False
    counter = FlopCounterMode(display=False)
    counter.mod_tracker = _NoModules()  # type: ignore[assignment]
    with rehearsal.batches() as batches, counter:
        rehearsal.step(next(batches))
    return counter.get_total_flops()


class _NoModules:
    """The counter's own tracker of modules breaks gradient penalties, and only the sum counts."""

    parents = ("Global",)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass


def _matrix_product_speed(precision: str, device: torch.device) -> float:
    side = 8192 if device.type == "cuda" else 1536
    with tuned_backends(precision, deterministic=False), mixed(precision, device):
        a = torch.randn(side, side, device=device)
        a = a.to((a[:1] @ a).dtype)
        # One at a time, or the host would queue minutes of them.
        each = min(time_per_call(lambda: a @ a, 0, device) for _ in range(10))
    return 2 * side**3 / each


def _training_pictures(cfg: Config) -> int | None:
    try:
        data = open_dataset(cfg.DATA_DIR, cfg.DATASET_NAME) if cfg.DATA_DIR else None
    except GanstackError:
        data = None
    return len(hold_out(data, 0)[0]) if data else None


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
