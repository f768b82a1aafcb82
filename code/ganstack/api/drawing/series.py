"""From what a caller asks for to the list of pictures to draw."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from ganstack.api.configs import StrPath
from ganstack.api.prompts import (
    MAX_PICTURES,
    MAX_SEED,
    MAX_TRUNCATION,
    Codes,
    Controls,
    Prompts,
    checked_controls,
    checked_cutoff,
    make_prompts,
    number,
    read_controls,
    whole_number,
)
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt, Sampler
from ganstack.inference.shots import Draw, Shot

STRENGTH = 0.3
MAX_VARIATIONS = 100

Like = Image.Image | StrPath
"""A picture that ganstack drew, or its PNG file."""


@dataclass(frozen=True)
class Series:
    """`n` pictures of the first prompt, then `n` of the second, and so on."""

    prompts: Sequence[Prompt]
    n: int
    seed: int
    truncation: float
    own_noise: bool = False
    like: tuple[Draw, ...] = ()
    strength: float = 1.0
    controls: Mapping[int, float] = field(default_factory=dict)
    cutoff: int | None = None

    def __len__(self) -> int:
        return len(self.prompts) * self.n

    def __iter__(self) -> Iterator[Shot]:
        return (shot for position in range(len(self.prompts)) for shot in self.of(position))

    def of(self, position: int) -> Iterator[Shot]:
        """The shots of one prompt."""
        prompt, first = self.prompts[position], position * self.n * self.own_noise
        rest = self.truncation, self.like, self.strength, self.controls, self.cutoff
        return (Shot(prompt, self.seed, index, *rest) for index in range(first, first + self.n))


def make_series(
    sampler: Sampler,
    given: Prompts,
    n: int = 1,
    seed: int = 0,
    truncation: float | None = None,
    codes: Codes | None = None,
    own_noise: bool = False,
    like: Like | None = None,
    strength: float | None = None,
    controls: Controls | None = None,
    captions: Sequence[str] = (),
    truncation_cutoff: int | None = None,
) -> Series:
    """Checks the arguments of `Model.generate`. What they leave open follows `like`."""
    n, seed = whole_number("n", n, 1, MAX_PICTURES), whole_number("The seed", seed, 0, MAX_SEED)
    draws: tuple[Draw, ...] = ()
    usual, settings = 1.0, checked_controls(sampler, controls or {})
    if like is not None:
        info, name = _info(like), "The picture" if isinstance(like, Image.Image) else like
        try:
            own = f"{info['seed']}:{info['index']}:{info.get('strength', 1)}"
            usual = float(info["truncation"])
            if truncation_cutoff is None and "truncation_cutoff" in info:
                truncation_cutoff = int(info["truncation_cutoff"])
            codes = {c: int(info[c]) for c in sampler.codes if c in info} | dict(codes or {})
        except (KeyError, ValueError):
            raise GanstackError(
                f"{name} does not say how it was drawn. Give a picture just as `generate` or the "
                "playground made it; for any other, see `ganstack project`."
            ) from None
        draws = read_draws(str(name), f"{info['like']},{own}" if "like" in info else own)
        if sampler.controls and "controls" in info:
            settings = checked_controls(sampler, read_controls([info["controls"]])) | settings
        if given is None and "mix" in info:
            raise GanstackError(f"{name} is a mix of two prompts. Give one prompt with it.")
        if given is None and sampler.takes == "text":
            given = info.get("prompt") or None
    elif strength is not None:
        raise GanstackError("The strength is that of a variation. Name a picture with --like.")
    truncation = usual if truncation is None else truncation
    strength = STRENGTH if strength is None else strength
    return Series(
        make_prompts(sampler, given, codes, captions),
        n,
        seed,
        number("The truncation", truncation, MAX_TRUNCATION),
        own_noise,
        draws,
        number("The strength", strength, 1) if draws else 1.0,
        settings,
        checked_cutoff("The truncation cutoff", truncation_cutoff, sampler),
    )


def read_draws(name: str, text: object) -> tuple[Draw, ...]:
    """What `spelt` wrote."""
    if len(parts := str(text).split(",")) > MAX_VARIATIONS:
        raise GanstackError(f"{name} has been varied {MAX_VARIATIONS} times, which is the limit.")
    with suppress(ValueError):
        triples = (part.split(":") for part in parts)
        draws = tuple(Draw(int(seed), int(index), float(share)) for seed, index, share in triples)
        if all(0 <= a <= MAX_SEED and 0 <= b <= MAX_SEED and 0 <= c <= 1 for a, b, c in draws):
            return draws
    raise GanstackError(f"{name} names no picture's noise. Choose a picture again.")


def _info(like: Like) -> Mapping[Any, Any]:
    if isinstance(like, Image.Image):
        return like.info
    try:
        with Image.open(Path(like).expanduser(), formats=["PNG"]) as picture:
            return picture.info
    except (OSError, TypeError, ValueError, Image.DecompressionBombError):
        raise GanstackError(
            f"{like!s:.200}: there is no PNG picture here. Name one that ganstack drew."
        ) from None
