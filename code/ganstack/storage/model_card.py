"""The README of a model that is ready for Hugging Face."""

import re
import shlex
from collections.abc import Sequence

import yaml

from ganstack.storage.model_file import ModelFile

SAMPLES = "samples.png"

_TASKS = {"text": "text-to-image", "nothing": "unconditional-image-generation"}


def model_card(model: ModelFile, name: str, takes: str | None, prompts: Sequence[str]) -> str:
    """`takes` is None if it cannot draw. Whatever a user wrote stands inside a code block."""
    recipe, name = model.config["RECIPE"], re.sub(r"[^A-Za-z0-9.-]+", "-", name)
    header = {"library_name": "ganstack", "tags": ["gan", recipe]}
    if takes in _TASKS:
        header["pipeline_tag"] = _TASKS[takes]
    parts = [
        f"---\n{yaml.safe_dump(header)}---",
        f"# {name}",
        f"A model of ganstack's `{recipe}` recipe. Loading it runs no code from this repository.",
    ]
    if prompts:
        parts += ["## Samples", f"![Samples]({SAMPLES})", "The first of seed 0, not chosen by eye."]
    if any(prompts):
        parts += ["The prompt of each row:", _block("text", "\n".join(prompts))]
    if takes in _TASKS:
        words = [prompts[0] if prompts else "your prompt"] if takes == "text" else []
        call = ", ".join([*map(repr, words), "n=8"])
        command = ["ganstack", "generate", f"OWNER/{name}", "-n", "8"]
        parts += [
            "## Use",
            "OWNER is the account that holds this repository.",
            _block("sh", shlex.join(command + ["--"] * any(w[0] == "-" for w in words) + words)),
            _block("python", f'import ganstack\n\nganstack.load("OWNER/{name}").generate({call})'),
        ]
    settings = yaml.safe_dump(model.config, sort_keys=False, allow_unicode=True)
    return "\n\n".join([*parts, "## Settings", _block("yaml", settings.rstrip())]) + "\n"


def _block(language: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
