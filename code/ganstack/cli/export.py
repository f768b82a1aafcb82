"""The flags of `ganstack export`."""

from argparse import Namespace, _SubParsersAction
from pathlib import Path

from ganstack.cli.model_flags import add_model_flags


def register(commands: _SubParsersAction) -> None:
    about = "write a trained model as one file to share"
    parser = commands.add_parser("export", help=about, description=about)
    parser.set_defaults(run=run)
    add_model_flags(parser, gpu=False)
    flag = parser.add_argument
    flag(
        "--out", type=Path, default="model.safetensors", metavar="FILE", help="default: %(default)s"
    )
    flag("--onnx", action="store_true", help="also write the generator as ONNX, beside it")
    flag("--float16", action="store_true", help="half the size; it still draws in float32")
    flag("--overwrite", action="store_true", help="replace a file that holds something else")


def run(args: Namespace) -> None:
    from ganstack.api.exporting import destinations, export
    from ganstack.api.model import read_model
    from ganstack.config import assignments

    paths = destinations(args.out.expanduser(), args.onnx)
    trained = read_model(args.model, args.cfg, assignments(args.set))
    export(trained, paths, overwrite=args.overwrite, float16=args.float16)
    for path in paths:
        print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
