"""The flags of `ganstack export`."""

from argparse import Namespace, _SubParsersAction
from pathlib import Path

from ganstack.cli.model_flags import add_command, add_model_flags, model_of


def register(commands: _SubParsersAction) -> None:
    about = "write a trained model as one file to share, or as a folder for Hugging Face"
    parser = add_command(commands, "export", run, about)
    add_model_flags(parser, gpu=False)
    flag = parser.add_argument
    flag("--out", type=Path, metavar="PATH", help="default: model.safetensors, or the folder model")
    flag("--card", action="store_true", help="write a folder with a model card, ready to upload")
    flag("--example", action="append", default=[], metavar="PROMPT", help="to show; repeatable")
    flag("--onnx", action="store_true", help="also write the generator as ONNX, beside it")
    flag("--float16", action="store_true", help="half the size; it still draws in float32")
    flag("--overwrite", action="store_true", help="replace a file that holds something else")


def run(args: Namespace) -> None:
    from ganstack.api.exporting import export

    out = (args.out or Path("model" if args.card else "model.safetensors")).expanduser()
    flags = {name: getattr(args, name) for name in ("card", "onnx", "float16", "overwrite")}
    for path in export(model_of(args).read, out, examples=args.example, **flags):
        print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
    if args.card:
        print("Add your data and licence to README.md, then: hf upload OWNER/NAME FOLDER")
