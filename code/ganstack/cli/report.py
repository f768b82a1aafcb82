"""`ganstack report`."""

import argparse

from ganstack.cli.model_flags import add_command


def register(commands: argparse._SubParsersAction) -> None:
    parser = add_command(commands, "report", run, "show runs on one self-contained page")
    flag = parser.add_argument
    flag("runs", nargs="+", metavar="RUN", help="a run folder")
    flag("--out", default="report.html", help="a page or a folder (default: %(default)s)")
    flag("--with_real", "--with-real", action="store_true", help="put real pictures into it too")


def run(args: argparse.Namespace) -> None:
    from ganstack.api.runs.comparing import report

    print(report(args.runs, args.out, with_real=args.with_real))
