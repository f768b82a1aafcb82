"""The codes of the user's pictures, from a `PictureEncoder`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ganstack.api.configs import StrPath
from ganstack.api.model import ModelSource
from ganstack.api.pictures.targets import picture_files, read_framed
from ganstack.api.pipeline import require
from ganstack.data.loader import stream
from ganstack.files import free_paths, require_folder
from ganstack.inference.capabilities import PictureEncoder
from ganstack.inference.sampler import require_finite
from ganstack.storage.latent_file import LatentFile, fingerprint


@dataclass(frozen=True)
class Encoding:
    picture: Path
    code: dict[str, np.ndarray]
    """By the name of the generator's input, such as `z`."""
    controls: list[float]
    """Where the picture stands on each of the generator's controls."""
    latent: Path | None


@torch.no_grad()
def encodings(
    source: ModelSource, pictures: StrPath | Iterable[StrPath], out: StrPath | None
) -> Iterator[Encoding]:
    folder = None if out is None else Path(out).expanduser()
    if folder:
        require_folder(folder)
    encoder = require(source.read(), PictureEncoder, source.path)
    sampler, generator = encoder.sampler, fingerprint(encoder.sampler)
    encoder.to(source.device())
    # What the encoder does not know, such as a prompt, is as a projection would start with it.
    rest = {name: rows[:1] for name, rows in sampler.latent_space(stream(0)).starts.items()}
    view = sampler.framing(max(sampler(rest).shape[2:]))
    for file in picture_files(pictures):
        code = encoder.encode(read_framed(file, view, sampler.cfg)[None].to(encoder.device))
        path, arrays = None, {n: require_finite(rows)[0].cpu().numpy() for n, rows in code.items()}
        if folder:
            [path] = free_paths(folder, file.stem, ".safetensors", joint="~")
            LatentFile(generator, rest | code).write(path)
        controls = sampler.control_values(code)[0].tolist() if sampler.controls else []
        yield Encoding(file, arrays, controls, path)


def encode(
    model: StrPath,
    pictures: StrPath | Iterable[StrPath],
    out: StrPath | None = None,
    *,
    gpu: int | str | None = None,
) -> list[Encoding]:
    """Find the code of each picture, in one pass of an encoder.

    Args:
        model: The run or the model of an autoencoder, or of an encoder for a generator.
        pictures: Files, or folders of them. Each is framed as in training.
        out: A folder for latent files, which `generate --latent` draws. None is replaced.
        gpu: A GPU's id, or -1 for the CPU. By default, a GPU if there is one.

    Returns:
        For each `picture`, its `code`, its `controls`, and the path of any `latent`.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    return list(encodings(ModelSource(model, gpu=gpu), pictures, out))
