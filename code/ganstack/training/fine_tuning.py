"""The generator that a new run starts from: TRAIN.NET_G."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from ganstack.config import Config
from ganstack.errors import GanstackError
from ganstack.legacy.pth import Original, is_original
from ganstack.storage.model_file import ModelFile
from ganstack.storage.run_folder import weights_file
from ganstack.storage.weights import number_in_name, state_under
from ganstack.training.context import Context


@dataclass(frozen=True)
class Start:
    path: Path
    state: Mapping[str, Tensor]
    """It takes embeddings as `encoder` gives them."""
    assets: Mapping[str, Any]
    config: Mapping[str, Any] = field(default_factory=dict)
    step: int = 0
    """A model starts a fresh count. An original's file continues the one in its name."""
    whole: Mapping[str, Tensor] = field(default_factory=dict)
    """Of a model with more networks than its generator."""

    def part(self, name: str) -> dict[str, Tensor]:
        return state_under(self.whole, name)

    @property
    def encoder(self) -> Mapping[str, Any] | None:
        return self.assets.get("encoder")


def read_start(ctx: Context, *, originals: bool = False) -> Start | None:
    """None for a run that resumes, so call it before anything is remembered.

    The recipe's sampler must hold its network as `generator`.
    """
    if not (named := ctx.cfg["TRAIN.NET_G"]) or ctx.resumed:
        return None
    path = Path(named)
    if originals and is_original(path):
        stored = Original.read(path)
        return Start(path, stored.state, stored.notes, {}, number_in_name(path) or 0)
    model = _read_own(ctx.cfg, "TRAIN.NET_G", path := weights_file(path))
    return Start(path, model.part("generator"), model.assets, model.config, whole=model.state)


def read_own_model(cfg: Config, key: str) -> ModelFile:
    """The run or model that `key` names, which must be of this recipe."""
    return _read_own(cfg, key, weights_file(Path(cfg[key])))


def _read_own(cfg: Config, key: str, path: Path) -> ModelFile:
    model = ModelFile.read(path)
    if (recipe := model.config["RECIPE"]) != cfg.RECIPE:
        raise GanstackError(f"{key}: {path} is a {recipe} model. Give a {cfg.RECIPE} one.")
    return model
