"""The flags of `ganstack cluster`."""

from argparse import SUPPRESS, Namespace, _SubParsersAction
from pathlib import Path

from ganstack.cli.model_flags import add_model_flags


def register(commands: _SubParsersAction) -> None:
    about = "group real pictures, without labels, by the codes that a model has learnt"
    parser = commands.add_parser(
        "cluster",
        help=about,
        description=about,
        prog="ganstack cluster",
        epilog="example: ganstack cluster output/my_run builtin:birds --split test",
    )
    parser.set_defaults(run=run)
    add_model_flags(parser)
    flag = parser.add_argument
    flag("pictures", metavar="PICTURES", help="in any layout that --data_dir takes")
    flag("--split", choices=("train", "validation", "test"), help="default: all the pictures")
    flag("--clusters", type=int, metavar="N", help="default: one for each child code")
    flag(
        "--steps",
        type=int,
        default=300,
        metavar="N",
        help="batches of generated pictures that the classifiers learn from (default: 300)",
    )
    flag("--seed", type=int, default=SUPPRESS, dest="manualSeed", metavar="N", help="default: 0")
    table = "output/clusters.csv"
    flag("--out", type=Path, default=table, metavar="FILE", help=f"default: {table}")


def run(args: Namespace) -> None:
    from ganstack.api.clustering import cluster
    from ganstack.config import assignments

    out = args.out.expanduser()
    result = cluster(
        args.model,
        args.pictures,
        out,
        steps=args.steps,
        clusters=args.clusters,
        split=args.split,
        seed=args.manualSeed or 0,
        cfg=args.cfg,
        gpu=args.gpu,
        overrides=assignments(args.set),
    )
    print(f"Put {len(result.records):,} pictures into {len(set(result.clusters))} clusters: {out}")
    if found := result.agreement():
        print(
            f"Against the {found.classes:,} classes of {found.pictures:,} labelled pictures: "
            f"NMI {found.nmi:.3f}, accuracy {found.accuracy:.1%}"
        )
