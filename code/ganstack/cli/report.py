"""`ganstack report`."""

import argparse
from pathlib import Path

from ganstack.cli.model_flags import add_command
from ganstack.errors import GanstackError


def register(commands: argparse._SubParsersAction) -> None:
    parser = add_command(commands, "report", run, "compare runs on one self-contained page")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--out", type=Path, default="report.html", help="a page or a folder (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    page = args.out.expanduser()
    if page.is_dir() or not page.suffix:
        page /= "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise GanstackError(
            f"{page}: the report is a web page. Give --out a name ending in .html. "
            "For a table, each run has its figures in metrics.jsonl."
        )

    from ganstack.training.sinks import compare_runs

    compare_runs(args.runs, page)
    print(page)
