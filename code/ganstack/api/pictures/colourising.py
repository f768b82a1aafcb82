"""Colouring the user's pictures at their own size, with a `Colouriser`."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganstack.api.configs import StrPath
from ganstack.api.model import ModelSource
from ganstack.api.pictures.targets import from_picture, picture_files
from ganstack.api.pipeline import require
from ganstack.api.prompts import number
from ganstack.data.images.decode import Encoded
from ganstack.data.images.lab import to_lab
from ganstack.data.images.views import MAX_ASPECT
from ganstack.data.reading.storage import Folder
from ganstack.data.reading.tree import Member
from ganstack.files import atomic, free_paths, require_folder
from ganstack.inference.colouriser import Colouriser, painted
from ganstack.inference.sampler import require_finite
from ganstack.runtime.memory import short_of_memory
from ganstack.runtime.numerics import exactly
from ganstack.sheets import png_bytes

MAX_TEMPERATURE = 1

_TILE = 512
_STRIDE = 32
_COMPRESSION = 1
"""Higher levels take several times as long on a photo, and save little."""


def colourise(
    model: StrPath,
    pictures: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    temperature: float | None = None,
    gpu: int | str | None = None,
) -> list[Path]:
    """Give grey pictures colours, and return the files that were written.

    Each keeps its picture's size, lightness, orientation and alpha.

    Args:
        model: A run folder, a model file or a Hugging Face id.
        pictures: Files, or folders of them. Any colours that they have are ignored.
        out: The folder for `<name>.png`. No file in it is replaced.
        temperature: From 0, the boldest, to 1, the safest. By default the model's own.
        gpu: A GPU's id, or -1 for the CPU. By default, a GPU if there is one.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    source = ModelSource(model, gpu=gpu)
    return list(colourise_files(source, pictures, Path(out).expanduser(), temperature))


def colourise_files(
    source: ModelSource, pictures: StrPath | Iterable[StrPath], out: Path, temperature: float | None
) -> Iterator[Path]:
    """Gives each file as it is written. Every picture is checked before the first is coloured."""
    require_folder(out)
    if temperature is not None:
        number("The temperature", temperature, MAX_TEMPERATURE)
    colouriser = TiledColouriser(require(source.read(), Colouriser, source.path), source.device())
    for file in picture_files(pictures):
        png = colouriser.png(Encoded(Member(Folder(file.parent), file.name)), temperature)
        [path] = free_paths(out, file.stem, ".png")
        with atomic(path) as partial:
            partial.write_bytes(png)
        yield path


class TiledColouriser:
    """The network sees a small copy. The picture itself is painted a tile at a time."""

    def __init__(self, model: Colouriser, device: torch.device) -> None:
        self.model = model.to(device)

    def png(self, encoded: Encoded, temperature: float | None = None) -> bytes:
        with short_of_memory("Pass --gpu -1.", "Close other programs, or shrink the picture."):
            picture = encoded.decode(None)
            if "A" not in encoded.mode and picture.getchannel("A").getextrema()[0] == 255:
                picture = picture.convert("RGB")
            self.paint(picture, temperature)
            return png_bytes(picture, _COMPRESSION)

    def paint(self, picture: Image.Image, temperature: float | None = None) -> None:
        """Changes an RGB or RGBA picture in place."""
        model, (width, height) = self.model, picture.size
        temperature = model.temperature if temperature is None else temperature
        with exactly(model.device):
            lightness = _lightness(self._as_in_training(picture)).to(model.device)
            palette = require_finite(model.palette(lightness, temperature)).cpu()
        for top, left in product(range(0, height, _TILE), range(0, width, _TILE)):
            right, bottom = min(width, left + _TILE), min(height, top + _TILE)
            tile = picture.crop((left, top, right, bottom))
            across, down = _places(left, right, width), _places(top, bottom, height)
            places = torch.stack(torch.meshgrid(across, down, indexing="xy"), 2)[None]
            own = F.grid_sample(palette, places, padding_mode="border", align_corners=False)
            [levels] = ((painted(_lightness(tile), own) + 1) * 127.5).round().byte()
            pixels = np.array(tile)
            pixels[..., :3] = levels.permute(1, 2, 0).numpy()
            picture.paste(Image.fromarray(pixels), (left, top))

    def _as_in_training(self, picture: Image.Image) -> Image.Image:
        """Whole, with its shorter side at the model's size, and on the model's background."""
        size, shorter = self.model.size, min(picture.size)
        step = math.gcd(size, _STRIDE)  # So that the network's smaller maps line up.
        width, height = (
            step * round(size * min(side / shorter, MAX_ASPECT) / step) for side in picture.size
        )
        small = picture.resize((width, height), Image.Resampling.BILINEAR).convert("RGBA")
        behind = Image.new("RGB", small.size, self.model.cfg.DATA.BACKGROUND)
        behind.paste(small, mask=small)
        return behind


def _lightness(picture: Image.Image) -> Tensor:
    return to_lab(from_picture(picture)[None, :3].contiguous())[:, :1]


def _places(first: int, end: int, length: int) -> Tensor:
    """The middles of these pixels, where the whole length runs from -1 to 1."""
    return (2 * torch.arange(first, end) + 1) / length - 1
