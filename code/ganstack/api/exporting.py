"""Writing a model as one file to share, and its generator as ONNX."""

import logging
from contextlib import ExitStack
from pathlib import Path

from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.inference.onnx_graph import onnx_graph
from ganstack.inference.sampler import Sampler, Trained
from ganstack.training.snapshots import model_file

log = logging.getLogger(__name__)

_MODEL, _ONNX = ".safetensors", ".onnx"


def destinations(out: Path, onnx: bool) -> list[Path]:
    """`out`, and the ONNX file beside it if that is wanted as well."""
    if out.suffix.lower() not in (_MODEL, _ONNX) or out.is_dir():
        raise GanstackError(f"{out}: --out takes the name of a file that ends in {_MODEL}.")
    return [out, out.with_suffix(_ONNX)] if onnx and out.suffix.lower() == _MODEL else [out]


def export(trained: Trained, paths: list[Path], *, overwrite: bool, float16: bool = False) -> None:
    """Write each file in the format that its name says, or none of them."""
    if float16 and paths[0].suffix.lower() == _ONNX:
        raise GanstackError(f"--float16 is for a {_MODEL} file. An ONNX graph is in float32.")
    with ExitStack() as unfinished:
        for path in paths:
            partial = unfinished.enter_context(atomic(path))
            partial.touch()  # If the folder cannot be written, say so before the long work.
            content = _content(trained, path.suffix.lower(), float16)
            if path.exists() and not overwrite and path.read_bytes() != content:
                raise GanstackError(
                    f"{path} exists and holds something else. "
                    "Choose another --out, or pass --overwrite."
                )
            partial.write_bytes(content)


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
