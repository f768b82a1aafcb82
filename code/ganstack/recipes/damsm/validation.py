"""The matching losses on pictures that training does not see, and evaluate mode."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import torch

from ganstack.recipes.damsm.captions import Captions
from ganstack.recipes.damsm.losses import matching_losses, summed
from ganstack.recipes.damsm.model import DAMSM, encode_captions, gammas
from ganstack.recipes.damsm.settings import Settings
from ganstack.recipes.damsm.text import TextEncoder
from ganstack.toolkit import GanstackError, counted
from ganstack.toolkit.data import (
    Field,
    Loader,
    Pictures,
    PictureStore,
    Split,
    View,
    classes,
    open_data,
    picture_options,
    prepare,
    unseen_split,
)
from ganstack.toolkit.files import atomic
from ganstack.toolkit.sheets import save_png

log = logging.getLogger(__name__)


def pair_fields(
    cfg: Settings, split: Split, store: PictureStore, encoder: TextEncoder, flip: bool
) -> dict[str, Field]:
    return {
        "real": Pictures(store, flip=flip),
        "tokens": Captions(split, encoder.tokenise, cfg.TEXT.WORDS_NUM),
        "classes": classes(split, cfg.TRAIN.CLASS_MASK),
    }


def unseen_pairs(
    cfg: Settings, split: Split, encoder: TextEncoder, size: int, device: torch.device
) -> Loader | None:
    """The same batches each time, of the pictures that have captions. None if none has."""
    split = replace(split, records=[record for record in split.records if record.captions])
    if not split.records:
        return None
    split, [store] = prepare(split, [View(size)], picture_options(cfg))
    fields = pair_fields(cfg, split, store, encoder, flip=False)
    batch_size = min(cfg.TRAIN.BATCH_SIZE, len(split))
    return Loader(fields, len(split), batch_size, cfg.SEED, device, "validation")


@torch.no_grad()
def mean_losses(model: DAMSM, loader: Loader, batches: int) -> dict[str, float]:
    means = {"w_loss": 0.0, "s_loss": 0.0}
    for batch in map(loader.batch, counted(range(batches), "Validating")):
        seen, text = model.image_encoder(batch["real"]), encode_captions(model.text_encoder, batch)
        losses = summed(matching_losses(seen, text, batch["classes"], gammas(model.cfg)))
        for name in means:
            means[name] += float(losses[name]) / batches
    return means


def evaluate(cfg: Settings, model: DAMSM, weights: Path, out: Path | None) -> Path:
    split, size = unseen_split(open_data(cfg), model.assets, weights), model.cfg.largest_size
    loader = unseen_pairs(cfg, split, model.text_encoder, size, model.device)
    if loader is None:
        raise GanstackError(f"The {split.name} pictures have no captions. Add them.")
    if loader.batch_size == 1:
        log.warning("A batch of one pair has no wrong answers, so its losses are 0.")
    folder = (out or weights.with_suffix("")) / "valid"
    losses = mean_losses(model, loader, loader.steps_per_epoch)
    log.info("Word loss %.3f, sentence loss %.3f.", losses["w_loss"], losses["s_loss"])
    with atomic(folder / "losses.json") as partial:
        partial.write_text(json.dumps({"version": 1, "batch_size": loader.batch_size, **losses}))
    batch = loader.batch(0)
    save_png(model.attention_sheet(batch["real"], batch), folder / "attention_maps.png")
    return folder
