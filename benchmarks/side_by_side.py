"""Runs of time_to_quality.py beside each other: their curves, and their first samples.

python -m benchmarks.side_by_side runs/turbo runs/baseline --prompts prompts.txt --out pictures

Each run is labelled with its folder's name.
"""

import argparse
import json
from pathlib import Path

from matplotlib import pyplot

import ganstack
from ganstack.sheets import save_png, sheet

_MEASURES = {"kid": "KID (lower is better)", "spread": "Spread within a prompt (photos have 1)"}


def draw_curves(runs: list[Path], file: Path) -> None:
    figure, axes = pyplot.subplots(1, len(_MEASURES), figsize=(9, 3.2), layout="constrained")
    for chart, (measure, title) in zip(axes, _MEASURES.items(), strict=True):
        for run in runs:
            points = json.loads((run / "quality.json").read_text())
            curve = sorted((float(minutes), point[measure]) for minutes, point in points.items())
            chart.plot(*zip(*curve, strict=True), "o-", label=run.name)
        chart.set(title=title, xlabel="Minutes of training", xscale="log")
        chart.xaxis.set_major_formatter("{x:g}")
        chart.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:g}"[0] in "235" else "")
        chart.grid(alpha=0.3, which="both")
    axes[0].legend()
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--prompts", type=Path, required=True, help="one on each line")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    flags = parser.parse_args()
    prompts = flags.prompts.read_text(encoding="utf-8").splitlines()
    flags.out.mkdir(parents=True, exist_ok=True)
    draw_curves(flags.runs, flags.out / "time_to_quality.png")
    for run in flags.runs:
        model = ganstack.load(run)
        rows = [(text, model.generate(text, n=8, seed=seed)) for seed, text in enumerate(prompts)]
        save_png(sheet(rows), flags.out / f"{run.name}.png")


if __name__ == "__main__":
    main()
