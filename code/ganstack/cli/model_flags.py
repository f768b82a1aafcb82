"""The flags by which a command is given a trained model."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ganstack.api.pipeline import Pipeline


def add_model_flags(parser: ArgumentParser, *, gpu: bool = True) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a run folder (its best snapshot), a model file, or a .pth file with --cfg",
    )
    # The root parser has these flags too. A default here would wipe what it has read.
    flag = parser.add_argument_group("model").add_argument
    flag("--cfg", default=SUPPRESS, metavar="FILE_OR_PRESET", help="the config of a .pth file")
    flag("--set", default=SUPPRESS, action="append", metavar="KEY=VALUE", help="change a key of it")
    add_recipe_flag(parser)
    if gpu:
        flag("--gpu", default=SUPPRESS, metavar="ID", help="-1 for the CPU (default: a GPU if any)")


def add_recipe_flag(parser: ArgumentParser) -> None:
    about = "the file of a recipe from outside ganstack; it is run, so give only code you trust"
    parser.add_argument("--recipe", default=SUPPRESS, metavar="FILE.py", help=about)


def pipeline_of(args: Namespace) -> "Pipeline":
    from ganstack.api.model import load_pipeline
    from ganstack.config import assignments

    return load_pipeline(args.model, args.cfg, args.gpu, assignments(args.set))
