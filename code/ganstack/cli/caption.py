"""The flags of `ganstack caption`."""

import json
from argparse import Namespace, _SubParsersAction

from ganstack.cli.model_flags import add_model_flags


def register(commands: _SubParsersAction) -> None:
    about = "say what pictures show, in a sentence or in ranked words"
    parser = commands.add_parser(
        "caption",
        help=about,
        description=about,
        prog="ganstack caption",
        epilog="example: ganstack caption output/my_run bird.jpg more_birds/",
    )
    parser.set_defaults(run=run)
    add_model_flags(parser)
    flag = parser.add_argument
    flag("pictures", nargs="+", metavar="PICTURE", help="files, or folders of them")
    flag("--words", type=int, metavar="N", help="at most so many (default: a sentence, or 8)")
    flag("--json", action="store_true", help="print a line of JSON for each picture")


def run(args: Namespace) -> None:
    from ganstack.api.captioning import captions, require_captioner
    from ganstack.api.model import pipeline_for, read_model
    from ganstack.config import assignments

    trained = read_model(args.model, args.cfg, assignments(args.set))
    require_captioner(trained)
    pipeline = pipeline_for(trained, args.model, args.gpu)
    for file, text in captions(pipeline, args.pictures, args.words):
        row = {"picture": str(file), "caption": text}
        print(json.dumps(row) if args.json else f"{file}\t{text}", flush=True)
