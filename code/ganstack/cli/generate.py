"""The flags of `ganstack generate`."""

import json
import logging
from argparse import SUPPRESS, BooleanOptionalAction, Namespace, _SubParsersAction
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ganstack.cli.model_flags import add_command, add_model_flags, model_of
from ganstack.errors import GanstackError
from ganstack.files import require_folder

if TYPE_CHECKING:
    from ganstack.api.drawing.series import Series
    from ganstack.api.drawing.video import Video
    from ganstack.api.prompts import Prompts
    from ganstack.inference.sampler import Sampler

log = logging.getLogger(__name__)

_CODES = ("class", "category", "background", "parent", "child")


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
    flag("--truncation", type=float, metavar="T", help="below 1: less varied, cleaner")
    flag(
        "--truncation_cutoff",
        "--truncation-cutoff",
        type=int,
        metavar="N",
        help="truncate only the N coarsest styles (default: all)",
    )
    flag("--own_noise", "--own-noise", action="store_true", help="other noise for each prompt")
    flag("--like", type=Path, metavar="FILE", help="variations of a picture that ganstack drew")
    flag("--strength", type=float, metavar="S", help="of --like, from 0 to 1 (default: 0.3)")
    flag("--out", type=Path, default="output/pictures", metavar="DIR", help="default: %(default)s")
    flag("--json", action="store_true", help="print a line of JSON for each file")

    flag = parser.add_argument_group("more files").add_argument
    flag("--sheet", action=BooleanOptionalAction, help="a captioned sheet (default: with codes)")
    flag("--stages", action="store_true", help="each picture's stages, side by side")
    flag("--details", action="store_true", help="each picture's attention maps or masks")
    flag("--animate", action="store_true", help="a GIF between two prompts, or two seeds")
    flag("--to_seed", "--to-seed", type=int, metavar="N", help="the seed at which the GIF ends")
    flag("--mix_styles", "--mix-styles", action="store_true", help="a sheet of mixed styles")

    flag = parser.add_argument_group("video").add_argument
    flag("--video", action="store_true", help="an MP4 that loops through the prompts and seeds")
    flag("--seeds", type=integers, metavar="N,N,...", help="the seed of each stop")
    flag("--seconds", type=float, metavar="S", help="from one stop to the next (default: 2)")
    flag("--size", metavar="[WIDTHx]HEIGHT", help="in pixels (default: at least 512 high)")

    flag = parser.add_argument_group(
        "codes and controls (default: drawn from the seed)"
    ).add_argument
    flag("--control", action="append", metavar="N=VALUE", help="as `traverse` shows; repeatable")
    flag("--class", metavar="NAME", help="for a model that was trained on classes")
    for name in _CODES[1:]:
        flag(f"--{name}", type=int, metavar="N", help="for a model that has this code")


def integers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def run(args: Namespace) -> None:
    from ganstack.api.drawing.gallery import Gallery
    from ganstack.api.pipeline import require
    from ganstack.api.prompts import remarks
    from ganstack.inference.capabilities import StyleSampler

    if args.latent:
        _redraw(args)
        return
    require_folder(folder := args.out.expanduser())
    pipeline = model_of(args).pipeline()
    series = _series(args, pipeline.sampler)
    to_seed, video = _last_seed(args, series.seed, len(series.prompts)), _video(args, series)
    if args.mix_styles:
        require(pipeline.sampler, StyleSampler, args.model)
        if len(series.prompts) > 2:
            raise GanstackError(f"--mix_styles takes one prompt or two, not {len(series.prompts)}.")
    if warning := remarks(pipeline.sampler, series.prompts):
        log.warning(warning)

    def report(kind: str, path: Path) -> None:
        row = {"kind": kind.lower(), "file": str(path)}
        print(json.dumps(row) if args.json else f"{kind}: {path}")

    gallery = Gallery(pipeline, series, folder, args.stages, args.details)
    with gallery.drawn():
        if args.json:
            for name, shot in gallery.files():
                print(json.dumps({"kind": "picture", **gallery.row(str(folder / name), shot)}))
        else:
            print(f"Wrote {len(series):,} picture{'s' * (len(series) > 1)} into {folder}")
        if bool(pipeline.sampler.codes) if args.sheet is None else args.sheet:
            for sheet in gallery.sheets():
                report("Sheet", sheet)
        if args.mix_styles:
            report("Style mixing", gallery.mix_styles())
        if to_seed is not None:
            report("Animation", gallery.animate(to_seed))
        if video:
            report("Video", video.write(pipeline, gallery.path("video.mp4")))


def _redraw(args: Namespace) -> None:
    from ganstack.api.pictures.projecting import ProjectionJob

    names = ("manualSeed", "to_seed", "like", "strength", "seeds", "seconds", "size", *_CODES)
    extras = (args.texts, args.prompts, args.embeddings, args.sheet, args.stages, args.details)
    changed = args.n != 1 or args.truncation not in (None, 1) or args.truncation_cutoff is not None
    chosen = any(getattr(args, name) is not None for name in names)
    if (
        changed
        or chosen
        or any(extras)
        or args.mix_styles
        or args.video
        or args.own_noise
        or args.control
    ):
        raise GanstackError(
            "--latent decides the whole picture. Beside it, give only --out, and --animate for a "
            "GIF between two latents."
        )
    files = [Path(name).expanduser() for name in args.latent]
    for path in ProjectionJob(model_of(args), args.out, None, files[0]).redraw(files, args.animate):
        print(json.dumps({"kind": "latent", "file": str(path)}) if args.json else f"Wrote {path}")


def _series(args: Namespace, sampler: "Sampler") -> "Series":
    from ganstack.api.drawing.series import make_series
    from ganstack.api.prompts import read_controls

    given, captions = _prompts(args)
    codes = {name: value for name in _CODES if (value := getattr(args, name)) is not None}
    choices = (args.truncation, codes, args.own_noise, args.like, args.strength)
    seed, controls = args.manualSeed or 0, read_controls(args.control or ())
    return make_series(
        sampler, given, args.n, seed, *choices, controls, captions, args.truncation_cutoff
    )


def _prompts(args: Namespace) -> tuple["Prompts", Sequence[str]]:
    """With the captions of any embeddings."""
    from ganstack.data.reading.tables import read_lines

    if args.embeddings:
        from ganstack.data.reading.embeddings import read_embeddings

        if args.texts or args.prompts:
            raise GanstackError("--embeddings takes the place of prompts. Give one or the other.")
        return read_embeddings(args.embeddings.expanduser())
    lines = read_lines(args.prompts.expanduser()) if args.prompts else []
    if args.prompts and not lines:
        raise GanstackError(f"{args.prompts}: it holds no prompt. Write one on each line.")
    if len(args.texts) > 2 and not any(" " in text for text in args.texts):
        log.info("Each of these words is a prompt of its own. Put a sentence in quotes.")
    return args.texts + lines or None, ()


def _video(args: Namespace, series: "Series") -> "Video | None":
    if not args.video and (args.seeds, args.seconds, args.size) == (None, None, None):
        return None
    if not args.video:
        raise GanstackError("--seeds, --seconds and --size are for a video. Add --video.")
    from ganstack.api.drawing.video import SECONDS, Video

    seconds = SECONDS if args.seconds is None else args.seconds
    return Video.checked(series, args.seeds, seconds, args.size)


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
