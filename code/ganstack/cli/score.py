"""`ganstack score`: its flags, and its results as a table or as JSON."""

import json
from argparse import SUPPRESS, Namespace, _SubParsersAction
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ganstack.cli.model_flags import add_command, add_recipe_flag
from ganstack.metrics.catalogue import TAGS, tagged


def register(commands: _SubParsersAction) -> None:
    about = "score a model, or a folder of pictures, against real pictures"
    parser = add_command(commands, "score", run, about, "output/my_run --real my_pictures")
    flag = parser.add_argument
    flag("source", metavar="MODEL_OR_FOLDER", help="a run folder, a model file or pictures")
    flag("--real", required=True, metavar="DATA", help="pictures in any layout")
    flag(
        "--split",
        default="",
        choices=("train", "validation", "test", "held-out"),
        help="which of them (default: the test split, else those that the run did not train on)",
    )
    flag(
        "--metrics",
        action="append",
        metavar="NAMES",
        help=f"some of {', '.join(TAGS)} (default: all that apply, but ppl)",
    )
    flag(
        "--features",
        default="",
        metavar="NAME",
        help="inception (the default), pixels, a timm or Hugging Face name, or a path; "
        "NAME@112 sets the input size",
    )
    flag("--matcher", default="", metavar="NAME", help="for captions: CLIP, SigLIP, or a run")
    flag("--perceptual", default="", metavar="NAME", help="the timm network that measures ppl")
    flag("--samples", type=int, metavar="N", help="the most on each side (default: all real ones)")
    flag("--all", action="store_true", help="score every snapshot of a run")
    flag("--json", action="store_true", help="print one JSON object")
    flag("--skip_bad", "--skip-bad", action="store_true", help="leave out unusable pictures")
    # These share their values with the root's flags, so they work on either side of `score`.
    flag("--seed", dest="manualSeed", type=int, default=SUPPRESS, metavar="N", help="default: 0")
    flag("--cfg", default=SUPPRESS, metavar="FILE_OR_PRESET", help="the config of a .pth generator")
    flag("--gpu", default=SUPPRESS, metavar="ID", help="-1 for the CPU")
    add_recipe_flag(parser)


def run(args: Namespace) -> None:
    from ganstack.api.scoring import score

    result = score(
        args.source,
        args.real,
        split=args.split,
        metrics=args.metrics or (),
        features=args.features,
        matcher=args.matcher,
        perceptual=args.perceptual,
        samples=args.samples,
        seed=args.manualSeed or 0,
        all_snapshots=args.all,
        skip_bad=args.skip_bad,
        cfg=args.cfg,
        gpu=args.gpu,
    )
    if args.json:
        print(json.dumps(result))
        return
    results = result.get("snapshots", [result])
    if args.all:
        # The network is named once, above the columns that it would otherwise widen.
        tags = [tag.partition("/") for tag in tagged(results[0])]
        rows = [["", *(label for _, _, label in tags)], ["step", *(name for name, _, _ in tags)]]
        rows += [[str(r["step"]), *map(_figure, tagged(r).values())] for r in results]
        sizes = [f"{r['protocol']['samples']['size']} px" for r in results]
        if len(set(sizes)) > 1:  # A model that grows. Only figures of one size compare.
            rows = [[*row, size] for row, size in zip(rows, ["", "size", *sizes], strict=True)]
    else:
        rows = [[tag, _figure(value)] for tag, value in tagged(result).items()]
    print(*_aligned([row for row in rows if any(row)]), sep="\n")
    print("", *_protocol(results[-1]["protocol"], one_model=not args.all), sep="\n")


def _figure(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _protocol(protocol: Mapping[str, Any], *, one_model: bool) -> Iterator[str]:
    samples = protocol["samples"]
    drawn = f"{samples['count']:,} from {samples.get('model') if one_model else 'each snapshot'}"
    rows = [
        ["samples", _pictures(samples) if "data" in samples else f"{drawn}, {samples['size']} px"],
        ["real", _pictures(protocol["real"])],
    ]
    for role in ("features", "matcher"):
        if network := protocol.get(role):
            facts = [network["network"], network["resizing"]]
            facts += [f"weights {digest[:12]}"] if (digest := network["weights_sha256"]) else []
            facts += [f"{network['distractors']} distractors"] if role == "matcher" else []
            rows.append([role, "; ".join(facts)])
    if network := protocol.get("perceptual"):
        rows.append(["perceptual", network["network"]])
    return _aligned([*rows, ["seed", str(protocol["seed"])]])


def _pictures(origin: Mapping[str, Any]) -> str:
    return f"{origin['count']:,} from {origin['data']} ({origin['split']}); {origin['resizing']}"
