"""The preset `tune` against plain fine-tuning and training from nothing, on few photos of a flower.

    python -m benchmarks.tuning data/flowers --out output/few

The data is Oxford-102 with a folder for each class, and a caption file beside each photo. Runs that
the output folder already holds are resumed, so a command that is stopped can go on.
"""

import argparse
import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import torch

import ganstack
from benchmarks.subjects import SEED
from benchmarks.yardstick import Method, Yardstick
from ganstack.metrics.diversity import diversity
from ganstack.metrics.kid import kid
from ganstack.recipes.loading import load_trained
from ganstack.runtime.allocator import keep_large_blocks
from ganstack.sheets import save_png, sheet, to_pictures
from ganstack.storage.run_folder import RunFolder

METHODS = {
    "tune": ("tune", {}),
    "plain": ("turbo_medium", {"TRAIN.NET_G": "flowers"}),
    "nothing": ("turbo_medium", {}),
}
_SIZE, _SHOWN = 256, 8


def lay_out(photos: Path, count: int, folder: Path) -> None:
    """`count` random photos to tune on, and the others as the test split."""
    files = sorted(photos.glob("*.jpg"))
    for rank, row in enumerate(np.random.default_rng(SEED).permutation(len(files))):
        (split := folder / ("train" if rank < count else "test")).mkdir(parents=True, exist_ok=True)
        for file in (files[row], files[row].with_suffix(".txt")):
            shutil.copy(file, split)


@torch.no_grad()
def measure(yardstick: Yardstick, model: Path, picture: Path) -> dict[str, float]:
    """Also draws the first samples, each above the tuning photo that is nearest to it."""
    samples = yardstick.samples_of(load_trained(model))
    subjects = samples, yardstick.train, yardstick.test, yardstick.copied
    drawn, tuning, others, copies = map(yardstick.features, subjects)
    nearest = torch.cdist(drawn, tuning).argmin(1)[:_SHOWN].tolist()
    rows = samples.pixels(range(_SHOWN)), yardstick.train.pixels(range(len(tuning)))[nearest]
    save_png(sheet([("", to_pictures((row + 0.5) / 127.5 - 1)) for row in rows]), picture)
    distances = {
        f"{name}_to_tuning": float(torch.cdist(rows, tuning).amin(1).median())
        for name, rows in (("samples", drawn), ("others", others), ("copies", copies))
    }
    return {"kid": kid(drawn, others)[0], "spread": diversity([drawn], others), **distances}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--classes", type=int, nargs="+", default=[8, 11, 17])
    parser.add_argument("--photos", type=int, nargs="+", default=[10, 40])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS])
    parser.add_argument("--steps", type=int, help="in place of 5 minutes, for a busy machine")
    parser.add_argument("--samples", type=int, default=96)
    args = parser.parse_args()
    keep_large_blocks()
    length = {"TRAIN.MAX_MINUTES": 0 if args.steps else 5, "TRAIN.MAX_STEPS": args.steps or 0}

    for number, count in product(args.classes, args.photos):
        if not (data := args.out / f"{number}_{count}").exists():
            lay_out(next(args.data.rglob(f"class_{number:05d}")), count, data)
        yardstick = Yardstick(str(data), _SIZE, Method(samples=args.samples), torch.device("cpu"))
        for method in args.methods:
            run, (preset, keys) = RunFolder(args.out / f"{data.name}_{method}"), METHODS[method]
            if run.config.exists():
                ganstack.train(resume=run.path)
            else:
                keys = keys | length | {"SCORE.FEATURES": "pixels"}  # Only the end counts.
                ganstack.train(preset, data_dir=data, seed=1, output_dir=run.path, overrides=keys)
            figures = measure(yardstick, run.latest_model(), run.path.with_suffix(".png"))
            case = {"class": number, "photos": count, "method": method, "steps": max(run.models())}
            print(json.dumps(case | figures), flush=True)


if __name__ == "__main__":
    main()
