"""Which sinks a run has, and what its report reads."""

import os
from collections.abc import Sequence
from pathlib import Path

from ganstack.config import Config, Entry, build
from ganstack.engine.keys import COMMON
from ganstack.engine.run_folder import RunFolder
from ganstack.monitor.curves import curves_of
from ganstack.monitor.events import Broadcast, Sink
from ganstack.monitor.records import MetricsFile, PictureFiles, TensorBoard, read_metrics
from ganstack.monitor.report import Report, RunFiles, write_report
from ganstack.monitor.terminal import terminal
from ganstack.monitor.visdom import Visdom, server_address


def visdom_address(cfg: Config) -> str | None:
    """From the keys, or else from the environment variables of the same names."""
    names = os.environ.keys() & {"VISDOM_HOST", "VISDOM_PORT"}
    ambient = build(COMMON, {name: Entry(os.environ[name], "the environment") for name in names})
    host, port = cfg.VISDOM_HOST or ambient.VISDOM_HOST, cfg.VISDOM_PORT or ambient.VISDOM_PORT
    return server_address(host, port) if cfg.VISDOM or host or port else None


def open_sinks(run: RunFolder, start: int, visdom: str | None) -> Sink:
    name = run.path.resolve().name
    sinks = [
        MetricsFile(run.metrics, start),
        PictureFiles(run.images),
        TensorBoard(run.log, start),
        Report(lambda: _files(run, name), run.report),
    ]
    if visdom:
        sinks.append(Visdom(visdom, name, curves_of(read_metrics(run.metrics))))
    return Broadcast([*sinks, terminal()])


def compare_runs(folders: Sequence[Path], out: Path) -> None:
    runs = [RunFolder.existing(folder) for folder in folders]
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = list(map(str, folders))
    write_report([_files(run, name) for run, name in zip(runs, names, strict=True)], out)


def _files(run: RunFolder, name: str) -> RunFiles:
    return RunFiles(name, run.config, run.metrics, run.sheets(), run.panels())
