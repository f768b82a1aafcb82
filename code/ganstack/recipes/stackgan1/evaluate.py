"""Evaluate mode: one picture for each test caption, under the original's names."""

import logging
from pathlib import Path

from ganstack.recipes.stackgan1.settings import Settings
from ganstack.toolkit import GanstackError, Prompt, Sampler, counted
from ganstack.toolkit.data import evaluation_split, open_data, stream
from ganstack.toolkit.files import atomic, read_embeddings
from ganstack.toolkit.sheets import save_png, to_picture
from ganstack.toolkit.text import all_prompts

log = logging.getLogger(__name__)


def evaluate(cfg: Settings, sampler: Sampler, weights: Path, out: Path | None) -> Path:
    folder, batch_size = out or weights.with_suffix(""), cfg.TRAIN.BATCH_SIZE
    prompts = _prompts(cfg, sampler)
    for first in counted(range(0, len(prompts), batch_size), "Drawing"):
        images = sampler.draw(prompts[first : first + batch_size], stream(cfg.SEED, first))
        for index, image in enumerate(images, first):
            save_png(to_picture(image), folder / f"{index}.png")
    if any(prompt.text for prompt in prompts):
        lines = "".join(" ".join(prompt.text.split()) + "\n" for prompt in prompts)
        with atomic(folder / "captions.txt") as partial:
            partial.write_text(lines, encoding="utf-8")
    return folder


def _prompts(cfg: Settings, sampler: Sampler) -> list[Prompt]:
    """The original's captions file, which needs no pictures beside it, or else the test split."""
    file = Path(cfg.DATA_DIR, "test", "val_captions.t7")
    if not cfg.DATA_DIR or not file.exists():
        split = evaluation_split(open_data(cfg))
        return [prompt for prompts in all_prompts(sampler, split) for prompt in prompts]
    rows, captions = read_embeddings(file)
    log.info("Captions: %s, with %d.", file, len(rows))
    if sampler.takes == "embedding":
        texts = captions or [""] * len(rows)
        return [Prompt(text, row) for text, row in zip(texts, rows, strict=True)]
    if not captions:
        raise GanstackError(
            f"{file}: it has no raw_txt, and this model reads text with its own encoder. "
            "Add the captions, or move the file away to draw the test split."
        )
    return [Prompt(text) for text in captions]
