"""What `ganstack project`, `ganstack blend` and `ganstack generate --latent` do."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from os import fspath
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from ganstack.api.configs import ConfigSource, StrPath
from ganstack.api.model import ModelSource
from ganstack.api.pictures.search_options import Options, Temperature
from ganstack.api.pictures.search_page import Page
from ganstack.api.pictures.targets import from_picture, picture_files, read_framed, read_mask
from ganstack.api.pipeline import Pipeline, require
from ganstack.api.prompts import MAX_SEED, number, whole_number
from ganstack.data.loader import Batch, stream
from ganstack.errors import GanstackError
from ganstack.files import atomic, free_paths, require_folder, writing
from ganstack.inference.capabilities import PictureEncoder
from ganstack.inference.projection import TEMPERATURE, Projector, Search, rows_of
from ganstack.inference.sampler import Sampler
from ganstack.losses.perceptual import Perceptual
from ganstack.losses.terms import psnr
from ganstack.nn import backbone
from ganstack.progress import counted
from ganstack.recipes.loading import load_trained
from ganstack.runtime.memory import short_of_memory
from ganstack.sheets import save_gif, save_png, side_by_side, to_picture
from ganstack.storage.latent_file import LatentFile, fingerprint
from ganstack.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

Pictures = StrPath | Iterable[StrPath]

MAX_BLENDS = 10_000

_PIXELS_AT_ONCE = 2**18
_MOST_AT_ONCE = 16
_FRAMES = 40
_FRAME_MS, _PAUSE_MS = 80, 1000
_ENDINGS = (".safetensors", ".png", ".gif", "_pasted.png")


@dataclass(frozen=True)
class Projection:
    latent: Path
    picture: Path
    psnr: float
    """Between that picture and the one that was sought, in decibels."""
    temperature: float | None = None
    """Of the noise, if one was given or learnt."""


@dataclass(frozen=True)
class _Target:
    name: str
    pixels: Tensor
    weights: Tensor | None = None
    """How much each pixel counts, in a blend."""
    sources: Sequence[Tensor] = ()
    """The pictures that a blend is pasted from."""


class ProjectionJob:
    """A generator, and perhaps its encoder, with a folder in which nothing is ever replaced.

    Of a run folder it takes the snapshot that the `encoder` or the `latent` was made for.
    """

    def __init__(
        self, model: ModelSource, out: StrPath, encoder: StrPath | None, latent: Path | None = None
    ) -> None:
        self._folder, self._encoder = Path(out).expanduser(), None
        require_folder(self._folder)
        if encoder is not None:
            trained = ModelSource(encoder).read()
            self._encoder = require(trained, PictureEncoder, f"--encoder {encoder}")
        wanted = fingerprint(self._encoder.sampler) if self._encoder else None
        snapshot = _snapshot_of(model.path, LatentFile.read(latent).generator if latent else wanted)
        trained, name = replace(model, path=snapshot or model.path).read(), model.path
        if isinstance(trained, PictureEncoder) and not isinstance(trained, Sampler):
            raise GanstackError(f"{name} is an encoder. Name its generator, and it as --encoder.")
        sampler = require(trained, Sampler, name)
        self._generator = fingerprint(sampler)
        if wanted not in (None, self._generator):
            raise GanstackError(
                f"--encoder {encoder}: it was trained for another generator, or another snapshot, "
                f"than {name}. Name that one, or train an encoder with TRAIN.NET_G={name}."
            )
        self._device = model.device()
        self._pipeline = Pipeline(sampler, self._device)
        with torch.no_grad():
            self._space = self._pipeline.sampler.latent_space(stream(0))
        self._example = rows_of(self._space.starts, slice(1))
        self._size = max(self._pipeline.picture(self._example).size)
        self._view, self._cfg = sampler.framing(self._size), sampler.cfg

    def project(self, pictures: Pictures, options: Options) -> Iterator[Projection]:
        """At each temperature in turn, if there are several."""
        searches = options.searches(self._space, self._encoder is not None)
        page, files = options.page(searches[0], ["Original"]), picture_files(pictures)
        projector = self._projector(options)
        for search in searches:
            ending = f"_temp{search.temperature:g}" if isinstance(search.temperature, float) else ""
            targets = (_Target(file.stem + ending, self._framed(file)) for file in files)
            for found, _ in self._find_all(targets, projector, search, options.animate, page):
                yield found
        self._write_page(page, "projections")

    def blend(
        self, parts: Pictures, rests: Pictures, mask: StrPath, keep: float, options: Options
    ) -> Iterator[Projection]:
        """Each part in each rest. `keep` is the weight of the pixels outside the mask."""
        [search] = options.searches(self._space, self._encoder is not None)
        page, keep = options.page(search, ["Part", "Rest", "Pasted"]), number("--keep", keep, 1)
        givers, takers = picture_files(parts), picture_files(rests)
        if (pairs := len(givers) * len(takers)) > MAX_BLENDS:
            raise GanstackError(
                f"{len(givers):,} parts in {len(takers):,} pictures make {pairs:,} blends, and "
                f"the limit is {MAX_BLENDS:,}. Give fewer pictures."
            )
        masks = [read_mask(fspath(mask), part, self._view, self._cfg) for part in givers]
        projector = self._projector(options)

        def collages() -> Iterator[_Target]:
            for part, on_cpu in zip(givers, masks, strict=True):
                inside, given = on_cpu.to(self._device), self._framed(part)
                for rest in takers:
                    name, around = f"{part.stem}_in_{rest.stem}", self._framed(rest)
                    weights = keep + (1 - keep) * inside
                    yield _Target(name, around.lerp(given, inside), weights, (given, around))

        styles = []
        for found, latent in self._find_all(collages(), projector, search, options.animate, page):
            if self._space.layered:
                styles.append(latent[self._space.layered].cpu())
            yield found
        if len(styles) > 1:
            path = self._free("styles", [".npy"])[".npy"]
            with atomic(path) as partial, partial.open("wb") as file:
                np.save(file, torch.cat(styles).unflatten(0, (len(givers), len(takers))).numpy())
            log.info("The styles of all the blends are in %s.", path)
        self._write_page(page, "blends")

    def redraw(self, files: Sequence[Path], animate: bool) -> list[Path]:
        """The picture of each latent file and, last, a loop between two."""
        if animate and len(files) != 2:
            raise GanstackError(f"An animation takes two latents, not {len(files)}.")
        latents, written = [self._read_latent(file) for file in files], []
        for file, latent in zip(files, latents, strict=True):
            written.append(self._free(file.stem, [".png"])[".png"])
            save_png(self._pipeline.picture(latent), written[-1])
        if animate:
            start, end = latents
            mixes = (self._pipeline.between(start, end, n / _FRAMES) for n in range(_FRAMES + 1))
            frames = [self._pipeline.picture(mix) for mix in mixes]
            written.append(self._free(f"{files[0].stem}_to_{files[1].stem}", [".gif"])[".gif"])
            _save_gif(frames[-2:0:-1] + frames, written[-1])
        return written

    def _projector(self, options: Options) -> Projector:
        """The last thing before the long work, so it also tries the folder."""
        seed, perceptual = whole_number("The seed", options.seed, 0, MAX_SEED), None
        if (features := options.features or backbone.DEFAULT_BACKBONE).lower() != "pixels":
            perceptual = Perceptual(features, self._size, pretrained=True).to(self._device)
        encoder = self._encoder.to(self._device) if self._encoder else None
        with writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self._folder).close()
        with _searching():
            return Projector(self._pipeline.sampler, perceptual, encoder, seed)

    def _find_all(
        self,
        targets: Iterator[_Target],
        projector: Projector,
        search: Search,
        animate: bool,
        page: Page | None,
    ) -> Iterator[tuple[Projection, Batch]]:
        at_once = max(1, min(_MOST_AT_ONCE, _PIXELS_AT_ONCE // self._size**2))
        # Most changes early, so the frames are closest there.
        frames = {round(search.steps * (n / _FRAMES) ** 2) for n in range(_FRAMES + 1) if animate}
        kept = {search.steps, *frames, *(page.steps if page else ())}
        while batch := list(islice(targets, at_once)):
            latents, films = self._find(batch, projector, search, kept)
            for row, (target, film) in enumerate(zip(batch, films, strict=True)):
                latent = rows_of(latents, slice(row, row + 1))
                found = self._write(
                    target, latent, film[search.steps], [film[n] for n in sorted(frames)]
                )
                if page:
                    page.add(found.picture.stem, [*target.sources, target.pixels], film)
                yield found, latent

    def _find(
        self, batch: Sequence[_Target], projector: Projector, search: Search, kept: set[int]
    ) -> tuple[Batch, list[dict[int, Image]]]:
        """The last latents, and each target's pictures at the steps that are `kept`."""
        films: list[dict[int, Image]] = [{} for _ in batch]
        weights = [target.weights for target in batch if target.weights is not None]
        pixels = torch.stack([target.pixels for target in batch])
        path = projector.path(pixels, search, torch.stack(weights) if weights else None)
        with _searching():
            for step in counted(range(search.steps + 1), "Projecting"):
                latents = next(path)
                for row, film in enumerate(films if step in kept else ()):
                    film[step] = self._pipeline.picture(rows_of(latents, slice(row, row + 1)))
        return latents, films

    def _write(
        self, target: _Target, latent: Batch, picture: Image, frames: Sequence[Image]
    ) -> Projection:
        paths, sought = self._free(target.name, _ENDINGS), to_picture(target.pixels)
        inputs = {name: tensor for name, tensor in latent.items() if name != TEMPERATURE}
        LatentFile(self._generator, inputs).write(paths[".safetensors"])
        save_png(picture, paths[".png"])
        if target.sources:
            save_png(sought, paths["_pasted.png"])
        if frames:
            _save_gif([side_by_side([sought, frame]) for frame in frames], paths[".gif"])
        score = float(psnr(from_picture(picture)[None], target.pixels.cpu()[None]))
        temperature = round(float(latent[TEMPERATURE]), 5) if TEMPERATURE in latent else None
        return Projection(paths[".safetensors"], paths[".png"], score, temperature)

    def _write_page(self, page: Page | None, name: str) -> None:
        if page:
            page.write(path := self._free(name, [".html"])[".html"], name.capitalize())
            log.info("The page is %s.", path)

    def _framed(self, file: Path) -> Tensor:
        return read_framed(file, self._view, self._cfg).to(self._device)

    def _free(self, name: str, endings: Sequence[str]) -> dict[str, Path]:
        name = name.encode(errors="replace")[:200].decode(errors="ignore")
        return dict(zip(endings, free_paths(self._folder, name, *endings, joint="~"), strict=True))

    def _read_latent(self, path: Path) -> Batch:
        stored = LatentFile.read(path)
        found, wanted = (
            {name: tuple(tensor.shape[1:]) for name, tensor in latent.items()}
            for latent in (stored.latent, self._example)
        )
        if misfits := sorted(
            name for name in wanted | found if found.get(name) != wanted.get(name)
        ):
            raise GanstackError(
                f"{path}: it does not fit this model, starting with its {misfits[0]!r:.40}. "
                "Name the model that it was projected with."
            )
        if not all(tensor.isfinite().all() for tensor in stored.latent.values()):
            raise GanstackError(f"{path}: it holds values that are not finite. Project it again.")
        if stored.generator != self._generator:
            log.warning("%s was projected with other weights, so its picture will differ.", path)
        return {name: tensor.to(self._device) for name, tensor in stored.latent.items()}


