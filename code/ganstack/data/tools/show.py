"""A sheet of pictures with their captions, made by the same code that feeds training."""

from dataclasses import replace

import torch
from PIL import Image

from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import Loader, stream
from ganstack.data.pictures import Pictures
from ganstack.data.record import Split
from ganstack.sheets import sheet, to_picture

_DRAWS = 4


def show(split: Split, count: int, view: View, seed: int, options: PictureOptions) -> Image.Image:
    """`count` random records, each with one of its captions and a few random crops and flips."""
    rng = stream(seed, "show")
    chosen = sorted(rng.choice(len(split), min(count, len(split)), replace=False))
    sample = replace(split, records=[split.records[index] for index in chosen])
    sample, (store,) = prepare(sample, [view], replace(options, cache=False, skip_bad=True))
    field = {"real": Pictures(store, flip=options.flip)}
    loader = Loader(field, len(sample), len(sample), seed, torch.device("cpu"))
    rows: list[list[Image.Image]] = [[] for _ in sample.records]
    for position in range(_DRAWS):
        images = loader.batch(position)["real"]
        for index, image in zip(loader.indices(position), images, strict=True):
            rows[index].append(to_picture(image))
    captions = [
        record.captions[rng.integers(len(record.captions))] if record.captions else record.key
        for record in sample.records
    ]
    return sheet(list(zip(captions, rows, strict=True)))
