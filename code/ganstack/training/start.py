"""The weights that a new run starts from: another run, a model, or an original's file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ganstack.config import presets
from ganstack.errors import GanstackError
from ganstack.legacy.nvidia import Snapshot, is_snapshot
from ganstack.legacy.pth import Original
from ganstack.nn.singular import merged_state
from ganstack.storage.model_file import ModelFile
from ganstack.storage.run_folder import RunFolder, weights_file
from ganstack.storage.weights import load_state, number_in_name, state_under
from ganstack.training.checkpoint import Checkpoint
from ganstack.training.context import Context

_MODEL = ".safetensors"


@dataclass(frozen=True)
class Start:
    path: Path
    """The file. A run folder stands for its best model."""
    state: Mapping[str, Tensor]
    assets: Mapping[str, Any]
    config: Mapping[str, Any]
    """Empty where an original's file does not tell."""
    foreign: bool = False
    """Another program wrote it."""
    discriminator: Mapping[str, Tensor] | None = None
    """Its run's or its snapshot's, to carry over. Its width is the config's GAN.DF_DIM."""

    @classmethod
    def read(cls, path: Path, recipe: str = "") -> "Start":
        """A model must be one of `recipe`, if that is given."""
        if not _is_model(path := weights_file(path)):
            file = Original.read(path)
            return cls(path, file.state, file.notes, file.config or {}, file.config is None)
        snapshot = Snapshot.read(path) if is_snapshot(path) else None
        model = snapshot.model if snapshot else ModelFile.read(path)
        if recipe and (found := model.config["RECIPE"]) != recipe:
            remedy = f"Give a {recipe} one, or a config for {found}"
            tuner = f", such as tune_{found}" * (f"tune_{found}" in presets())
            raise GanstackError(f"{path} is a {found} model. {remedy}{tuner}.")
        discriminator = snapshot.discriminator if snapshot else None
        return cls(path, model.state, model.assets, model.config, discriminator=discriminator)

    @property
    def is_original(self) -> bool:
        return not _is_model(self.path)

    @property
    def step(self) -> int:
        """A model starts a fresh count. An original's file continues the one in its name."""
        return (self.is_original and number_in_name(self.path)) or 0

    @property
    def encoder(self) -> Mapping[str, Any] | None:
        """The state of the text encoder, whose embeddings the weights understand."""
        return self.assets.get("encoder")

    def part(self, name: str = "generator") -> Mapping[str, Tensor]:
        """One of a model's networks. An original's file is one network, whatever its name."""
        return self.state if self.is_original else state_under(self.state, name)

    def load(self, network: nn.Module, name: str = "generator") -> None:
        load_state(network, self.part(name), self.path)


def read_start(ctx: Context, *, originals: bool = False) -> Start | None:
    """What TRAIN.NET_G names. None for a run that resumes."""
    if not (named := ctx.cfg["TRAIN.NET_G"]) or ctx.resumed:
        return None
    start = Start.read(Path(named), ctx.cfg.RECIPE)
    if start.is_original and not originals:
        raise GanstackError(
            f"TRAIN.NET_G: {ctx.cfg.RECIPE} cannot start from {start.path}. Give a run folder or a "
            ".safetensors model."
        )
    if not ctx.cfg.get("TUNE.KEEP_D"):
        return replace(start, discriminator=None)
    if (run := RunFolder.around(start.path)) is None or not run.checkpoints():
        return start
    # Only the newest few are kept, so the model's own may be gone.
    own = run.checkpoint(number_in_name(start.path) or 0)
    checkpoint = Checkpoint.read(own if own.exists() else run.checkpoints()[-1])
    if start.encoder and "sentences" in checkpoint.memory:  # D knows text on that footing.
        ctx.memory["sentences"] = checkpoint.memory["sentences"]
    return replace(start, discriminator=merged_state(checkpoint.state["networks"].get("D", {})))


def _is_model(path: Path) -> bool:
    return path.suffix.lower() == _MODEL or is_snapshot(path)
