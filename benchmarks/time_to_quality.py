"""Train a preset once for each budget of minutes, and measure each model.

python -m benchmarks.time_to_quality turbo_small flowers runs/turbo --minutes 1 3 6 12 20

A schedule may follow the budget, so a short run is not the start of a long one. Repeat a command
to go on where it stopped. The figures gather in quality.json, beside the runs.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import ganstack
from benchmarks.quality import Candidate, add_method_flags, measure, run_command
from benchmarks.table import table
from ganstack.config import assignments
from ganstack.storage.run_folder import RunFolder

TIMED_RUN = {
    "SEED": 1,
    "TRAIN.MAX_STEPS": 0,
    "TRAIN.MAX_EPOCH": 10**9,
    "SCORE.FEATURES": "pixels",
    "SCORE.SAMPLES": 8,
}
"""Only the clock ends such a run, and its own scores would only cost time."""


def train_for(
    minutes: float, preset: str, data: str, run: RunFolder, changes: Mapping[str, object]
) -> Path:
    """The last model. The clock counts steps and their loading, but no snapshot or start-up."""
    if run.config.exists():
        ganstack.train(resume=run.path)
    else:
        settings = {**TIMED_RUN, **changes, "TRAIN.MAX_MINUTES": minutes}
        ganstack.train(preset, data_dir=data, output_dir=run.path, overrides=settings)
    return run.latest_model()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flag = parser.add_argument
    flag("preset")
    flag("data")
    flag("folder", type=Path, help="gets a run for each budget")
    flag("--minutes", type=float, nargs="+", required=True, help="the budgets")
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help="for new runs")
    add_method_flags(parser)
    flags = parser.parse_args(arguments)
    for minutes in flags.minutes:
        run = RunFolder(flags.folder / f"{minutes:g}")
        model = Candidate(
            train_for(minutes, flags.preset, flags.data, run, assignments(flags.set)), {}
        )
        print(table(measure(flags, {f"{minutes:g} min": model}, flags.folder / "quality.json")))


if __name__ == "__main__":
    run_command(main)
