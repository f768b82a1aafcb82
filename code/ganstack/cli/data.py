"""The flags of `ganstack data`. Each command imports its own code, so that --help is instant."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ganstack.errors import GanstackError

if TYPE_CHECKING:
    from ganstack.data.record import Dataset

_DATA = "a folder or file of data, in any layout that --data_dir takes"


def register(commands: _SubParsersAction) -> None:
    about = "inspect, convert and fetch data sets"
    group = commands.add_parser("data", help=about, description=about)
    tools = group.add_subparsers(title="tools", metavar="TOOL", required=True)

    def add(run: Callable[[Namespace], int | None], about: str, *sets: str) -> ArgumentParser:
        parser = tools.add_parser(run.__name__.lstrip("_"), help=about, description=about)
        parser.set_defaults(run=run)
        for name in sets:
            parser.add_argument(name.lower(), metavar=name, help=_DATA)
        if sets:
            parser.add_argument("--name", default="", help="DATASET_NAME, for LSUN and ImageNet")
        return parser

    add(_info, "count pictures and captions, and list duplicates and problems", "DATA")

    show = add(_show, "draw pictures with their captions, as training sees them", "DATA")
    show.add_argument("--out", type=Path, default=Path("sheet.png"), help="default: sheet.png")
    show.add_argument("-n", type=_between(1, 200), default=12, help="pictures (default: 12)")
    show.add_argument("--size", type=_between(4, 1024), default=128, help="pixels (default: 128)")
    show.add_argument("--split", choices=("train", "test"), help="default: train")
    show.add_argument("--seed", type=_between(0, 2**63), default=0, help="chooses other pictures")
    zoom = "as DATA.ZOOM: 1 for turbo and StyleGAN2 (default: 76/64, as the other recipes)"
    show.add_argument("--zoom", type=_between(1, 2, float), help=zoom)
    show.add_argument("--pad", action="store_true", help="as DATA.PAD")
    show.add_argument("--background", default="white", metavar="COLOUR", help="as DATA.BACKGROUND")

    for writer in (
        add(_pack, "copy a data set into WebDataset shards", "DATA"),
        add(_unpack, "copy a data set into a folder of pictures and caption files", "DATA"),
    ):
        writer.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
        writer.add_argument(
            "--skip_bad", "--skip-bad", action="store_true", help="leave out unusable items"
        )

    add(_compare, "list how two data sets differ, and exit with 1 if they do", "A", "B")

    get = add(_get, "fetch a classic data set from its publisher")
    get.add_argument("name", type=str.lower, choices=("birds", "flowers", "coco"))
    get.add_argument("--out", type=Path, metavar="DIR", help="default: data/NAME")


def _between(least: int, most: int, kind: type[float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise ArgumentTypeError(f"{text} is not between {least} and {most}")
        return kind(text)

    return number


def _open(location: str, args: Namespace) -> "Dataset":
    from ganstack.data.sources import open_dataset

    return open_dataset(location, args.name)


def _info(args: Namespace) -> None:
    from ganstack.data.tools.info import info

    print(info(_open(args.data, args)))


def _show(args: Namespace) -> None:
    if args.out.suffix.lower() != ".png":
        raise GanstackError(
            f"{args.out}: the sheet is a PNG file. Give --out a name ending in .png."
        )
    dataset = _open(args.data, args)
    split = dataset.splits.get(args.split or next(iter(dataset.splits)))
    if split is None:
        raise GanstackError(f"{args.data}: it has no {args.split} split. Leave out --split.")

    from ganstack.data.pictures import PictureOptions
    from ganstack.data.splits import describe
    from ganstack.data.tools.show import show
    from ganstack.data.views import View
    from ganstack.sheets import save_png

    options = PictureOptions(pad=args.pad, background=args.background)
    view = View.zoomed(args.size, args.zoom) if args.zoom else View(args.size)
    save_png(show(split, args.n, view, args.seed, options), args.out)
    print(f"{describe(dataset)}\nWrote {args.out}")


def _pack(args: Namespace) -> None:
    from ganstack.data.tools.pack import pack

    count = pack(_open(args.data, args), args.out, args.skip_bad)
    print(f"Pictures packed into {args.out}: {count:,}")


def _unpack(args: Namespace) -> None:
    from ganstack.data.tools.pack import unpack

    count = unpack(_open(args.data, args), args.out, args.skip_bad)
    print(f"Pictures unpacked into {args.out}: {count:,}")


def _compare(args: Namespace) -> int:
    from ganstack.data.tools.compare import compare, summary

    differences = compare(_open(args.a, args), _open(args.b, args))
    print(summary(differences))
    return 1 if differences else 0


def _get(args: Namespace) -> None:
    from ganstack.data.tools.get import CATALOGUE, get

    print(get(CATALOGUE[args.name], args.out or Path("data", args.name)))
