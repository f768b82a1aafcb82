"""Clustering a data set by the codes of a model, and the table of the result."""

import csv
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ganstack.api.configs import ConfigSource, StrPath, gpu_ids
from ganstack.api.model import read_model
from ganstack.api.prompts import MAX_SEED, whole_number
from ganstack.config import entries_of
from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import stream
from ganstack.data.record import Dataset, Record, Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import describe
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.inference.capabilities import Classifier
from ganstack.metrics.agreement import matched_accuracy, normalised_mutual_information
from ganstack.recipes import configure, recipes_that_can
from ganstack.runtime.devices import choose_device
from ganstack.training.context import picture_options

log = logging.getLogger(__name__)

MAX_STEPS = 10_000_000
MAX_CLUSTERS = 10_000
_RESTARTS = 10


@dataclass(frozen=True)
class Agreement:
    """Of the clusters with the labels, over the pictures that have one."""

    pictures: int
    classes: int
    nmi: float
    accuracy: float


@dataclass(frozen=True)
class Clustering:
    folder: Path
    """The table names pictures from here, so that it says nothing of this machine."""
    records: Sequence[Record]
    class_names: Mapping[int, str]
    clusters: np.ndarray
    codes: Mapping[str, np.ndarray]

    def agreement(self) -> Agreement | None:
        """None unless the pictures are of two classes or more."""
        rows = [row for row, record in enumerate(self.records) if record.label is not None]
        labels = np.array([self.records[row].label for row in rows])
        if (classes := len(np.unique(labels))) < 2:
            return None
        pair = self.clusters[rows], labels
        return Agreement(
            len(rows), classes, normalised_mutual_information(*pair), matched_accuracy(*pair)
        )

    def write(self, file: Path) -> None:
        # Excel takes a file for UTF-8 only if it has a byte order mark.
        with file.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as text:
            table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
            table.writerow(["picture", "cluster", *self.codes, "class"])
            numbers = np.column_stack([self.clusters, *self.codes.values()]).tolist()
            for record, row in zip(self.records, numbers, strict=True):
                label = record.label
                kind = "" if label is None else self.class_names.get(label, str(label))
                name = re.sub(rf"^{re.escape(str(self.folder))}[/\\]", "", record.picture.name)
                table.writerow([_as_text(name), *row, _as_text(kind)])


def cluster(
    model: StrPath,
    pictures: StrPath,
    out: Path,
    *,
    steps: int,
    clusters: int | None = None,
    split: str | None = None,
    seed: int = 0,
    cfg: ConfigSource | None = None,
    gpu: int | str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Clustering:
    """Do what `ganstack cluster` does. DATA keys among `overrides` apply to `pictures`."""
    whole_number("--steps", steps, 0, MAX_STEPS)
    whole_number("The seed", seed, 0, MAX_SEED)
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise GanstackError(f"{out}: the table is a CSV file. Give --out a name ending in .csv.")
    for_data = {k: v for k, v in (overrides or {}).items() if k.upper().startswith("DATA.")}
    for_model = {k: v for k, v in (overrides or {}).items() if k not in for_data}
    sampler = _classifier(model, cfg, for_model)
    if not steps and not sampler.has_classifiers:
        raise GanstackError(
            f"{model} comes without its classifiers, so --steps 0 leaves nothing to cluster with. "
            "Leave --steps out, or put netD1.pth and netD2.pth beside the generator's .pth file."
        )
    count = sampler.class_count if clusters is None else clusters
    whole_number("--clusters", count, 2, MAX_CLUSTERS)
    device = choose_device(gpu_ids(gpu), insist=True)

    options = _picture_options(sampler, for_data)
    data = open_dataset(Path(pictures).expanduser(), skip_unread=options.skip_bad)
    log.info("Data: %s", describe(data))
    chosen, [store] = prepare(
        _choose(data, split), [View(sampler.size)], options, problems=data.problems
    )
    if len(chosen) <= count:
        raise GanstackError(
            f"{data.location}: {count} clusters need more pictures than the {len(chosen)} here. "
            "Give more pictures, or ask for fewer groups with --clusters."
        )
    with atomic(out) as partial:
        partial.touch()  # If the folder cannot be written, say so before the long work.
        reading = sampler.to(device).classify(store, steps, seed)
        groups = k_means(reading.features, count, seed)
        folder = data.location if data.location.is_dir() else data.location.parent
        result = Clustering(folder, chosen.records, data.class_names, groups, reading.codes)
        result.write(partial)
    return result


def k_means(features: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's cluster, of at most `count`. They are numbered from the largest down."""
    from scipy.cluster.vq import kmeans, vq

    centres, _ = kmeans(features, count, _RESTARTS, seed=stream(seed, "k-means"))
    nearest, _ = vq(features, centres)
    return np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest]


def _classifier(
    path: StrPath, cfg: ConfigSource | None, overrides: Mapping[str, Any]
) -> Classifier:
    trained = read_model(path, cfg, overrides)
    if not isinstance(trained, Classifier):
        raise GanstackError(
            f"{path} is a {trained.cfg.RECIPE} model, which cannot learn the codes that "
            f"clustering needs. {recipes_that_can(Classifier)}"
        )
    return trained


def _choose(data: Dataset, name: str | None) -> Split:
    if name is None:
        splits = list(data.splits.values())
        return replace(splits[0], name="whole", records=[r for s in splits for r in s.records])
    if name not in data.splits:
        raise GanstackError(f"{data.location}: it has no {name} split. Leave out --split.")
    return data.splits[name]


def _picture_options(sampler: Classifier, changes: Mapping[str, Any]) -> PictureOptions:
    """Pictures are framed as in training: padded or cropped, and around their boxes."""
    trained = sampler.cfg
    framing = {"DATA.PAD": trained.DATA.PAD, "DATA.BACKGROUND": trained.DATA.BACKGROUND}
    cfg = configure(entries_of({"RECIPE": trained.RECIPE, **framing, **changes}, "--set"))
    return picture_options(cfg)


def _as_text(name: str) -> str:
    """An apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
