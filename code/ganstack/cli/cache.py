"""`ganstack cache`."""

import argparse

from ganstack.cli.model_flags import add_command


def register(commands: argparse._SubParsersAction) -> None:
    parser = add_command(commands, "cache", run, "list the cache, or empty it")
    parser.add_argument("--empty", action="store_true", help="delete all that no job is using")


def run(args: argparse.Namespace) -> None:
    from rich.filesize import decimal

    from ganstack.caches import cache
    from ganstack.files import cache_folder
    from ganstack.monitor.tables import as_text

    kinds = cache(empty=args.empty)
    print(f"Cache: {cache_folder('')}")
    if args.empty:
        print(f"Freed {decimal(sum(kind['freed'] for kind in kinds.values()))}.")
    rows = [
        [name, str(kind["entries"]), decimal(kind["bytes"]), decimal(kind["in_use"])]
        for name, kind in kinds.items()
        if kind["entries"]
    ]
    print(as_text([["kind", "entries", "size", "in use"], *rows]) if rows else "It is empty.")
