"""The files that `ganstack generate` writes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path

from PIL import Image

from ganstack.api.pipeline import Pipeline, Series, Shot, require
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import StyleSampler
from ganstack.inference.sampler import Prompt, Rows
from ganstack.progress import counted
from ganstack.sheets import labelled, save_gif, save_png, sheet, side_by_side

_NUMBERED = re.compile(r"([0-9]+)_(.*_)?seed[0-9]+_", re.IGNORECASE)
_SLUG_BYTES = 60
_COLUMNS = 8
_SHEET_ROWS = 32
_DONORS = 5
_MIXED_ROWS = 2
_FRAMES = 24
_FRAME_MS = 60
_PAUSE_MS = 600


@dataclass
class Gallery:
    """Numbers its prompts on from those already in the folder, so that nothing is replaced."""

    pipeline: Pipeline
    prompts: Sequence[Prompt]
    series: Series
    folder: Path
    sheets: bool
    stages: bool
    details: bool

    def __post_init__(self) -> None:
        taken = (_NUMBERED.match(path.name) for path in self.folder.glob("*"))
        self._first = 1 + max((int(match[1]) for match in taken if match), default=0)

    def draw(self) -> list[Path]:
        """Write every picture, holding a sheet's worth at most. Returns the sheets."""
        rows = self._rows()
        pages: list[Path] = []
        while page := list(islice(rows, _SHEET_ROWS)):
            pages.append(self._path(f"sheet_{len(pages) + 1}.png" if pages else "sheet.png"))
            save_png(sheet(page), pages[-1])
        return pages

    def animate(self, to_seed: int) -> Path:
        """A loop from the first prompt's pictures to the last prompt's at `to_seed`, and back."""
        pipeline, series = self.pipeline, replace(self.series, n=min(self.series.n, _COLUMNS))
        starts = map(pipeline.inputs, series.shots(self.prompts[0]))
        ends = map(pipeline.inputs, replace(series, seed=to_seed).shots(self.prompts[-1]))
        pairs = list(zip(starts, ends, strict=True))
        frames = []
        for step in counted(range(_FRAMES + 1), "Animating"):
            mixes = (pipeline.between(*pair, step / _FRAMES) for pair in pairs)
            frames.append(side_by_side([pipeline.picture(mix) for mix in mixes]))
        path = self._path("animation.gif")
        save_gif(frames + frames[-2:0:-1], ([_PAUSE_MS] + [_FRAME_MS] * (_FRAMES - 1)) * 2, path)
        return path

    def mix_styles(self) -> Path:
        """A sheet on which each picture at the left takes some styles from each one at the top."""
        pipeline, series = self.pipeline, replace(self.series, n=_DONORS + _MIXED_ROWS)
        sampler = require(pipeline.sampler, StyleSampler)
        takers = [pipeline.inputs(shot) for shot in series.shots(self.prompts[0])][:_MIXED_ROWS]
        donors = [pipeline.inputs(shot) for shot in series.shots(self.prompts[-1])][_MIXED_ROWS:]
        top = [pipeline.picture(donor) for donor in donors]
        rows: Rows = [("", [Image.new("RGB", top[0].size, "white"), *top])]
        for (label, slots), taker in counted([*product(sampler.bands().items(), takers)], "Mixing"):
            mixes = [sampler.crossed(taker, donor, slots) for donor in donors]
            rows.append((f"{label} from above", [*map(pipeline.picture, [taker, *mixes])]))
        path = self._path("mixing.png")
        save_png(sheet(rows), path)
        return path

    def _rows(self) -> Iterator[tuple[str, list[Image.Image]]]:
        """Writes the pictures, and gives the sheets' rows: the recipe's own, if it has any."""
        n, seed, truncation = self.series.n, self.series.seed, self.series.truncation
        starts = list(product(enumerate(self.prompts), range(0, n, _COLUMNS)))
        overview: Rows = []
        for (position, prompt), start in counted(starts, "Drawing"):
            indices = range(start, min(start + _COLUMNS, n))
            pictures = [self._write(position, Shot(prompt, seed, i, truncation)) for i in indices]
            if self.sheets and start == 0:
                overview = self.pipeline.overview(prompt, seed)
                yield from overview
            if self.sheets and not overview:
                yield prompt.text, pictures

    def _write(self, position: int, shot: Shot) -> Image.Image:
        inputs = self.pipeline.inputs(shot)
        files = {"": self.pipeline.picture(inputs)}
        if self.stages:
            files["_stages"] = side_by_side(self.pipeline.stages(inputs))
        if self.details:
            if not (views := self.pipeline.details(shot.prompt, inputs)):
                raise GanstackError(
                    "This model has no attention maps or masks to show. Leave out --details."
                )
            files["_details"] = labelled(views, _COLUMNS)
        index = str(shot.index).zfill(max(2, len(str(self.series.n - 1))))
        for ending, image in files.items():
            path = self._path(f"{index}{ending}.png", position, shot.prompt.text)
            save_png(image, path, **shot.metadata())
        return files[""]

    def _path(self, ending: str, position: int = 0, text: str = "") -> Path:
        digits = max(4, len(str(self._first + len(self.prompts) - 1)))
        number = str(self._first + position).zfill(digits)
        parts = (number, slug(text), f"seed{self.series.seed}", ending)
        return self.folder / "_".join(part for part in parts if part)


def slug(text: str) -> str:
    """Letters and digits of any script, joined by hyphens: safe in a name on any system."""
    joined = "-".join(re.findall(r"[^\W_]+", text.lower()))
    return joined.encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")
