"""Generators as users have them: an original's file, one of ours, or a run folder."""

from dataclasses import dataclass
from pathlib import Path

from ganstack.recipes.stackgan1.settings import Settings
from ganstack.toolkit import GanstackError
from ganstack.toolkit.files import ModelFile, Original, state_under, weights_file


@dataclass(frozen=True)
class Start:
    """The weights that a new run takes over."""

    path: Path
    original: Original
    part: str
    """The submodule that they are for; empty for the whole generator."""


def find_start(cfg: Settings, prerequisite_model: Path | None) -> Start | None:
    """NET_G, or else in Stage II the Stage I that was named or has just been trained."""
    if cfg.NET_G:
        return Start(Path(cfg.NET_G), read_generator(Path(cfg.NET_G), cfg.STAGE, cfg.IMSIZE), "")
    if cfg.STAGE == 1 or not (prerequisite_model or cfg.STAGE1_G):
        return None
    path = prerequisite_model or Path(cfg.STAGE1_G)
    if not path.exists():
        raise GanstackError(
            f"STAGE1_G is {path}, which does not exist. Name the folder of a Stage I run with "
            "--set STAGE1_G=FOLDER, or train that stage first with --set STAGE1_G=''."
        )
    return Start(path, read_generator(path, 1, cfg.IMSIZE // 4), "STAGE1_G")


def read_generator(path: Path, stage: int, size: int) -> Original:
    """Refuses the wrong stage or size by name, which says more than a list of missing weights."""
    file = weights_file(path)
    if file.suffix.lower() == ".safetensors":
        model = ModelFile.read(file)
        original = Original(model.part("generator"), model.assets)
    else:
        original = Original.read(file)
    embedded = state_under(original.state, "STAGE1_G")
    first = embedded or original.state
    if "fc.0.weight" not in first or "ca_net.fc.weight" not in first:
        raise GanstackError(
            f"{path}: this is not a generator of the first StackGAN, such as netG_epoch_120.pth."
        )
    doublings = len({key.partition(".")[0] for key in first if key.startswith("upsample")})
    found = (2, 16 << doublings) if embedded else (1, 4 << doublings)
    if found != (stage, size):
        raise GanstackError(
            f"{path} is a STAGE {found[0]} generator of IMSIZE {found[1]}, but the config needs "
            f"STAGE {stage} at {size} px here. Name another file, or change STAGE and IMSIZE."
        )
    return original
