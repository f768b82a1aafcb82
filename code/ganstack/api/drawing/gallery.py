"""The files that `ganstack generate` writes."""

import hashlib
import logging
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, product, tee
from pathlib import Path

from PIL import Image
from rich.progress import MofNCompleteColumn

from ganstack.api.drawing.manifest import Manifest
from ganstack.api.drawing.series import Series
from ganstack.api.pipeline import Pipeline, require
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import StyleSampler
from ganstack.inference.sampler import Rows
from ganstack.inference.shots import Shot
from ganstack.progress import counted, progress
from ganstack.sheets import labelled, save_gif, save_png, sheet, side_by_side, to_pictures

log = logging.getLogger(__name__)

_SLUG_BYTES = 60
_COLUMNS = 8
_SHEET_ROWS = 32
_DONORS = 5
_MIXED_ROWS = 2
_FRAMES = 24
_FRAME_MS = 60
_PAUSE_MS = 600
_WAITING = 256
"""Pictures that may wait to be written while the next are drawn."""

Row = dict[str, object]


@dataclass
class Gallery:
    """Numbers its prompts on from those already in the folder, so that nothing is replaced."""

    pipeline: Pipeline
    series: Series
    folder: Path
    stages: bool = False
    details: bool = False

    @contextmanager
    def drawn(self) -> Iterator[None]:
        """Write the pictures that an earlier attempt has not. The job's other files go inside."""
        if self.details:
            self._extras(next(iter(self.series)))  # Fail before the folder is made.
        manifest = Manifest(self.folder)
        with manifest.job(self._key(), len(self.series.prompts)) as self._first:
            done = {name for name in manifest.done if (self.folder / name).exists()}
            if done:
                log.info("Going on after the %s pictures that are there.", f"{len(done):,}")
            with progress(MofNCompleteColumn()) as bar:
                task = bar.add_task("Drawing", total=len(self.series), completed=len(done))
                for rows in self._write(pair for pair in self.files() if pair[0] not in done):
                    manifest.add(rows)
                    bar.advance(task, len(rows))
            yield

    def files(self) -> Iterator[tuple[str, Shot]]:
        """The name of each picture."""
        for position in range(len(self.series.prompts)):
            yield from self._files_of(position)

    def row(self, name: str, shot: Shot) -> Row:
        """What the manifest says of a picture."""
        return {"file": name, **shot.facts(), "model": self.pipeline.title}

    def sheets(self) -> list[Path]:
        """Holds a page's worth of pictures at most."""
        rows = self._rows()
        pages: list[Path] = []
        while page := list(islice(rows, _SHEET_ROWS)):
            pages.append(self.path(f"sheet_{len(pages) + 1}.png" if pages else "sheet.png"))
            save_png(sheet(page), pages[-1])
        return pages

    def animate(self, to_seed: int) -> Path:
        """A loop from the first prompt's pictures to the last prompt's at `to_seed`, and back."""
        pipeline, last = self.pipeline, len(self.series.prompts) - 1
        starts = map(pipeline.inputs, islice(self.series.of(0), _COLUMNS))
        ends = map(pipeline.inputs, islice(replace(self.series, seed=to_seed).of(last), _COLUMNS))
        pairs = list(zip(starts, ends, strict=True))
        frames = []
        for step in counted(range(_FRAMES + 1), "Animating"):
            mixes = (pipeline.between(*pair, step / _FRAMES) for pair in pairs)
            frames.append(side_by_side([pipeline.picture(mix) for mix in mixes]))
        path = self.path("animation.gif")
        save_gif(frames + frames[-2:0:-1], ([_PAUSE_MS] + [_FRAME_MS] * (_FRAMES - 1)) * 2, path)
        return path

    def mix_styles(self) -> Path:
        """A sheet on which each picture at the left takes some styles from each one at the top."""
        pipeline, series = self.pipeline, replace(self.series, n=_DONORS + _MIXED_ROWS)
        sampler = require(pipeline.sampler, StyleSampler)
        takers = [*map(pipeline.inputs, series.of(0))][:_MIXED_ROWS]
        donors = [*map(pipeline.inputs, series.of(len(series.prompts) - 1))][_MIXED_ROWS:]
        top = [pipeline.picture(donor) for donor in donors]
        rows: Rows = [("", [Image.new("RGB", top[0].size, "white"), *top])]
        for (label, slots), taker in counted([*product(sampler.bands().items(), takers)], "Mixing"):
            mixes = [sampler.crossed(taker, donor, slots) for donor in donors]
            rows.append((f"{label} from above", [*map(pipeline.picture, [taker, *mixes])]))
        path = self.path("mixing.png")
        save_png(sheet(rows), path)
        return path

    def path(self, ending: str) -> Path:
        """For a file of the whole job."""
        return self.folder / (self._prefix(0, "") + ending)

    def _write(self, files: Iterator[tuple[str, Shot]]) -> Iterator[list[Row]]:
        """Threads encode while the next batch is drawn. Yields rows as their files are whole."""
        files, ahead = tee(files)
        waiting: deque[Future[Row]] = deque()
        with ThreadPoolExecutor(thread_name_prefix="png") as pool:
            for shots, images in self.pipeline.batches(shot for _, shot in ahead):
                for picture in to_pictures(images):
                    name, shot = next(files)
                    views = {"": picture, **self._extras(shot)}
                    waiting.append(pool.submit(self._save, name, shot, views))
                late = len(waiting) - min(_WAITING, 2 * len(shots))
                if rows := [waiting.popleft().result() for _ in range(late)]:
                    yield rows
            yield [each.result() for each in waiting]

    def _save(self, name: str, shot: Shot, views: dict[str, Image.Image]) -> Row:
        for ending, view in views.items():
            save_png(view, self.folder / f"{name[:-4]}{ending}.png", **shot.metadata())
        return self.row(name, shot)

    def _extras(self, shot: Shot) -> dict[str, Image.Image]:
        if not (self.stages or self.details):
            return {}
        inputs, extras = self.pipeline.inputs(shot), {}
        if self.stages:
            extras["_stages"] = side_by_side(self.pipeline.stages(inputs))
        if self.details:
            if not (views := self.pipeline.details(shot.prompt, inputs)):
                raise GanstackError(
                    "This model has no attention maps or masks to show. Leave out --details."
                )
            extras["_details"] = labelled(views, _COLUMNS)
        return extras

    def _rows(self) -> Iterator[tuple[str, list[Image.Image]]]:
        """The recipe's own, if it has any."""
        for position, prompt in enumerate(self.series.prompts):
            if overview := self.pipeline.overview(prompt, self.series.seed):
                yield from overview
                continue
            paths = (self.folder / name for name, _ in self._files_of(position))
            while row := [Image.open(path).copy() for path in islice(paths, _COLUMNS)]:
                yield prompt.text, row

    def _files_of(self, position: int) -> Iterator[tuple[str, Shot]]:
        series = self.series
        prefix = self._prefix(position, series.prompts[position].text)
        digits = max(2, len(str((len(series) if series.own_noise else series.n) - 1)))
        return ((f"{prefix}{shot.index:0{digits}}.png", shot) for shot in series.of(position))

    def _prefix(self, position: int, text: str) -> str:
        digits = max(4, len(str(self._first + len(self.series.prompts) - 1)))
        parts = (f"{self._first + position:0{digits}}", slug(text), f"seed{self.series.seed}")
        return "".join(f"{part}_" for part in parts if part)

    def _key(self) -> str:
        """The same for two jobs only if they would write the same files."""
        settings = (replace(self.series, prompts=()), self.stages, self.details)
        digest = hashlib.sha256(str(settings).encode())
        for weights in self.pipeline.sampler.parameters():  # A few tell two snapshots apart.
            digest.update(weights.flatten()[:64].cpu().numpy().tobytes())
        for prompt in self.series.prompts:
            digest.update(ascii((prompt.text, sorted(prompt.codes.items()))).encode())
            digest.update(b"" if prompt.embedding is None else prompt.embedding.tobytes())
        return digest.hexdigest()[:16]


def slug(text: str) -> str:
    """Letters and digits of any script, joined by hyphens: safe in a name on any system."""
    joined = "-".join(re.findall(r"[^\W_]+", text.lower()))
    return joined.encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")
