"""Evaluate mode: the `single` and `super` pictures, under the original's names."""

from pathlib import Path

from ganstack.recipes.stackgan2.settings import Settings
from ganstack.toolkit import Prompt, Sampler, counted, require_finite
from ganstack.toolkit.data import Split, evaluation_split, open_data, stream
from ganstack.toolkit.files import inside, number_in_name
from ganstack.toolkit.sheets import grid, save_png, to_picture
from ganstack.toolkit.text import all_prompts


def evaluate(cfg: Settings, sampler: Sampler, weights: Path, out: Path | None) -> Path:
    step = number_in_name(weights)
    root = out or weights.with_name(
        f"iteration_{weights.stem}" if step is None else f"iteration{step}"
    )
    return (_from_noise if sampler.takes == "nothing" else _from_text)(cfg, sampler, root)


def _from_text(cfg: Settings, sampler: Sampler, root: Path) -> Path:
    split = evaluation_split(open_data(cfg))
    kind = "super" if cfg.TEST.B_EXAMPLE else "single_samples"
    folder = root / kind / ("train" if split.name == "train" else "valid")
    draw_captions(cfg, sampler, split, folder)
    return folder


def draw_captions(cfg: Settings, sampler: Sampler, split: Split, folder: Path) -> None:
    items = list(zip(split.records, all_prompts(sampler, split), strict=True))
    for record, prompts in counted(items, "Drawing"):
        inputs = sampler.inputs(prompts, stream(cfg.SEED, record.key))
        if "z" in inputs:  # The captions share one.
            inputs["z"] = inputs["z"][:1].expand_as(inputs["z"])
        images = require_finite(sampler(inputs))
        size = images.shape[-1]
        if cfg.TEST.B_EXAMPLE:
            save_png(grid(images, 10), inside(folder, f"{record.key}_{size}.png"))
            continue
        for j, image in enumerate(images):
            save_png(to_picture(image), inside(folder, f"{record.key}_{size}_sentence{j}.png"))


def _from_noise(cfg: Settings, sampler: Sampler, root: Path) -> Path:
    # No data is read, but the original's path names the split that it would have opened.
    split = "test" if cfg.DATASET_NAME == "birds" else "train"
    folder = root / split / ("super" if cfg.TEST.B_EXAMPLE else "single")
    total, batch_size = cfg.TEST.SAMPLE_NUM, cfg.TRAIN.BATCH_SIZE
    for first in counted(range(0, total, batch_size), "Drawing"):
        images = sampler.draw([Prompt()] * min(batch_size, total - first), stream(cfg.SEED, first))
        pictures = [grid(images)] if cfg.TEST.B_EXAMPLE else map(to_picture, images)
        for index, picture in enumerate(pictures, first):
            save_png(picture, folder / f"{index}_{images.shape[-1]}.png")
    return folder
