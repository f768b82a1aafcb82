"""Whether a generator has begun to copy its training pictures."""

from math import ceil

import torch
from torch import Tensor
from torch.nn import functional as F

from ganstack.data.loader import stream
from ganstack.inference.sampler import Sampler
from ganstack.training.recipe import Trainer
from ganstack.training.scores.samples import any_prompts

_SAMPLES, _CHUNK, _SIDE = 64, 16, 16
_VIEWS, _MOST_VIEWS = 16, 4096
"""Random crops and flips of each picture, and of all."""
_COPY = 0.5
"""Of a sample's median distance to the pictures. New photos of a flower are seldom this near."""


@torch.no_grad()
def copied_share(trainer: Trainer) -> float:
    """The share of its samples that are copies of a picture as training shows it."""
    ctx, sampler = trainer.ctx, trainer.trained()
    assert isinstance(sampler, Sampler)
    loader = ctx.loader({"real": trainer.fields["real"]}, "copies")
    batches = ceil(min(_MOST_VIEWS, _VIEWS * len(ctx.split)) / ctx.batch_size)
    real = torch.cat([_thumbnails(loader.batch(number)["real"]) for number in range(batches)])
    prompts = any_prompts(sampler, ctx.split, _SAMPLES, ctx.cfg.SEED)
    drawn = [
        _thumbnails(sampler.draw(prompts[first:][:_CHUNK], stream(ctx.cfg.SEED, "copies", first)))
        for first in range(0, _SAMPLES, _CHUNK)
    ]
    return float(are_copies(torch.cat(drawn), real).float().mean())


def are_copies(samples: Tensor, real: Tensor) -> Tensor:
    """Of rows of values. A copy is far nearer to one picture than to the rest.

    Nearness alone would not do: a blurred sample is near to all of them.
    """
    distances = torch.cdist(samples, real)
    return distances.amin(1) < _COPY * distances.median(1).values


def _thumbnails(pictures: Tensor) -> Tensor:
    pictures = pictures.float().cpu()
    if pictures.shape[1] == 4:  # The colours of clear pixels mean nothing.
        pictures = (pictures + 1) * (pictures[:, 3:] + 1) / 2
    return F.adaptive_avg_pool2d(pictures, _SIDE).flatten(1)
