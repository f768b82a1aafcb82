"""Which sinks a run has, and what its report reads."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from ganstack.config import Config, Entry
from ganstack.monitor.curves import curves_of
from ganstack.monitor.events import Broadcast, Sink
from ganstack.monitor.records import MetricsFile, PictureFiles, read_metrics
from ganstack.monitor.report import Report, RunFiles, write_report
from ganstack.monitor.tensorboard import TensorBoard
from ganstack.monitor.terminal import terminal
from ganstack.monitor.visdom import Visdom, server_address
from ganstack.storage.run_folder import RunFolder


def visdom_address(cfg: Config) -> str | None:
    """From the keys, or else from the environment variables of the same names."""
    names = os.environ.keys() & {"VISDOM_HOST", "VISDOM_PORT"}
    ambient = Config.parse({name: Entry(os.environ[name], "the environment") for name in names})
    host, port = cfg.VISDOM_HOST or ambient.VISDOM_HOST, cfg.VISDOM_PORT or ambient.VISDOM_PORT
    return server_address(host, port) if cfg.VISDOM or host or port else None


def open_sinks(run: RunFolder, start: int, visdom: str | None, *, unfinished: bool = False) -> Sink:
    """With `unfinished`, the snapshot of step `start` is about to be taken again."""
    name = run.path.resolve().name
    files = Broadcast(
        [
            MetricsFile(run.metrics),
            PictureFiles(run.images),
            TensorBoard(run.log),
            Report(lambda: _files(run, name), run.report),
        ]
    )
    files.rewind(start, _losses_at(run, start) if unfinished else None)
    live = [Visdom(visdom, name, curves_of(read_metrics(run.metrics)))] if visdom else []
    return Broadcast([files, *live, terminal()])


def _losses_at(run: RunFolder, step: int) -> dict[str, float]:
    """A run's first row holds losses. Rows that share no tag with it come from snapshots."""
    rows = list(read_metrics(run.metrics))
    for row in (row for row in rows if row["step"] == step):
        if len(row.keys() & rows[0].keys()) > 1:
            return {tag: math.nan if v is None else v for tag, v in row.items() if tag != "step"}
    return {}


def compare_runs(folders: Sequence[Path], out: Path) -> None:
    runs = [RunFolder.existing(folder) for folder in folders]
    write_report([_files(run, run.path.resolve().name) for run in runs], out)


def _files(run: RunFolder, name: str) -> RunFiles:
    return RunFiles(name, run.config, run.metrics, run.sheets(), run.panels())
