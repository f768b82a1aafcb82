"""Time the Python stream and `generate` beside the bare network and bare PNG encoding.

python -m benchmarks.bulk flowers
"""

import argparse
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch

import ganstack
from ganstack.api.bench import peak_bytes
from ganstack.api.model import ModelSource
from ganstack.sheets import png_bytes

PROMPT = "a red flower with yellow petals"
BATCH_SIZES = (16, 64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("-n", type=int, default=10_000, help="pictures (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=10, help="turns that share the pictures")
    flags = parser.parse_args()
    model = ganstack.load(flags.model, gpu=-1)
    network = ModelSource(flags.model, gpu=-1).pipeline().sampler
    prompt, n = PROMPT if model.takes == "text" else None, flags.n // flags.rounds
    inputs = {name: torch.from_numpy(rows) for name, rows in model.inputs(prompt, n).items()}
    pictures = model.generate(prompt, n)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

    def bare(size: int) -> None:
        for start in range(0, n, size):
            network({name: rows[start : start + size] for name, rows in inputs.items()})

    def encode() -> None:
        with ThreadPoolExecutor(cores) as pool:
            deque(pool.map(png_bytes, pictures), 0)

    before = peak_bytes(network.device)
    deque(model.stream(prompt, flags.n), 0)
    growth = peak_bytes(network.device) - before

    with TemporaryDirectory() as folder:
        jobs: dict[str, Callable[[], object]] = {
            "stream": lambda: deque(model.stream(prompt, n), 0),
            "generate": lambda: model.save(Path(folder, str(perf_counter())), prompt, n),
            "PNG encoding": encode,
        } | {f"network, batch {size}": lambda size=size: bare(size) for size in BATCH_SIZES}
        seconds = dict.fromkeys(jobs, 0.0)
        for _ in range(flags.rounds):  # In turns, so that all meet the same machine.
            for name, job in jobs.items():
                started = perf_counter()
                job()
                seconds[name] += perf_counter() - started

    print(f"{n * flags.rounds:,} pictures of {pictures[0].width} px, on {cores} of the cores.")
    for name, time in seconds.items():
        print(f"{name:18} {n * flags.rounds / time:7,.0f} a second")
    best = min(time for name, time in seconds.items() if name.startswith("network"))
    print(f"stream / best network: {best / seconds['stream']:.0%}")
    both = best + seconds["PNG encoding"]
    print(f"generate / best network and encoding in turn: {both / seconds['generate']:.0%}")
    print(f"Peak memory grew by {growth / 1e6:.0f} MB over one stream of {flags.n:,}.")


if __name__ == "__main__":
    main()
