"""Pictures for the docs: quality against time, and the first samples that a model draws.

python -m benchmarks.side_by_side chart Turbo=turbo.json StackGAN++=small.json --out chart.png
python -m benchmarks.side_by_side sheet runs/medium --prompts prompts.txt --out sheet.jpg

A chart has a curve for each file of `benchmarks.quality`, through its models' budgets of minutes.
"""

import argparse
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

import ganstack
from benchmarks.quality import read_results, run_command
from benchmarks.table import COLUMNS, TRAINING, Rows
from ganstack.config import assignments
from ganstack.files import atomic, read_text
from ganstack.sheets import font, sheet

MOST_BYTES = 400_000
_TITLE_HEIGHT = 28
_CHARTED = ("fid", "kid", "r_precision", "spread")


def draw_chart(curves: Mapping[str, Rows], file: Path) -> None:
    from matplotlib.figure import Figure  # Sheets are also drawn where it is not installed.

    everything = [row for rows in curves.values() for row in rows.values()]
    keys = [key for key in _CHARTED if any(_point(row, key) for row in everything)]
    if not keys:
        raise ganstack.GanstackError("None of these models has figures and a TRAIN.MAX_MINUTES.")
    figure = Figure((3.4 * len(keys), 3.2), layout="constrained")
    for chart, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        for label, rows in curves.items():
            points = sorted(filter(None, (_point(row, key) for row in rows.values())))
            chart.plot([x for x, _ in points], [y for _, y in points], "o-", label=label)
        if limits := [r[TRAINING][key] for r in curves.values() if key in r.get(TRAINING, ())]:
            chart.axhline(limits[0], color="grey", linestyle="--", label=TRAINING)
        chart.set(title=COLUMNS[key][0], xlabel="Minutes of training", xscale="log")
        chart.set_ylim(bottom=0)
        chart.xaxis.set_major_formatter("{x:g}")
        chart.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:g}"[0] in "25" else "")
        chart.grid(alpha=0.3, which="both")
    figure.axes[0].legend()
    with atomic(file) as partial:
        figure.savefig(partial, dpi=100, format=file.suffix[1:])


def _point(row: Mapping[str, float], key: str) -> tuple[float, float] | None:
    known = row.get("budget_minutes") and row.get(key) is not None
    return (row["budget_minutes"], row[key]) if known else None


def draw_sheet(model: Path, prompts: Sequence[str], columns: int, title: str, file: Path) -> None:
    """Row n has the first samples of seed n, at their full size. Nobody picks among them."""
    generate = ganstack.load(model).generate
    page = sheet([(text, generate(text, columns, seed)) for seed, text in enumerate(prompts)])
    if title:
        page = ImageOps.expand(page, (0, _TITLE_HEIGHT, 0, 0), "white")
        ImageDraw.Draw(page).text((4, 6), title, "black", font(16))
    with atomic(file) as partial:
        partial.write_bytes(_jpeg(page))


def _jpeg(page: Image.Image) -> bytes:
    """The best that fits MOST_BYTES, unless that would blur what the sheet is there to show."""
    for quality in range(95, 55, -5):
        page.save(buffer := io.BytesIO(), "JPEG", quality=quality, optimize=True, progressive=True)
        if buffer.tell() <= MOST_BYTES:
            break
    return buffer.getvalue()


def read_prompts(file: Path) -> list[str]:
    return [line for line in read_text(file, 100_000).splitlines() if line.strip()]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    flag = commands.add_parser("chart").add_argument
    flag("results", nargs="+", metavar="LABEL=FILE.json")
    flag("--out", type=Path, required=True, metavar="FILE.png")
    flag = commands.add_parser("sheet").add_argument
    flag("model", type=Path)
    flag("--prompts", type=Path, required=True, help="one on each line")
    flag("--columns", type=int, default=5, help="samples of each prompt (default: 5)")
    flag("--title", default="")
    flag("--out", type=Path, required=True, metavar="FILE.jpg")
    flags = parser.parse_args(arguments)
    if flags.command == "sheet":
        draw_sheet(flags.model, read_prompts(flags.prompts), flags.columns, flags.title, flags.out)
    else:
        files = assignments(flags.results)
        draw_chart({label: read_results(Path(file))[1] for label, file in files.items()}, flags.out)


if __name__ == "__main__":
    run_command(main)
