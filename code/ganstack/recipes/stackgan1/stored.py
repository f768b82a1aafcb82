"""Generators as users have them: an original's file, one of ours, or a run folder."""

from pathlib import Path

from ganstack.recipes.stackgan1.settings import Settings
from ganstack.toolkit import GanstackError
from ganstack.toolkit.files import Start, state_under


def find_start(cfg: Settings, prerequisite_model: Path | None) -> Start | None:
    """NET_G, or else in Stage II the Stage I that was named or has just been trained."""
    if cfg.NET_G:
        return read_generator(Path(cfg.NET_G), cfg.STAGE, cfg.IMSIZE)
    if cfg.STAGE == 1 or not (prerequisite_model or cfg.STAGE1_G):
        return None
    path = prerequisite_model or Path(cfg.STAGE1_G)
    if not path.exists():
        raise GanstackError(
            f"STAGE1_G is {path}, which does not exist. Name the folder of a Stage I run with "
            "--set STAGE1_G=FOLDER, or train that stage first with --set STAGE1_G=''."
        )
    return read_generator(path, 1, cfg.IMSIZE // 4)


def read_generator(path: Path, stage: int, size: int) -> Start:
    """Refuses the wrong stage or size by name, which says more than a list of missing weights."""
    start = Start.read(path)
    embedded = state_under(start.part(), "STAGE1_G")
    first = embedded or start.part()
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
    return start
