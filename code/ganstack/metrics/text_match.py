"""Whether pictures show what their captions say: R-precision (Xu et al., 2018) and similarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

DISTRACTORS = 99


@dataclass(frozen=True, slots=True)
class Caption:
    text: str
    own: Sequence[str]
    """Every caption of its picture. None of these is a distractor, even if another shares it."""


def caption_pool(captions: Sequence[Caption], others: Sequence[Caption] = ()) -> list[str]:
    """The distinct texts to encode: the true ones, and more if they are too few to distract."""
    pool = dict.fromkeys(caption.text for caption in captions)
    enough = DISTRACTORS + max(len(caption.own) for caption in captions)
    for text in chain.from_iterable(caption.own for caption in (*others, *captions)):
        if len(pool) >= enough:
            break
        pool[text] = None
    return list(pool)


def distractors_in(pool: Sequence[str], captions: Sequence[Caption]) -> int:
    """How many distractors every one of `captions` can have."""
    known = set(pool)
    return min(DISTRACTORS, len(pool) - max(len(known.intersection(c.own)) for c in captions))


def r_precision(
    pictures: Tensor,
    captions: Sequence[Caption],
    texts: dict[str, Tensor],
    distractors: int,
    rng: np.random.Generator,
) -> float:
    """The share of pictures that are nearer their caption than any of some others in `texts`."""
    numbers = {text: number for number, text in enumerate(texts)}
    vectors, hits = F.normalize(torch.stack(list(texts.values()))), 0
    for picture, caption in zip(pictures, captions, strict=True):
        own = {numbers[text] for text in caption.own if text in numbers}
        drawn = rng.choice(len(texts), distractors + len(own), replace=False).tolist()
        wrong = [number for number in drawn if number not in own][:distractors]
        nearness = vectors[[numbers[caption.text], *wrong]] @ picture
        hits += bool(nearness[0] > nearness[1:].max())
    return hits / len(pictures)


def similarity(pictures: Tensor, captions: Sequence[Caption], texts: dict[str, Tensor]) -> float:
    """The mean cosine between a picture and its caption."""
    vectors = torch.stack([texts[caption.text] for caption in captions])
    return float(F.cosine_similarity(pictures, vectors).mean())