def project(
    model: StrPath,
    pictures: Pictures,
    out: StrPath,
    *,
    encoder: StrPath | None = None,
    steps: int | None = None,
    space: Literal["w", "w+"] | None = None,
    features: str = backbone.DEFAULT_BACKBONE,
    domain_weight: float | None = None,
    temperature: Temperature = None,
    fixed_noise: bool = False,
    animate: bool = False,
    html: bool = False,
    columns: int | None = None,
    html_size: int | None = None,
    seed: int = 0,
    cfg: ConfigSource | None = None,
    gpu: int | str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> list[Projection]:
    """Find the latent of each picture, and write it with its reconstruction.

    Args:
        model: A generator, as `load` takes it with `cfg`, `gpu` and `overrides`.
        pictures: Files, or folders of them. Each is framed as in training.
        out: The folder for `<name>.safetensors` and `<name>.png`. No file in it is replaced.
        encoder: The run or model of an encoder that was trained for this generator.
        steps: Of gradient descent: by default 1,000, or 100 with an encoder.
        space: With styles, one style (`w`) or, by default, one for each layer (`w+`).
        features: The timm network that compares pictures, or `pixels` for none.
        domain_weight: How firmly the encoder holds the latent to what it knows: 0.002 by default.
        temperature: What the noise maps are multiplied by: a number; several, or `sweep`, for a
            search at each; or `learn`, to find one for each picture.
        fixed_noise: Keep the noise maps of the start, and search only the rest.
        animate: Also write the search as `<name>.gif`.
        html: Also write `projections.html`, with a row for each search.
        columns: The moments of a search that the page shows after the start: 5 by default.
        html_size: The longer side of the page's pictures: 256 by default, and 0 for their own.
        seed: Decides the start and the jitter.

    Returns:
        For each picture, the paths `latent` and `picture`, the `psnr` that was reached, and any
        `temperature`.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    job = ProjectionJob(ModelSource(model, cfg, gpu, overrides), out, encoder)
    options = Options(
        steps, space, features, domain_weight, animate, seed, html, columns, html_size
    )
    options = replace(options, temperature=temperature, fixed_noise=fixed_noise)
    return list(job.project(pictures, options))


def blend(
    model: StrPath,
    parts: Pictures,
    rests: Pictures,
    out: StrPath,
    *,
    mask: StrPath = "centre",
    keep: float = 1,
    encoder: StrPath | None = None,
    steps: int | None = None,
    space: Literal["w", "w+"] | None = None,
    features: str = backbone.DEFAULT_BACKBONE,
    animate: bool = False,
    html: bool = False,
    columns: int | None = None,
    html_size: int | None = None,
    seed: int = 0,
    cfg: ConfigSource | None = None,
    gpu: int | str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> list[Projection]:
    """Paste a part of each of `parts` into each of `rests`, and project the collages.

    The arguments that are not listed here are those of `project`.

    Args:
        parts: Files, or folders of them, that give what the mask covers.
        rests: Those that give the rest.
        mask: A picture that is white on the part; "X,Y,WIDTH,HEIGHT" in the part's pixels; or
            left, right, top, bottom or centre.
        keep: How closely the pixels outside the mask are kept, from 0 to 1.

    Returns:
        As `project`: the first part in every rest, then the second, and so on.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    job = ProjectionJob(ModelSource(model, cfg, gpu, overrides), out, encoder)
    # As in the paper, the encoder gives only the start.
    options = Options(steps, space, features, 0, animate, seed, html, columns, html_size)
    return list(job.blend(parts, rests, mask, keep, options))


def _snapshot_of(run: StrPath, generator: str | None) -> Path | None:
    """The one with that fingerprint. Which snapshot a run folder means changes as it trains."""
    files = RunFolder(Path(run).expanduser()).models().values() if generator else ()
    for file in reversed(list(files)):
        if fingerprint(load_trained(file)) == generator:
            log.info("Model: %s, the snapshot that the encoder or latent was made for.", file)
            return file
    return None


@contextmanager
def _searching() -> Iterator[None]:
    memory = short_of_memory(
        "Stop other programs on it, or pass --gpu -1.",
        "Close other programs, or give fewer pictures at a time.",
    )
    with memory, torch.enable_grad():
        yield


def _save_gif(frames: Sequence[Image], path: Path) -> None:
    save_gif(frames, [_FRAME_MS] * (len(frames) - 1) + [_PAUSE_MS], path)
