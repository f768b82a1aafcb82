"""The flags of `ganstack export`."""

from argparse import Namespace, _SubParsersAction
from pathlib import Path

from ganstack.cli.model_flags import add_command, add_model_flags, model_of


def register(commands: _SubParsersAction) -> None:
    about = "write a trained model as one file to share"
    parser = add_command(commands, "export", run, about)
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

    paths = destinations(args.out.expanduser(), args.onnx)
    export(model_of(args).read(), paths, overwrite=args.overwrite, float16=args.float16)
    for path in paths:
        print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
