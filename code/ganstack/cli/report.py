"""`ganstack report`."""

import argparse
from pathlib import Path


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("report", help="compare runs on one self-contained page")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--out", type=Path, default=Path("report.html"), help="default: %(default)s"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from ganstack.engine.watching import compare_runs

    page = args.out / "report.html" if args.out.is_dir() else args.out
    compare_runs(args.runs, page)
    print(page)
