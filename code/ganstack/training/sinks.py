"""Which sinks a run has, and what its report reads."""

import math
import os

from ganstack.config import Config, Entry
from ganstack.monitor.curves import curves_of, losses_and_scores
from ganstack.monitor.events import Broadcast, Sink
from ganstack.monitor.records import MetricsFile, PictureFiles, read_metrics
from ganstack.monitor.report import Report, RunFiles
from ganstack.monitor.tensorboard import TensorBoard
from ganstack.monitor.terminal import terminal
from ganstack.monitor.visdom import Visdom, server_address
from ganstack.storage.run_folder import RunFolder
from ganstack.storage.score_history import best_of, deciding_curve
from ganstack.training.scores.verdicts import best_snapshot, is_learning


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
            Report(lambda: run_files(run), run.report),
        ]
    )
    files.rewind(start, _losses_at(run, start) if unfinished else None)
    live = [Visdom(visdom, name, curves_of(read_metrics(run.metrics)))] if visdom else []
    return Broadcast([files, *live, terminal(run.report)])


def _losses_at(run: RunFolder, step: int) -> dict[str, float]:
    """A run's first row holds losses. Rows that share no tag with it come from snapshots."""
    rows = list(read_metrics(run.metrics))
    for row in (row for row in rows if row["step"] == step):
        if len(row.keys() & rows[0].keys()) > 1:
            return {tag: math.nan if v is None else v for tag, v in row.items() if tag != "step"}
    return {}


def run_files(run: RunFolder) -> RunFiles:
    rows = list(read_metrics(run.scores))
    losses, scores = losses_and_scores(list(read_metrics(run.metrics)))
    best = best_of(rows)
    return RunFiles(
        name=run.path.resolve().name,
        config=run.config,
        losses=losses,
        scores=scores,
        sheets=run.sheets(),
        sheets_are_real=any("figures" in row["protocol"] for row in rows),
        real=run.real_sheet,
        panels=run.panels(),
        learning=is_learning(rows, scores),
        best=best_snapshot(rows),
        best_step=best["step"] if best else None,
        best_by=deciding_curve(rows)[0] if rows else "",
    )
