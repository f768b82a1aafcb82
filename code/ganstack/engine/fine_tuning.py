"""The generator that a new run starts from: TRAIN.NET_G."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from ganstack.engine.context import Context
from ganstack.engine.model_file import ModelFile
from ganstack.engine.run_folder import weights_file
from ganstack.engine.weights import ORIGINAL_SUFFIXES, Original, number_in_name
from ganstack.errors import GanstackError

_PREFIX = "generator."


@dataclass(frozen=True)
class Start:
    path: Path
    state: Mapping[str, Tensor]
    """It takes embeddings as `encoder` gives them."""
    encoder: Mapping[str, Any] | None
    config: Mapping[str, Any] = field(default_factory=dict)
    step: int = 0
    """A model starts a fresh count. An original's file continues the one in its name."""


def read_start(ctx: Context, *, originals: bool = False) -> Start | None:
    """None for a run that resumes, so call it before anything is remembered.

    The recipe's sampler must hold its network as `generator`.
    """
    if not ctx.cfg.TRAIN.NET_G or ctx.memory:
        return None
    path = Path(ctx.cfg.TRAIN.NET_G)
    if originals and path.suffix.lower() in ORIGINAL_SUFFIXES:
        stored = Original.read(path)
        return Start(path, stored.state, stored.notes.get("encoder"), {}, number_in_name(path) or 0)
    model = ModelFile.read(path := weights_file(path))
    if (recipe := model.config["RECIPE"]) != ctx.cfg.RECIPE:
        raise GanstackError(
            f"TRAIN.NET_G: {path} is a {recipe} model. Give a {ctx.cfg.RECIPE} one."
        )
    state = {k.removeprefix(_PREFIX): v for k, v in model.state.items() if k.startswith(_PREFIX)}
    return Start(path, state, model.assets.get("encoder"), model.config)
