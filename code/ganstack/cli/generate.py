"""The flags of `ganstack generate`."""

import logging
from argparse import SUPPRESS, BooleanOptionalAction, Namespace, _SubParsersAction
from pathlib import Path
from typing import TYPE_CHECKING

from ganstack.cli.model_flags import add_command, add_model_flags, model_of
from ganstack.errors import GanstackError
from ganstack.files import require_folder

if TYPE_CHECKING:
    from ganstack.inference.sampler import Prompt, Sampler

log = logging.getLogger(__name__)

_CODES = ("class", "background", "parent", "child")


def register(commands: _SubParsersAction) -> None:
    about = "draw pictures with a trained model"
    example = 'output/my_run "a red bird" -n 8 --sheet'
    parser = add_command(commands, "generate", run, about, example)
    parser.usage = "ganstack generate MODEL [PROMPT ...] [options]"
    add_model_flags(parser)
    flag = parser.add_argument
    # With nargs="*", argparse before Python 3.12 refuses prompts that follow a flag.
    flag("texts", nargs="+", default=[], metavar="PROMPT", help="in quotes").required = False
    flag("--prompts", type=Path, metavar="FILE", help="a text file with a prompt on each line")
    flag("--embeddings", type=Path, metavar="FILE", help="for a model that cannot take text")
    flag(
        "--latent", action="append", metavar="FILE", help="redraw what `project` found; repeatable"
    )
    flag("-n", type=int, default=1, help="pictures for each prompt (default: 1)")
    flag("--seed", type=int, default=SUPPRESS, dest="manualSeed", metavar="N", help="default: 0")
    flag("--truncation", type=float, default=1.0, metavar="T", help="below 1: less varied, cleaner")
    flag("--out", type=Path, default="output/pictures", metavar="DIR", help="default: %(default)s")

    flag = parser.add_argument_group("more files").add_argument
    flag("--sheet", action=BooleanOptionalAction, help="a captioned sheet (default: with codes)")
    flag("--stages", action="store_true", help="each picture's stages, side by side")
    flag("--details", action="store_true", help="each picture's attention maps or masks")
    flag("--animate", action="store_true", help="a GIF between two prompts, or two seeds")
    flag("--to_seed", "--to-seed", type=int, metavar="N", help="the seed at which the GIF ends")
    flag("--mix_styles", "--mix-styles", action="store_true", help="a sheet of mixed styles")

    flag = parser.add_argument_group("codes (default: drawn from the seed)").add_argument
    flag("--class", metavar="NAME", help="for a model that was trained on classes")
    for name in _CODES[1:]:
        flag(f"--{name}", type=int, metavar="N", help="for a model that has this code")


def run(args: Namespace) -> None:
    from ganstack.api.gallery import Gallery
    from ganstack.api.pipeline import Series, require
    from ganstack.api.prompts import remarks
    from ganstack.inference.capabilities import StyleSampler

    if args.latent:
        _redraw(args)
        return
    series = Series.checked(args.n, args.manualSeed or 0, args.truncation)
    require_folder(folder := args.out.expanduser())
    pipeline = model_of(args).pipeline()
    prompts = _prompts(args, pipeline.sampler)
    to_seed = _last_seed(args, series.seed, len(prompts))
    if args.mix_styles:
        require(pipeline.sampler, StyleSampler, args.model)
        if len(prompts) > 2:
            raise GanstackError(f"--mix_styles takes one prompt or two, not {len(prompts)}.")
    if warning := remarks(pipeline.sampler, prompts):
        log.warning(warning)

    wants_sheet = bool(pipeline.sampler.codes) if args.sheet is None else args.sheet
    gallery = Gallery(pipeline, prompts, series, folder, wants_sheet, args.stages, args.details)
    sheets = gallery.draw()
    count = len(prompts) * series.n
    print(f"Wrote {count:,} picture{'s' * (count > 1)} into {folder}")
    for sheet in sheets:
        print(f"Sheet: {sheet}")
    if args.mix_styles:
        print(f"Style mixing: {gallery.mix_styles()}")
    if to_seed is not None:
        print(f"Animation: {gallery.animate(to_seed)}")


def _redraw(args: Namespace) -> None:
    from ganstack.api.projecting import ProjectionJob

    choices = [args.manualSeed, args.to_seed, *(getattr(args, name) for name in _CODES)]
    extras = (args.texts, args.prompts, args.embeddings, args.sheet, args.stages, args.details)
    changed = (args.n, args.truncation) != (1, 1) or any(value is not None for value in choices)
    if changed or any(extras) or args.mix_styles:
        raise GanstackError(
            "--latent decides the whole picture. Beside it, give only --out, and --animate for a "
            "GIF between two latents."
        )
    files = [Path(name).expanduser() for name in args.latent]
    for path in ProjectionJob(model_of(args), args.out, None, files[0]).redraw(files, args.animate):
        print(f"Wrote {path}")


def _prompts(args: Namespace, sampler: "Sampler") -> list["Prompt"]:
    from ganstack.api.prompts import make_prompts
    from ganstack.data.reading.tables import read_lines

    codes = {name: value for name in _CODES if (value := getattr(args, name)) is not None}
    if args.embeddings:
        from ganstack.data.reading.embeddings import read_embeddings

        if args.texts or args.prompts:
            raise GanstackError("--embeddings takes the place of prompts. Give one or the other.")
        rows, captions = read_embeddings(args.embeddings.expanduser())
        return make_prompts(sampler, rows, codes, captions)
    lines = read_lines(args.prompts.expanduser()) if args.prompts else []
    if args.prompts and not lines:
        raise GanstackError(f"{args.prompts}: it holds no prompt. Write one on each line.")
    if len(args.texts) > 2 and not any(" " in text for text in args.texts):
        log.info("Each of these words is a prompt of its own. Put a sentence in quotes.")
    return make_prompts(sampler, args.texts + lines, codes)


def _last_seed(args: Namespace, seed: int, prompts: int) -> int | None:
    """The seed at which the animation ends, if one is wanted."""
    from ganstack.api.prompts import MAX_SEED, whole_number

    if not args.animate and args.to_seed is None:
        return None
    if prompts > 2:
        raise GanstackError(f"An animation takes one prompt or two, not {prompts}.")
    if args.to_seed is not None:
        return whole_number("--to_seed", args.to_seed, 0, MAX_SEED)
    return seed if prompts == 2 else seed + 1
