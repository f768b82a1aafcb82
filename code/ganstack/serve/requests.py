"""What one request to draw asks for, and the answer to it."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL.Image import Image

from ganstack.api.drawing.gallery import slug
from ganstack.api.drawing.series import STRENGTH, read_draws
from ganstack.api.pipeline import Pipeline
from ganstack.api.prompts import (
    MAX_PICTURES,
    MAX_SEED,
    MAX_TRUNCATION,
    Codes,
    checked_codes,
    checked_controls,
    checked_cutoff,
    make_prompts,
    number,
    read_controls,
    remarks,
    whole_number,
)
from ganstack.errors import GanstackError, suggestion
from ganstack.inference.sampler import Prompt, Sampler
from ganstack.inference.shots import Shot, spelt
from ganstack.sheets import png_bytes

MAX_COUNT = 16
MAX_CHARACTERS = 1000

_DEFAULTS: dict[str, Any] = {
    "prompt": None,
    "n": 1,
    "seed": 0,
    "index": 0,
    "truncation": 1,
    "truncation_cutoff": None,
    "codes": {},
    "controls": "",
    "to_prompt": None,
    "mix": 0,
    "like": None,
    "strength": STRENGTH,
    "explain": False,
}


@dataclass(frozen=True)
class DrawRequest:
    shots: list[Shot]
    to_prompt: Prompt | None
    mix: float
    explain: bool


class BadRequest(Exception):
    """It names the `field` at fault, if one is, so that the page can show the message beside it."""

    def __init__(self, message: str, field: str = "") -> None:
        self.answer = {"error": message} | ({"field": field} if field else {})


def read_request(body: object, sampler: Sampler, menu: Sequence[Prompt]) -> DrawRequest:
    """Check a JSON body. For a model that takes embeddings, a prompt is a position in `menu`."""
    if not isinstance(body, dict):
        raise BadRequest('Send a JSON object, such as {"prompt": "a red bird", "n": 4}.')
    for name in body.keys() - _DEFAULTS.keys():
        hint = suggestion(name[:40], _DEFAULTS) or f" The fields are {', '.join(_DEFAULTS)}."
        raise BadRequest(f"There is no field {name[:40]!r}.{hint}")
    fields = _DEFAULTS | {name: value for name, value in body.items() if value is not None}

    def read(name: str, check: Callable[..., Any], *limits: object) -> Any:
        try:
            return check(name, fields[name], *limits)
        except GanstackError as error:
            raise BadRequest(str(error), name) from None

    if not isinstance(fields["codes"], dict):
        raise BadRequest('codes takes an object, such as {"parent": 3}.', "codes")
    if not isinstance(fields["explain"], bool):
        raise BadRequest("explain takes true or false.", "explain")
    codes = read("codes", lambda _, given: checked_codes(sampler, given))
    controls = read("controls", _controls, sampler)
    n = read("n", whole_number, 1, MAX_COUNT)
    first = read("index", whole_number, 0, MAX_PICTURES - 1)
    seed = read("seed", whole_number, 0, MAX_SEED)
    truncation = read("truncation", number, MAX_TRUNCATION)
    cutoff = read("truncation_cutoff", checked_cutoff, sampler)
    if (mix := read("mix", number, 1)) and fields["to_prompt"] is None:
        raise BadRequest("mix is the share of to_prompt. Send that too, or leave mix out.", "mix")
    prompt = read("prompt", _prompt, codes, sampler, menu)
    other = (
        None if fields["to_prompt"] is None else read("to_prompt", _prompt, codes, sampler, menu)
    )
    if mix == 1:
        prompt, other, mix = other, prompt, 0
    like = () if fields["like"] is None else read("like", read_draws)
    strength = read("strength", number, 1) if like else 1.0
    rest = truncation, like, strength, controls, cutoff
    shots = [Shot(prompt, seed, index, *rest) for index in range(first, first + n)]
    return DrawRequest(shots, other, mix, fields["explain"])


def respond(asked: DrawRequest, pipeline: Pipeline) -> dict[str, Any]:
    prompts = [asked.shots[0].prompt, *([asked.to_prompt] if asked.to_prompt else [])]
    return {
        "pictures": [_picture(shot, asked, pipeline) for shot in asked.shots],
        "warning": remarks(pipeline.sampler, prompts),
    }


def _prompt(
    name: str, value: object, codes: Codes, sampler: Sampler, menu: Sequence[Prompt]
) -> Prompt:
    if menu:
        row = menu[whole_number(f"{name}, a row of the embeddings,", value, 0, len(menu) - 1)]
        return make_prompts(sampler, row.embedding, codes, [row.text])[0]
    if value is not None and not isinstance(value, str):
        raise GanstackError(f"{name} takes one sentence, as a string.")
    if value and len(value) > MAX_CHARACTERS:
        raise GanstackError(
            f"{name} has {len(value):,} characters, over the limit of {MAX_CHARACTERS:,}."
        )
    return make_prompts(sampler, value or None, codes)[0]


def _controls(name: str, value: object, sampler: Sampler) -> dict[int, float]:
    if not isinstance(value, str):
        raise GanstackError(f'{name} takes text, such as "0=1.5,3=-2".')
    return checked_controls(sampler, read_controls([value] if value else []))


def _picture(shot: Shot, asked: DrawRequest, pipeline: Pipeline) -> dict[str, Any]:
    inputs, metadata = pipeline.inputs(shot), shot.metadata()
    if asked.to_prompt and asked.mix:
        other = pipeline.inputs(replace(shot, prompt=asked.to_prompt))
        inputs = pipeline.between(inputs, other, asked.mix)
        metadata |= {"to_prompt": asked.to_prompt.text, "mix": str(asked.mix)}
    name = (slug(shot.prompt.text), "variation" * bool(shot.like), f"seed{shot.seed}_{shot.index}")
    answer = {
        "index": shot.index,
        **_encoded(pipeline.picture(inputs), **metadata),
        "file": "_".join(filter(None, name)) + ".png",
        "noise": spelt(shot.draws),
    }
    if asked.explain:
        answer["stages"] = [
            {"label": f"{place}: {_sides(stage)} px", **_encoded(stage)}
            for place, stage in enumerate(pipeline.stages(inputs), 1)
        ]
        # The words of a mix belong to neither sentence, so no label would be true.
        views = [] if asked.mix else pipeline.details(shot.prompt, inputs)
        answer["details"] = [{"label": label, **_encoded(view)} for label, view in views]
    return answer


def _sides(picture: Image) -> str:
    return " x ".join(map(str, dict.fromkeys(picture.size)))


def _encoded(picture: Image, **metadata: str) -> dict[str, Any]:
    png = base64.b64encode(png_bytes(picture, 1, **metadata)).decode()
    return {"png": png, "width": picture.width, "height": picture.height}
