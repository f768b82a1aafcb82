"""A trained S2IGAN generator, and evaluate mode over one snapshot or all of them."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ganstack.recipes.s2igan.matching import MATCHER
from ganstack.recipes.s2igan.settings import Settings
from ganstack.recipes.stackgan2.evaluate import draw_captions
from ganstack.recipes.stackgan2.networks import G_NET
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler, make_generator
from ganstack.toolkit import GanstackError
from ganstack.toolkit.data import evaluation_split, open_data
from ganstack.toolkit.files import is_original, number_in_name


class S2IGANSampler(StackGAN2Sampler):
    cfg: Settings
    make_generator = staticmethod(partial(make_generator, dense=True))

    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: G_NET | None = None
    ) -> None:
        if MATCHER in assets:
            raise GanstackError(
                "This is the matching layer of an s2igan run, which only TRAIN.NET_E takes. "
                "Give the run folder that holds it."
            )
        super().__init__(cfg, assets, generator)


def evaluate(cfg: Settings, sampler: S2IGANSampler, weights: Path, out: Path | None) -> Path:
    home = weights.parent.parent if weights.parent.name == "Model" else weights.parent
    root, split = out or home / "TestImage", evaluation_split(open_data(cfg))
    for file in _snapshots(cfg, weights):
        own = sampler
        if file != weights:
            own = S2IGANSampler.from_original(sampler.cfg, file).eval().to(sampler.device)
        epoch = number_in_name(file) if is_original(file) else None
        folder = root / (file.stem if epoch is None else f"epoch{epoch}")
        if cfg.TEST.B_EXAMPLE:
            folder /= Path("super", "train" if split.name == "train" else "valid")
        draw_captions(cfg, own, split, folder)
    return root


def _snapshots(cfg: Settings, weights: Path) -> list[Path]:
    every = cfg.TEST.EVERY_SNAPSHOT
    if not (Path(cfg.TRAIN.NET_G).is_dir() if every == "auto" else every):
        return [weights]
    files = sorted(weights.parent.glob("netG_*.pth"), key=lambda file: number_in_name(file) or 0)
    return files or [weights]
