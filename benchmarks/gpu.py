"""Time training steps on a GPU, each beside its plain form where it has one.

python -m benchmarks.gpu                      the table of docs/performance.md
python -m benchmarks.gpu birds_3stages --ways default float32 --profile
"""

import argparse
import gc
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from statistics import median
from time import perf_counter

import torch

from ganstack.config import Config, assignments, entries_of, find_config, read_entries
from ganstack.recipes.dry_run import DryRun, self_contained
from ganstack.runtime.arithmetic import time_per_call

Job = Callable[[], object]

WAYS = {
    "default": {},
    "compiled": {"TRAIN.COMPILE": True},
    "no-graphs": {"TRAIN.CUDA_GRAPHS": False},
    "float32": {"TRAIN.PRECISION": "float32"},
    "float16": {"TRAIN.PRECISION": "float16"},
    "deterministic": {"TRAIN.DETERMINISTIC": True},
    "recompute": {"TRAIN.RECOMPUTE": True},
}
TABLE = {
    "birds_3stages": ["default", "compiled", "no-graphs", "deterministic", "recompute"],
    "stackgan1/coco_s2": ["default"],
    "attngan/bird_attn2": ["default"],
    "finegan/train": ["default"],
    "stylegan2_256": ["default"],
    "turbo_small": ["default"],
    "turbo_large": ["default"],
    "finegan_progressive": ["default"],
    "s2igan": ["default"],
    "vhe": ["default"],
    "vhe_raster": ["default"],
    "cycle": ["default"],
}
_ROUNDS, _SECONDS = 3, 0.4
_GPU = torch.device("cuda", 0)


def ours(cfg: Config, stack: ExitStack) -> Job:
    """The real trainer, fed by the real loader. One that grows is taken at its first size."""
    dry_run = DryRun(cfg, _GPU)
    batches = stack.enter_context(dry_run.batches())
    for _ in range(4):
        dry_run.step(next(batches))
    for _ in range(3 * max(dry_run.ctx.cadence.intervals, default=0)):  # Each kind's graph.
        dry_run.step(next(batches))
    return lambda: dry_run.step(next(batches))


def plain(cfg: Config) -> Job:
    """As PyTorch runs the original today: float32 with TF32 convolutions, and autotuning on."""
    torch.backends.cudnn.benchmark = True
    with _GPU:
        step = import_module(f"benchmarks.plain.{cfg.RECIPE}").make_step(cfg)
    for _ in range(3):
        step()
    return step


def compare(preset: str, ways: list[str], changes: dict[str, object], profile: bool) -> None:
    jobs: dict[str, Job] = {}
    costs: dict[str, str] = {}

    def prepare(name: str, make: Callable[..., Job], *inputs: object) -> None:
        torch.cuda.empty_cache()
        held, started = torch.cuda.memory_reserved(), perf_counter()
        torch.cuda.reset_peak_memory_stats()
        jobs[name] = make(*inputs)
        peak = (torch.cuda.max_memory_reserved() - held) / 1e9
        costs[name] = f"{peak:5.2f} GB  ready in {perf_counter() - started:3.0f} s"

    with ExitStack() as stack:
        for way in ways:
            entries = read_entries(find_config(preset)) | entries_of(WAYS[way] | changes, "--set")
            prepare(way, ours, cfg := self_contained(entries), stack)
        if find_spec(f"benchmarks.plain.{cfg.RECIPE}"):
            prepare("plain", plain, cfg)
        times = {name: [] for name in jobs}
        for _ in range(_ROUNDS):
            for name, job in jobs.items():
                times[name].append(time_per_call(job, _SECONDS, _GPU))

        print(f"{preset}, batch {cfg.TRAIN.BATCH_SIZE}")
        for name, own in times.items():
            span = f"{1000 * median(own):6.1f} ms ({1000 * min(own):.1f} to {1000 * max(own):.1f})"
            pace = f"{cfg.TRAIN.BATCH_SIZE / median(own):5.0f} images/s"
            ratio = (
                f"{median(times['plain']) / median(own):.2f} x plain" if "plain" in times else ""
            )
            print(f"  {name:14}{span:27}{pace}  {costs[name]}  {ratio}", flush=True)
        for way in ways if profile else ():
            print_profile(way, jobs[way])


def print_profile(name: str, job: Job, steps: int = 5) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(steps):
            job()
        torch.cuda.synchronize()
    kernels = sorted(profile.key_averages(), key=lambda kernel: -kernel.self_device_time_total)
    print(f"  {name}: {sum(k.self_device_time_total for k in kernels) / steps / 1000:.1f} ms busy")
    for kernel in kernels[:25]:
        each = kernel.self_device_time_total / steps / 1000
        print(f"    {each:5.2f} ms {kernel.count // steps:4} x {kernel.key[:130]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="*", default=list(TABLE))
    parser.add_argument("--ways", nargs="+", choices=WAYS)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--profile", action="store_true", help="list the dearest kernels")
    flags = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "This needs an NVIDIA GPU.\n")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for preset in flags.presets:
        ways = flags.ways or TABLE.get(preset, ["default"])
        compare(preset, ways, assignments(flags.set), flags.profile)
        gc.collect()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
