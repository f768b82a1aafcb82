"""The flags of `ganstack project` and `ganstack blend`."""

from argparse import SUPPRESS, ArgumentParser, Namespace, _SubParsersAction
from pathlib import Path
from typing import TYPE_CHECKING

from ganstack.cli.model_flags import add_model_flags

if TYPE_CHECKING:
    from ganstack.api.projecting import Projection, ProjectionJob


def register(commands: _SubParsersAction) -> None:
    about = "find the latents that make a generator draw your pictures"
    parser = commands.add_parser(
        "project",
        help=about,
        description=about,
        prog="ganstack project",
        epilog="example: ganstack project output/my_run robin.jpg --animate",
    )
    parser.set_defaults(run=project)
    add_model_flags(parser)
    parser.add_argument("pictures", nargs="+", metavar="PICTURE", help="a file, or a folder")
    parser.add_argument(
        "--domain_weight",
        "--domain-weight",
        type=float,
        metavar="W",
        help="how firmly the encoder holds the latent; 0 for not at all (default: 0.002)",
    )
    _add_search_flags(parser, "output/projections")

    about = "paste a part of one picture into another, and let a generator make it whole"
    parser = commands.add_parser(
        "blend",
        help=about,
        description=about,
        prog="ganstack blend",
        epilog="example: ganstack blend output/my_run robin.jpg wren.jpg --mask right",
    )
    parser.set_defaults(run=blend)
    add_model_flags(parser)
    flag = parser.add_argument
    flag("part", metavar="PART", help="the picture that gives the masked part")
    flag("rest", metavar="REST", help="the picture that gives the rest")
    flag(
        "--mask",
        default="centre",
        help="a picture that is white on the part; X,Y,WIDTH,HEIGHT in PART's pixels; or left, "
        "right, top, bottom or centre (the default)",
    )
    flag("--keep", type=float, default=1, metavar="W", help="0 lets the rest change (default: 1)")
    _add_search_flags(parser, "output/blends")


def _add_search_flags(parser: ArgumentParser, out: str) -> None:
    flag = parser.add_argument
    flag("--out", type=Path, default=out, metavar="DIR", help=f"default: {out}")
    flag("--encoder", metavar="RUN", help="an encoder for this generator, to start from")
    flag("--steps", type=int, metavar="N", help="default: 1000, or 100 with an encoder")
    flag(
        "--space",
        type=str.lower,
        choices=("w", "w+"),
        help="for a model with styles: one style, or one for each layer (the default)",
    )
    flag(
        "--features",
        metavar="NAME",
        help="the timm network that compares pictures, or pixels for none "
        "(default: timm/resnet18.a1_in1k)",
    )
    flag("--animate", action="store_true", help="also write the search as a GIF")
    flag("--seed", type=int, default=SUPPRESS, dest="manualSeed", metavar="N", help="default: 0")


def job_of(
    args: Namespace, encoder: str | None = None, latent: Path | None = None
) -> "ProjectionJob":
    from ganstack.api.projecting import ProjectionJob
    from ganstack.config import assignments

    return ProjectionJob(
        args.model, args.out, encoder, args.cfg, args.gpu, assignments(args.set), latent
    )


def project(args: Namespace) -> None:
    from ganstack.api.targets import picture_files

    job = job_of(args, args.encoder)
    search = job.search(args.steps, args.space, args.domain_weight)
    files = picture_files(args.pictures)
    projector = job.projector(args.features, args.manualSeed or 0)
    for found in job.project(files, projector, search, args.animate):
        _show(found)


def blend(args: Namespace) -> None:
    job = job_of(args, args.encoder)
    # As in the paper, the encoder gives only the start.
    search = job.search(args.steps, args.space, 0)
    collage = job.paste(Path(args.part), Path(args.rest), args.mask, args.keep)
    projector = job.projector(args.features, args.manualSeed or 0)
    _show(job.blend(collage, projector, search, args.animate))


def _show(found: "Projection") -> None:
    print(f"{found.picture}: {found.psnr:.1f} dB. Its latent is {found.latent.name}", flush=True)
