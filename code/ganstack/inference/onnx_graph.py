"""A generator as an ONNX graph: the sampler's inputs by name in, `image` out."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.data.loader import Batch, stream
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt, Sampler, require_finite
from ganstack.nn.fold import fold_batch_norms

OPSET = 18
_LIBRARIES = ("onnx", "onnxruntime", "onnxscript")


class _Positional(nn.Module):
    def __init__(self, sampler: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.sampler, self.names = sampler, names

    def forward(self, tensors: list[Tensor]) -> Tensor:
        return self.sampler(dict(zip(self.names, tensors, strict=True)))


@torch.no_grad()
def onnx_graph(sampler: Sampler) -> bytes:
    """Export with a free batch size, then check onnxruntime against PyTorch at another one."""
    if missing := [name for name in _LIBRARIES if find_spec(name) is None]:
        raise GanstackError(
            f"ONNX export needs more packages. Run: pip install {' '.join(missing)}"
        )
    example, check = _example(sampler, 2), _example(sampler, 3)
    expected = require_finite(sampler(check)).numpy()
    batch = torch.export.Dim("batch")
    with _quiet():
        program = torch.onnx.export(
            _Positional(fold_batch_norms(sampler), list(example)).eval(),
            (list(example.values()),),
            input_names=list(example),
            output_names=["image"],
            dynamic_shapes=([{0: batch} for _ in example],),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    content = graph.SerializeToString()

    if not (levels := 127.5 * np.abs(_run(content, check) - expected).max()) <= 1:
        raise GanstackError(
            f"onnxruntime's pictures differ from PyTorch's by {levels:.1f} grey levels, so "
            f"nothing was written. Upgrade {', '.join(_LIBRARIES)}, or leave out --onnx."
        )
    return content


def _example(sampler: Sampler, count: int) -> Batch:
    rng, embedding = stream(count, "onnx"), None
    if sampler.takes == "embedding":
        embedding = rng.standard_normal(sampler.cfg["TEXT.DIMENSION"], np.float32)
    return sampler.inputs([Prompt("a small red bird", embedding)] * count, rng)


def _run(graph: bytes, inputs: Batch) -> np.ndarray:
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})[0]


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, about which a user can do nothing."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
