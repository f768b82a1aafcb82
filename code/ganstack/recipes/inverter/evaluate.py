"""Real pictures beside their reconstructions, at snapshots and in evaluate mode."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from ganstack.recipes.inverter.model import Inverter
from ganstack.recipes.inverter.settings import Settings
from ganstack.toolkit.data import (
    Split,
    centre_crops,
    open_data,
    picture_options,
    prepare,
    stream,
    unseen_split,
)
from ganstack.toolkit.files import inside
from ganstack.toolkit.losses import psnr
from ganstack.toolkit.sheets import save_png, sheet, to_picture

log = logging.getLogger(__name__)


def reconstructions(
    cfg: Settings, inverter: Inverter, split: Split, most: int
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """The key, picture and reconstruction of the same few usable records in every run."""
    chosen = sorted(stream(0, "reconstructions").permutation(len(split))[:most])
    few = replace(split, records=[split.records[index] for index in chosen])
    options = replace(
        picture_options(inverter.cfg), cache=False, skip_bad=True, workers=cfg.WORKERS
    )
    few, [store] = prepare(few, [inverter.view], options)
    for index, record in enumerate(few.records):
        real = centre_crops(store, [index]).to(inverter.device) / 127.5 - 1
        yield record.key, real, inverter.reconstruct(real)


def evaluate(cfg: Settings, inverter: Inverter, weights: Path, out: Path | None) -> Path:
    folder = out or weights.with_name(f"reconstructions_{weights.stem}")
    split, scores = unseen_split(open_data(cfg), inverter.assets, weights), []
    for key, real, fake in reconstructions(cfg, inverter, split, cfg.TEST.SAMPLE_NUM):
        pair = sheet([("", [to_picture(real[0]), to_picture(fake[0])])])
        save_png(pair, inside(folder, f"{key}.png"))
        scores.append(float(psnr(fake, real)))
    log.info("Mean PSNR of %d reconstructions: %.1f dB.", len(scores), sum(scores) / len(scores))
    return folder
