"""`ganstack bench`: the speed and memory of a config on this device."""

import json
from argparse import SUPPRESS, Namespace, _SubParsersAction
from datetime import timedelta
from typing import Any

from ganstack.cli.model_flags import add_command, add_config_flags


def register(commands: _SubParsersAction) -> None:
    about = "measure how fast a config trains here, on a small part of its data; no run is written"
    parser = add_command(commands, "bench", run, about)
    add_config_flags(parser, "default: demo")
    flag = parser.add_argument
    flag("--data_dir", "--data-dir", default=SUPPRESS, metavar="DATA", help="replaces DATA_DIR")
    flag("--seconds", type=float, default=10, help="how long to measure (default: 10)")
    flag("--json", action="store_true", help="print the figures as JSON")


def run(args: Namespace) -> None:
    from ganstack.api.bench import bench
    from ganstack.config import assignments
    from ganstack.runtime.allocator import keep_large_blocks

    keep_large_blocks()
    changes = assignments(args.set) | ({"DATA_DIR": args.data_dir} if args.data_dir else {})
    changes |= {"RECIPE": args.recipe} if args.recipe else {}
    figures = bench(args.cfg or "demo", changes, args.gpu, args.seconds)
    print(json.dumps(figures) if args.json else _table(figures))


def _table(figures: dict[str, Any]) -> str:
    fastest, slowest = (1000 * seconds for seconds in figures["seconds_per_step_range"])
    ours, peak = figures["flops"] / 1e9, figures["matrix_product_flops"] / 1e9
    memory, length = figures["peak_bytes"], figures["run_seconds"]
    whole = "name the data with --data_dir to see it"
    if length is not None:
        whole = f"{timedelta(seconds=round(length))}, without snapshots or a prerequisite"
        whole = whole if figures["training_pictures"] else f"at most {whole}"
    phase = "" if figures["phase"] == "train" else f" at {figures['phase']}"
    rows = {
        "Step": f"{figures['pictures_per_step']} pictures{phase}; {figures['mode']}",
        "Speed": f"{figures['images_per_second']:,.1f} images/s "
        f"({fastest:,.1f} to {slowest:,.1f} ms a step)",
        "Peak memory": "unknown" if memory is None else f"{memory / 1e9:.2f} GB",
        "Arithmetic": f"{ours:,.0f} GFLOP/s, {ours / peak:.0%} of the {peak:,.0f} "
        "that this device can reach in the same precision",
        "Whole run": whole,
    }
    return "\n".join(f"{name:12} {text}" for name, text in rows.items())
