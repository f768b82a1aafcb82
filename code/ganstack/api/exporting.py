"""Writing a model to share: as one file, as a folder with a model card, or as ONNX."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch

from ganstack.api.drawing.series import make_series
from ganstack.api.pipeline import Pipeline, require
from ganstack.errors import GanstackError
from ganstack.files import atomic, require_folder
from ganstack.inference.onnx_graph import onnx_graph
from ganstack.inference.sampler import Sampler, Trained
from ganstack.sheets import png_bytes, sheet, to_pictures
from ganstack.storage.hub import MODEL_FILE
from ganstack.storage.model_card import SAMPLES, model_card
from ganstack.training.snapshots import model_file

log = logging.getLogger(__name__)

MAX_EXAMPLES = 32

_MODEL, _ONNX = ".safetensors", ".onnx"
_SAMPLES_IN_A_ROW = 8


def export(
    read: Callable[[], Trained],
    out: Path,
    *,
    card: bool,
    examples: Sequence[str],
    onnx: bool,
    float16: bool,
    overwrite: bool,
) -> list[Path]:
    """Write all the files, or none of them. The model is `read` once the request is sound."""
    paths = _destinations(out, card, onnx)
    if float16 and paths[0].suffix.lower() == _ONNX:
        raise GanstackError(f"--float16 is for a {_MODEL} file. An ONNX graph is in float32.")
    if len(examples) > MAX_EXAMPLES * card:
        raise GanstackError(f"--example goes with --card, at most {MAX_EXAMPLES} times.")
    trained = read()
    makers: dict[Path, Callable[[], bytes]] = {
        path: partial(_content, trained, path.suffix.lower(), float16) for path in paths
    }
    if card:
        makers |= _card_files(trained, out, examples)
    with ExitStack() as unfinished:
        for path, make in makers.items():
            scratch = unfinished.enter_context(atomic(path))
            scratch.touch()  # If the folder cannot be written, say so before the long work.
            content = make()
            if path.exists() and not overwrite and path.read_bytes() != content:
                raise GanstackError(
                    f"{path} exists and holds something else. "
                    "Choose another --out, or pass --overwrite."
                )
            scratch.write_bytes(content)
    return list(makers)


def _destinations(out: Path, card: bool, onnx: bool) -> list[Path]:
    """The model's file, and the ONNX file beside it if that is wanted as well."""
    if card:
        require_folder(out)
        out /= MODEL_FILE
    if out.suffix.lower() not in (_MODEL, _ONNX) or out.is_dir():
        raise GanstackError(
            f"{out}: --out takes the name of a file that ends in {_MODEL}, or with --card a folder."
        )
    return [out, out.with_suffix(_ONNX)] if onnx and out.suffix.lower() == _MODEL else [out]


def _card_files(
    trained: Trained, folder: Path, examples: Sequence[str]
) -> dict[Path, Callable[[], bytes]]:
    takes = trained.takes if isinstance(trained, Sampler) else None
    files: dict[Path, Callable[[], bytes]] = {}
    prompts = []
    if examples or takes == "nothing":
        pipeline = Pipeline(require(trained, Sampler), torch.device("cpu"))
        series = make_series(pipeline.sampler, examples, _SAMPLES_IN_A_ROW, own_noise=True)
        prompts = [prompt.text for prompt in series.prompts]
        batches = pipeline.batches(series, series.n)
        rows = [(shots[0].prompt.text, to_pictures(images)) for shots, images in batches]
        files[folder / SAMPLES] = partial(png_bytes, sheet(rows))
    elif takes == "text":
        log.info('The card shows no samples. For some, add --example "a prompt".')
    text = model_card(model_file(trained).for_sharing(), folder.resolve().name, takes, prompts)
    return files | {folder / "README.md": text.encode}


def _content(trained: Trained, suffix: str, float16: bool) -> bytes:
    if suffix == _MODEL:
        model = model_file(trained).for_sharing()
        if model.folders:
            log.info(
                "It was trained with the folder %s, which is not copied in. On another machine, "
                "that folder goes beside the model.",
                " and ".join(model.folders),
            )
        return (model.in_float16() if float16 else model).encode()
    if not isinstance(trained, Sampler):
        raise GanstackError(
            f"A {trained.cfg.RECIPE} model has no generator to write as ONNX. "
            f"Export it as a {_MODEL} file alone."
        )
    return onnx_graph(trained)
