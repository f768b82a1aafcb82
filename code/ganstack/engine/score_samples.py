"""A model's samples as a set of pictures to score. They are drawn as they are read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ganstack.data.loader import stream
from ganstack.data.record import Split
from ganstack.engine.sampler import Prompt, Sampler, prompts_from
from ganstack.errors import GanstackError
from ganstack.metrics.pictures import CHUNK, PictureSet
from ganstack.metrics.scorer import REPEATS
from ganstack.metrics.text_match import Caption
from ganstack.progress import counted

_MOST_REPEATED = 250


def can_prompt(sampler: Sampler, split: Split) -> bool:
    if sampler.takes == "embedding":
        return split.embeddings(sampler.cfg.EMBEDDING_TYPE) is not None
    return sampler.takes == "nothing" or split.has_captions


def samples_of(
    sampler: Sampler, split: Split, count: int, seed: int, origin: Mapping[str, Any]
) -> tuple[PictureSet, PictureSet | None]:
    """`count` samples, for the captions of `split` in turn; and some prompts drawn repeatedly."""
    rows = [n for n, r in enumerate(split.records) if r.captions or sampler.takes != "text"]
    if not rows:
        raise GanstackError(
            f"This model draws from text, and the real pictures ({split.name}) have no captions. "
            "Give --real data with captions, or score a folder of its samples."
        )
    if count % len(rows):  # Data is often in order of class, and a part must not favour any.
        rows = stream(seed, "score", "order").permutation(rows).tolist()
    rows = [rows[number % len(rows)] for number in range(count)]
    prompts = prompts_from(sampler, split, rows, seed)
    size = sampler.draw(prompts[:1], stream(seed, "score", "size")).shape[-1]
    captions = [
        Caption(prompt.text, split.records[row].captions) if prompt.text else None
        for prompt, row in zip(prompts, rows, strict=True)
    ]
    samples = PictureSet(
        count,
        size,
        lambda: _draw(sampler, prompts, seed, "samples"),
        {**origin, "count": count, "size": size},
        captions,
    )
    if sampler.takes == "nothing":
        return samples, None
    # A quarter as many pictures again.
    some = min(_MOST_REPEATED, max(2, count // (4 * REPEATS)))
    repeated = [prompt for prompt in prompts[:: count // some][:some] for _ in range(REPEATS)]
    repeats = replace(
        samples,
        count=len(repeated),
        chunks=lambda: _draw(sampler, repeated, seed, "repeats"),
        captions=(),
    )
    return samples, repeats


def _draw(sampler: Sampler, prompts: Sequence[Prompt], seed: int, purpose: str) -> Iterator[Tensor]:
    """In 8 bits, as their files would hold them."""
    for first in counted(range(0, len(prompts), CHUNK), "Scoring"):
        images = sampler.draw(prompts[first : first + CHUNK], stream(seed, "score", purpose, first))
        yield (images.float().add(1) * 127.5).clamp(0, 255).to(torch.uint8)
