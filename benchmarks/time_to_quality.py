"""Train a preset on any data, and score it after given minutes of training.

python -m benchmarks.time_to_quality turbo_small flowers runs/turbo --minutes 1 3 6 12 20

Repeat a command to go on where it stopped. The figures gather in quality.json in the run folder.
"""

import argparse
import json
import sys
from pathlib import Path

import ganstack
from benchmarks.quality import Yardstick
from ganstack.config import assignments
from ganstack.engine.allocator import keep_large_blocks
from ganstack.engine.devices import choose_device
from ganstack.engine.run_folder import RunFolder
from ganstack.files import atomic

# The run's own scores would only cost time.
_UNWATCHED = {"SCORE.FEATURES": "pixels", "SCORE.SAMPLES": 8}
_ONLY_THE_CLOCK = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 10**9}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flag = parser.add_argument
    flag("preset")
    flag("data")
    flag("run", type=Path)
    flag("--minutes", type=float, nargs="+", required=True, help="the points to score")
    flag("--match", type=float, nargs="+", default=[], help="those that also get R-precision")
    flag("--copies", type=float, nargs="+", default=[], help="those that are searched for copies")
    flag("--size", type=int, default=64, help="the side of the model's pictures (default: 64)")
    flag("--seed", type=int, default=1)
    flag("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser.parse_args()


def train_until(minutes: float, run: RunFolder, flags: argparse.Namespace) -> int:
    """Returns the step. The clock counts steps and their loading, but no snapshot or start-up."""
    limit = {"TRAIN.MAX_MINUTES": minutes}
    if run.config.exists():
        ganstack.train(resume=run.path, overrides=limit)
    else:
        settings = _UNWATCHED | assignments(flags.set) | _ONLY_THE_CLOCK | limit
        where = {"data_dir": flags.data, "output_dir": run.path}
        ganstack.train(flags.preset, seed=flags.seed, overrides=settings, **where)
    return max(run.models())


def main(flags: argparse.Namespace) -> None:
    keep_large_blocks()
    run, file = RunFolder(flags.run), flags.run / "quality.json"
    points = json.loads(file.read_text()) if file.exists() else {}
    if run.config.exists():
        print(f"Going on with the run in {run.path}, under its own settings.")
    yardstick = Yardstick(flags.data, flags.size, choose_device("", insist=False))

    def save() -> None:
        with atomic(file) as partial:
            partial.write_text(json.dumps(points, indent=1) + "\n")

    for minutes in sorted(flags.minutes):
        if (name := f"{minutes:g}") not in points:
            if any(float(done) > minutes for done in points):
                sys.exit(f"{run.path} is already past {name} minutes. Leave that point out.")
            points[name] = {"step": train_until(minutes, run, flags)}
            save()
        point = points[name]
        for wanted, key, measure in (
            (flags.minutes, "kid", Yardstick.quality),
            (flags.minutes, "grid", Yardstick.checkerboard),
            (flags.match, "r_precision", Yardstick.r_precision),
            (flags.copies, "nearest", Yardstick.nearest_training_photo),
        ):
            if minutes in wanted and key not in point:
                point |= measure(yardstick, run.model(point["step"]))
                save()
        print(f"{name} minutes: {json.dumps(point)}", flush=True)
    print(f"The training photos' own KID: {yardstick.kid_of_training_photos():.1f}")


if __name__ == "__main__":
    try:
        main(parse())
    except ganstack.GanstackError as error:
        sys.exit(str(error))
