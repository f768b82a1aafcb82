"""The files that `ganstack generate` writes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import product
from pathlib import Path

from PIL import Image, ImageDraw

from ganstack.api.pipeline import Pipeline, Series, Shot
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import StyleSampler
from ganstack.inference.sampler import Prompt, Rows
from ganstack.progress import counted
from ganstack.sheets import font, save_gif, save_png, sheet

_NUMBERED = re.compile(r"([0-9]+)_(.*_)?seed[0-9]+_", re.IGNORECASE)
_SLUG_BYTES = 60
_COLUMNS = 8
_SHEET_ROWS = 32
_LABEL_HEIGHT = 22
_LABELLED_TILE = 128
_GAP = 4
_DONORS = 5
_MIXED_ROWS = 2
_FRAMES = 24
_FRAME_MS = 60
_PAUSE_MS = 600


@dataclass(frozen=True)
class Extras:
    sheet: bool = False
    stages: bool = False
    details: bool = False


class Gallery:
    """Numbers its prompts on from those already in the folder, so that nothing is replaced."""

    def __init__(
        self, pipeline: Pipeline, prompts: Sequence[Prompt], series: Series, folder: Path
    ) -> None:
        self._pipeline, self._prompts, self._series, self._folder = (
            pipeline,
            prompts,
            series,
            folder,
        )
        taken = (_NUMBERED.match(path.name) for path in folder.glob("*"))
        self._first = 1 + max((int(match[1]) for match in taken if match), default=0)
        self._digits = max(4, len(str(self._first + len(prompts) - 1)))
        self._sheets: list[Path] = []

    def draw(self, extras: Extras) -> list[Path]:
        """Write every picture, holding a sheet's worth at most. Returns the sheets."""
        rows: Rows = []
        for row in self._rows(extras):
            if extras.sheet:
                rows.append(row)
            if len(rows) == _SHEET_ROWS:
                self._write_sheet(rows)
                rows = []
        if rows:
            self._write_sheet(rows)
        return self._sheets

    def animate(self, to_seed: int) -> Path:
        """A loop from the first prompt's pictures to the last prompt's at `to_seed`, and back."""
        pipeline, series = self._pipeline, self._series.first(_COLUMNS)
        starts = map(pipeline.inputs, series.shots(self._prompts[0]))
        ends = map(pipeline.inputs, replace(series, seed=to_seed).shots(self._prompts[-1]))
        pairs = list(zip(starts, ends, strict=True))
        frames = [
            side_by_side(
                [pipeline.picture(pipeline.between(*pair, step / _FRAMES)) for pair in pairs]
            )
            for step in counted(range(_FRAMES + 1), "Animating")
        ]
        path = self._path(0, "", "animation.gif")
        save_gif(frames + frames[-2:0:-1], ([_PAUSE_MS] + [_FRAME_MS] * (_FRAMES - 1)) * 2, path)
        return path

    def mix_styles(self) -> Path:
        """A sheet on which each picture at the left takes some styles from each one at the top."""
        pipeline, series = self._pipeline, replace(self._series, n=_DONORS + _MIXED_ROWS)
        sampler = require_styles(pipeline)
        takers = [pipeline.inputs(shot) for shot in series.shots(self._prompts[0])][:_MIXED_ROWS]
        donors = [pipeline.inputs(shot) for shot in series.shots(self._prompts[-1])][_MIXED_ROWS:]
        top = [pipeline.picture(donor) for donor in donors]
        rows: Rows = [("", [Image.new("RGB", top[0].size, "white"), *top])]
        for (label, slots), taker in counted(
            list(product(sampler.bands().items(), takers)), "Mixing"
        ):
            mixes = [sampler.crossed(taker, donor, slots) for donor in donors]
            rows.append((f"{label} from above", [*map(pipeline.picture, [taker, *mixes])]))
        path = self._path(0, "", "mixing.png")
        save_png(sheet(rows), path)
        return path

    def _rows(self, extras: Extras) -> Iterator[tuple[str, list[Image.Image]]]:
        """Writes the pictures, and gives the sheet's rows: the recipe's own, if it has any."""
        n, seed, truncation = astuple(self._series)
        starts = list(product(range(len(self._prompts)), range(0, n, _COLUMNS)))
        overview: Rows = []
        for position, start in counted(starts, "Drawing"):
            prompt = self._prompts[position]
            pictures = [
                self._write(position, Shot(prompt, seed, index, truncation), extras)
                for index in range(start, min(start + _COLUMNS, n))
            ]
            if extras.sheet and start == 0:
                overview = self._pipeline.overview(prompt, seed)
                yield from overview
            if not overview:
                yield prompt.text, pictures

    def _write(self, position: int, shot: Shot, extras: Extras) -> Image.Image:
        inputs = self._pipeline.inputs(shot)
        picture = self._pipeline.picture(inputs)
        files = {"": picture}
        if extras.stages:
            files["_stages"] = side_by_side(self._pipeline.stages(inputs))
        if extras.details:
            if not (views := self._pipeline.details(shot.prompt, inputs)):
                raise GanstackError(
                    "This model has no attention maps or masks to show. Leave out --details."
                )
            files["_details"] = labelled(views)
        index = str(shot.index).zfill(max(2, len(str(self._series.n - 1))))
        for ending, image in files.items():
            path = self._path(position, shot.prompt.text, f"{index}{ending}.png")
            save_png(image, path, **shot.metadata())
        return picture

    def _write_sheet(self, rows: Rows) -> None:
        page = f"_{len(self._sheets) + 1}" if self._sheets else ""
        self._sheets.append(self._path(0, "", f"sheet{page}.png"))
        save_png(sheet(rows), self._sheets[-1])

    def _path(self, position: int, text: str, ending: str) -> Path:
        number = str(self._first + position).zfill(self._digits)
        parts = (number, slug(text), f"seed{self._series.seed}", ending)
        return self._folder / "_".join(part for part in parts if part)


def require_styles(pipeline: Pipeline) -> StyleSampler:
    if not isinstance(pipeline.sampler, StyleSampler):
        recipe = pipeline.sampler.cfg.RECIPE
        raise GanstackError(f"A {recipe} model has no styles to mix. Leave out --mix_styles.")
    return pipeline.sampler


def slug(text: str) -> str:
    """Letters and digits of any script, joined by hyphens: safe in a name on any system."""
    joined = "-".join(re.findall(r"[^\W_]+", text.lower()))
    return joined.encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    """In one row and at the size of the largest, without smoothing."""
    side = max(picture.height for picture in pictures)
    row = Image.new("RGB", (side * len(pictures), side))
    for column, picture in enumerate(pictures):
        row.paste(picture.resize((side, side), Image.Resampling.NEAREST), (column * side, 0))
    return row


def labelled(views: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    """A grid with each view above its label."""
    side = max(_LABELLED_TILE, *(view.height for _, view in views))
    width, height = side + _GAP, side + _LABEL_HEIGHT
    columns, rows = min(len(views), _COLUMNS), -(-len(views) // _COLUMNS)
    page = Image.new("RGB", (_GAP + columns * width, _GAP + rows * height), "white")
    for number, (label, view) in enumerate(views):
        cell = Image.new("RGB", (side, height), "white")
        cell.paste(view.resize((side, side), Image.Resampling.NEAREST))
        ImageDraw.Draw(cell).text((2, side + 3), label, "black", font(12))
        row, column = divmod(number, _COLUMNS)
        page.paste(cell, (_GAP + column * width, _GAP + row * height))
    return page
