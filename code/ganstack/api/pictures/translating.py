"""Turning the user's pictures into others, with a `Translator`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from ganstack.api.configs import StrPath
from ganstack.api.model import ModelSource
from ganstack.api.pictures.targets import picture_files, read_framed
from ganstack.api.pipeline import require
from ganstack.data.images.views import View
from ganstack.files import free_paths, require_folder
from ganstack.inference.sampler import require_finite
from ganstack.inference.translator import Translator
from ganstack.sheets import save_png, to_picture


@torch.no_grad()
def translate(source: ModelSource, pictures: Iterable[StrPath], out: Path) -> Iterator[Path]:
    """Gives each file as it is written. It has its picture's name, and replaces nothing."""
    require_folder(out)
    model = require(source.read(), Translator, source.path).to(source.device())
    for file in picture_files(pictures):
        image = read_framed(file, View(model.size, model.size), model.cfg)
        [output] = require_finite(model.translate(image[None].to(model.device)))
        [path] = free_paths(out, file.stem, ".png")
        save_png(to_picture(output), path)
        yield path
