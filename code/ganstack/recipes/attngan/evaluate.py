"""Evaluate mode: validation and example sampling, under the original's names."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import torch

from ganstack.recipes.attngan.networks import Drawing
from ganstack.recipes.attngan.sampler import AttnGANSampler
from ganstack.recipes.attngan.settings import Settings
from ganstack.recipes.damsm.attention_pictures import attention_strip
from ganstack.recipes.damsm.captions import pick, shorten
from ganstack.toolkit import GanstackError, Prompt, counted, require_finite
from ganstack.toolkit.data import evaluation_split, open_data, stream
from ganstack.toolkit.files import inside, read_text
from ganstack.toolkit.sheets import save_png, to_picture
from ganstack.toolkit.text import all_prompts, words

log = logging.getLogger(__name__)

EXAMPLES = "example_filenames.txt"
_MAX_BYTES = 10_000_000
_BATCH = 16


class Job(NamedTuple):
    name: str
    """Decides its noise, and begins the names of its files."""
    text: str
    tokens: list[int]


def evaluate(cfg: Settings, sampler: AttnGANSampler, weights: Path, out: Path | None) -> Path:
    root, listing = out or weights.with_suffix(""), Path(cfg.DATA_DIR) / EXAMPLES
    own = sampler.cfg.replace({"GAN.TILED_MASK": cfg.GAN.TILED_MASK})
    sampler = AttnGANSampler(own, sampler.assets, sampler.text_encoder, sampler.generator).eval()
    if not cfg.B_VALIDATION:
        if listing.is_file():
            return _examples(cfg, sampler, read_examples(listing), root)
        log.info("There is no %s, so the data's own captions are drawn.", listing)
    return _validation(cfg, sampler, root)


def _validation(cfg: Settings, sampler: AttnGANSampler, root: Path) -> Path:
    split, jobs = evaluation_split(open_data(cfg)), []
    for record, prompts in zip(split.records, all_prompts(sampler, split), strict=True):
        rng = stream(cfg.SEED, "caption", record.key)
        text = pick([prompt.text for prompt in prompts], rng)
        tokens = shorten(sampler.text_encoder.tokenise(text), cfg.TEXT.WORDS_NUM, rng)
        jobs.append(Job(record.key, text, tokens))
    folder = root / ("train" if split.name == "train" else "valid") / "single"
    for job, drawing, row in _draw(cfg, sampler, jobs, cfg.TRAIN.BATCH_SIZE):
        path = inside(folder, f"{job.name}_s-1.png")
        save_png(to_picture(drawing.images[-1][row]), path, caption=job.text)
    return folder


def _examples(
    cfg: Settings, sampler: AttnGANSampler, files: dict[str, list[str]], root: Path
) -> Path:
    encoder = sampler.text_encoder
    for remark in sampler.review([Prompt(text) for texts in files.values() for text in texts]):
        log.warning(remark)
    for name, texts in files.items():
        jobs = [
            Job(f"{name}/0_s_{j}", text, encoder.tokenise(text)[: sampler.length])
            for j, text in enumerate(texts)
        ]
        for job, drawing, row in _draw(cfg, sampler, jobs, len(jobs)):
            pictures = {f"g{k}": to_picture(images[row]) for k, images in enumerate(drawing.images)}
            labels = encoder.labels(job.tokens or [0])
            for k, (images, maps) in enumerate(drawing.attended()):
                pictures[f"a{k}"] = attention_strip(images[row], maps[row], labels)
            for ending, picture in pictures.items():
                save_png(picture, inside(root, f"{job.name}_{ending}.png"), caption=job.text)
    return root


def _draw(
    cfg: Settings, sampler: AttnGANSampler, jobs: Sequence[Job], original_batch: int
) -> Iterator[tuple[Job, Drawing, int]]:
    """Each job with its batch and row. Only under the tiled mask do those change its picture."""
    size = original_batch if cfg.GAN.TILED_MASK else _BATCH
    for first in counted(range(0, len(jobs), size), "Drawing"):
        batch = sorted(jobs[first : first + size], key=lambda job: -len(job.tokens))
        longest = max(1, len(batch[0].tokens))
        inputs = sampler.text_encoder.read([job.tokens for job in batch], longest)._asdict()
        for name, shape in sampler.noise.items():
            rows = [stream(cfg.SEED, name, job.name).standard_normal(shape) for job in batch]
            inputs[name] = torch.from_numpy(np.stack(rows)).to(sampler.device, torch.float32)
        drawing = sampler.drawing(inputs)
        require_finite(drawing.images[-1])
        yield from ((job, drawing, row) for row, job in enumerate(batch))


def read_examples(listing: Path) -> dict[str, list[str]]:
    """The captions of each file that `listing` names, by the last part of that name."""
    files: dict[str, list[str]] = {}
    sources: dict[str, Path] = {}
    for number, line in enumerate(read_text(listing, _MAX_BYTES).splitlines(), 1):
        if not (name := line.strip().replace("\\", "/")):
            continue
        place, name = f"{listing}, line {number}", name.removesuffix(".txt")
        path, folder = listing.parent / f"{name}.txt", PurePosixPath(name).name
        if not path.is_file():
            raise GanstackError(f"{place}: there is no {path}. Each line names a file of captions.")
        if sources.setdefault(folder, path) != path:
            raise GanstackError(
                f"{place}: {path} and {sources[folder]} would share one folder. Rename one."
            )
        files[folder] = [text.strip() for text in read_text(path, _MAX_BYTES).splitlines()]
        files[folder] = [text for text in files[folder] if words(text)]
        if not files[folder]:
            raise GanstackError(f"{place}: {path} holds no caption. Write one on each line.")
    if not files:
        raise GanstackError(f"{listing}: it is empty. Name a file of captions on each line.")
    return files
