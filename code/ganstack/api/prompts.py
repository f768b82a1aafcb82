"""From what a caller asks for to checked prompts and numbers."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real

import numpy as np
from torch import Tensor

from ganstack.data.loader import stream
from ganstack.data.reading.tables import clean_captions
from ganstack.errors import GanstackError, suggestion
from ganstack.inference.capabilities import slots_of
from ganstack.inference.sampler import TAKES_NO_TEXT, Prompt, Sampler
from ganstack.text.encoder import describe_lost_text
from ganstack.text.tokens import words

MAX_PICTURES = 1_000_000
MAX_SEED = 2**63 - 1
MAX_TRUNCATION = 2
MAX_CONTROL = 10

_LISTED = 12

Prompts = str | Iterable[str] | np.ndarray | Tensor | None
"""One sentence, several, embeddings with one row for each, or nothing."""
Codes = Mapping[str, int | str]
"""The position of each code's value, or its name."""
Controls = Mapping[int, float]
"""The value of each control that is set, by its number."""


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise GanstackError(
            f"{name} is {value!r:.40}, but takes a whole number from {least} to {most}."
        )
    return int(value)


def number(name: str, value: object, most: float, least: float = 0) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or value < least or not value <= most:
        raise GanstackError(f"{name} is {value!r:.40}, but takes a number from {least} to {most}.")
    return float(value)


def make_prompts(
    sampler: Sampler,
    given: Prompts,
    codes: Codes | None = None,
    captions: Sequence[str] = (),
) -> list[Prompt]:
    """At least one prompt that `sampler` can take. `captions` label the rows of embeddings."""
    fixed = checked_codes(sampler, codes or {})
    if isinstance(given, Tensor):
        given = given.detach().float().cpu().numpy()
    if isinstance(given, np.ndarray) and given.dtype.kind in "fiu":
        rows = _embeddings(sampler, given)
        labels = captions if len(captions) == len(rows) else [""] * len(rows)
        return [Prompt(label, row, fixed) for label, row in zip(labels, rows, strict=True)]
    texts = _texts(given)
    if sampler.takes == "embedding":
        raise GanstackError(TAKES_NO_TEXT)
    if sampler.takes == "text" and not texts:
        raise GanstackError('This model draws from text. Give it a prompt, such as "a red bird".')
    return [Prompt(text, None, fixed) for text in texts or [""]]


def remarks(sampler: Sampler, prompts: Sequence[Prompt]) -> str:
    """All that the model will lose of these prompts, as one warning. Empty if it loses nothing."""
    if sampler.takes == "nothing" and any(prompt.text for prompt in prompts):
        hint = " Name a class with --class." if "class" in sampler.codes else ""
        return f"This model was trained without text, so it ignores the prompt.{hint}"
    notes = sampler.review(prompts)
    suspects = (p for p in prompts if sampler.takes == "text" and (notes or not words(p.text)))
    if lost := next((prompt for prompt in suspects if _says_nothing(sampler, prompt)), None):
        verdict = f"No word of {lost.text[:60]!r} is known, so its pictures do not follow it."
        notes = [verdict, *notes]
    return " ".join(notes)


def _says_nothing(sampler: Sampler, prompt: Prompt) -> bool:
    if found := words(prompt.text):
        return all(
            describe_lost_text([word], 0, "")[0] in sampler.review([Prompt(word)]) for word in found
        )
    # Some encoders read signs and emoji.
    own, blank = (sampler.condition([each], stream(0)) for each in (prompt, Prompt()))
    return all(own[name].equal(blank[name]) for name in own)


def _texts(given: object) -> list[str]:
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts: list[str] = []
    for position, item in enumerate(items, 1):
        if not isinstance(item, str):
            raise GanstackError(
                f"Prompt {position} is of type {type(item).__name__}. "
                "Give sentences as strings, or embeddings as one array."
            )
        # Cleaned as captions are, so that a typed prompt and a line of a file draw alike.
        if not (cleaned := clean_captions([item], f"Prompt {position}")):
            raise GanstackError(f"Prompt {position} is empty. Describe a picture, or leave it out.")
        texts += cleaned
    return texts


def _embeddings(sampler: Sampler, array: np.ndarray) -> np.ndarray:
    if sampler.takes != "embedding":
        wanted = "a list of sentences" if sampler.takes == "text" else "no prompt"
        raise GanstackError(f"This model does not take embeddings. Give it {wanted}.")
    if not array.ndim or not array.size:
        raise GanstackError(
            "Embeddings need one row of numbers for each prompt, and these have none."
        )
    rows = array.reshape(-1, array.shape[-1]).astype(np.float32, copy=False)
    if not (finite := np.isfinite(rows).all(1)).all():
        raise GanstackError(
            f"Embedding {finite.argmin() + 1} holds values that are not finite. Encode it again."
        )
    return rows


def checked_codes(sampler: Sampler, codes: Codes) -> dict[str, int]:
    for name in codes:
        if name not in sampler.codes:
            has = f"Its codes are {', '.join(sampler.codes)}." if sampler.codes else "Leave it out."
            raise GanstackError(f"This model has no {name!s:.40} code. {has}")
    return {name: _code(sampler, name, value) for name, value in codes.items()}


def checked_cutoff(name: str, value: object, sampler: Sampler) -> int | None:
    if value is None:
        return None
    if not (slots := slots_of(sampler)):
        raise GanstackError(
            f"A {sampler.cfg.RECIPE} model has no styles, so its truncation has no cutoff. "
            "Leave it out."
        )
    return whole_number(name, value, 0, slots)


def require_controls(sampler: Sampler) -> Sampler:
    if not sampler.controls:
        raise GanstackError(
            "This model has no controls. Find some in it with "
            "`ganstack --cfg directions --set TRAIN.NET_G=MODEL`, and use that run."
        )
    return sampler


def checked_controls(sampler: Sampler, controls: Controls) -> dict[int, float]:
    if not isinstance(controls, Mapping):
        raise GanstackError("Controls take a value for each number, such as {0: 1.5}.")
    last = require_controls(sampler).controls - 1 if controls else 0
    return {
        whole_number("A control", n, 0, last): number(f"Control {n}", v, MAX_CONTROL, -MAX_CONTROL)
        for n, v in controls.items()
    }


def read_controls(texts: Iterable[str]) -> dict[int, float]:
    """Each is one setting or several, as in `0=1.5,3=-2`."""
    controls = {}
    for setting in (part for text in texts for part in text.split(",")):
        control, _, value = setting.partition("=")
        try:
            controls[int(control)] = float(value)
        except ValueError:
            raise GanstackError(
                f"{setting!r:.40} sets no control. Give its number and a value, as in 0=1.5."
            ) from None
    return controls


def _code(sampler: Sampler, name: str, value: int | str) -> int:
    if not (names := sampler.code_names.get(name)) or not isinstance(value, str):
        return whole_number(f"The {name} code", value, 0, sampler.codes[name] - 1)
    if value in names:
        return names.index(value)
    if (wanted := value.strip().casefold()) in (folded := [each.casefold() for each in names]):
        return folded.index(wanted)
    some = ", ".join(names[:_LISTED]) + ", ..." * (len(names) > _LISTED)
    raise GanstackError(
        f"This model has no {name} {value!r:.40}.{suggestion(value[:40], names)} It has {some}."
    )
