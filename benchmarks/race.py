"""Two ways of doing one job, timed in turns so that both meet the same machine."""

import argparse
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from time import perf_counter

import torch

from ganstack.api.bench import peak_bytes
from ganstack.config import Config, assignments, entries_of, find_config, read_entries
from ganstack.errors import GanstackError
from ganstack.recipes.dry_run import self_contained

Job = Callable[[], object]
Maker = Callable[[Config], Job]
"""Runs in its side's own process. Ours goes first, and may settle keys that depend on data."""

_jobs: list[Job] = []  # In a side's process, the one job that it keeps between turns.


def main(description: str, ours: Maker, plain: Maker) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("preset", help="a config file, or the name of a preset")
    parser.add_argument("--batch", type=int, default=8, help="the batch size (default: 8)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default: 5)")
    parser.add_argument("--repeats", type=int, default=1, help="calls in a turn (default: 1)")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    flags = parser.parse_args()
    try:
        changes = {"TRAIN.BATCH_SIZE": flags.batch, **assignments(flags.set)}
        cfg = self_contained(read_entries(find_config(flags.preset)) | entries_of(changes, "--set"))
        race(cfg, {"ours": ours, "plain": plain}, flags.rounds, flags.repeats)
    except GanstackError as error:
        sys.exit(str(error))


def race(cfg: Config, makers: dict[str, Maker], rounds: int, repeats: int) -> None:
    """Each side has a process to itself, and so its own allocator and peak memory."""
    spawn = multiprocessing.get_context("spawn")
    sides = {name: ProcessPoolExecutor(1, spawn) for name in makers}
    for name, side in sides.items():
        cfg, threads = side.submit(_prepare, makers[name], cfg, repeats).result()
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    peaks = {}
    for number in range(1, rounds + 1):
        for name, side in sides.items():
            seconds[name].append(side.submit(_turn, repeats).result())
            peaks[name] = (
                f"peak {side.submit(peak_bytes, torch.device('cpu')).result() / 1e9:.2f} GB"
            )
            print(f"Round {number}, {name}: {seconds[name][-1]:.3g} s, {peaks[name]}", flush=True)

    batch = cfg.TRAIN.BATCH_SIZE
    print(f"Batch {batch}, threads {threads}. The median of {rounds} rounds, then their range.")
    for name, side in sides.items():
        pace = batch / median(seconds[name])
        print(f"{name:5}  {_spread(seconds[name])} s, {pace:.3g} images/s, {peaks[name]}")
        side.shutdown()
    ratios = [plain / ours for ours, plain in zip(seconds["ours"], seconds["plain"], strict=True)]
    print(f"ratio  {_spread(ratios)}")


def _prepare(make: Maker, cfg: Config, repeats: int) -> tuple[Config, int]:
    _jobs.append(make(cfg))
    _turn(repeats)  # The first calls make the optimiser's state and fill caches.
    return cfg, torch.get_num_threads()


def _turn(repeats: int) -> float:
    started = perf_counter()
    for _ in range(repeats):
        _jobs[0]()
    return (perf_counter() - started) / repeats


def _spread(values: list[float]) -> str:
    return f"{median(values):.3g} ({min(values):.3g} to {max(values):.3g})"
