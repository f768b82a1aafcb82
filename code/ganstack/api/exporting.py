"""Writing a model as one file to share, and its generator as ONNX."""

import filecmp
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ganstack.api.onnx_graph import write_onnx
from ganstack.engine.sampler import Sampler, Trained
from ganstack.engine.snapshots import model_file
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.recipes import recipe_named

_MODEL, _ONNX = ".safetensors", ".onnx"


def destinations(out: Path, onnx: bool) -> list[Path]:
    """`out`, and the ONNX file beside it if that is wanted as well."""
    if out.suffix.lower() not in (_MODEL, _ONNX) or out.is_dir():
        raise GanstackError(f"{out}: --out takes the name of a file that ends in {_MODEL}.")
    return [out, out.with_suffix(_ONNX)] if onnx and out.suffix.lower() == _MODEL else [out]


def export(trained: Trained, paths: list[Path], *, overwrite: bool) -> None:
    """Write each file in the format that its name says, or none of them."""
    with TemporaryDirectory() as scratch:
        drafts = {path: Path(scratch, "model" + path.suffix.lower()) for path in paths}
        for path, draft in drafts.items():
            _write(trained, draft)
            if path.exists() and not overwrite and not filecmp.cmp(path, draft, shallow=False):
                raise GanstackError(
                    f"{path} exists and holds something else. "
                    "Choose another --out, or pass --overwrite."
                )
        for path, draft in drafts.items():
            with atomic(path) as partial:
                shutil.copyfile(draft, partial)


def _write(trained: Trained, path: Path) -> None:
    if path.suffix == _MODEL:
        model_file(recipe_named(trained.cfg.RECIPE), trained).write(path)
    elif isinstance(trained, Sampler):
        write_onnx(trained, path)
    else:
        raise GanstackError(
            f"A {trained.cfg.RECIPE} model has no generator to write as ONNX. "
            f"Export it as a {_MODEL} file alone."
        )
