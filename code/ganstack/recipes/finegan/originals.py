"""Finding and reading the original's `.pth` files."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ganstack.recipes.finegan.settings import Settings
from ganstack.toolkit import GanstackError
from ganstack.toolkit.files import Original
from ganstack.toolkit.settings import flatten

log = logging.getLogger(__name__)


def discriminator_file(prefix: str, number: int) -> Path:
    """The original reads netD_0.pth but writes netD0.pth, so either name will do."""
    as_read = Path(f"{prefix}_{number}.pth")
    return as_read if as_read.exists() else Path(f"{prefix}{number}.pth")


def generator_state(original: Original, generator: nn.Module, path: Path) -> Mapping[str, Tensor]:
    """Its weights, less any of whole parts that the generator lacks, as the original reads it."""
    parts = dict(generator.named_children())
    used = {key: value for key, value in original.state.items() if key.split(".")[0] in parts}
    unused = sorted({key.split(".")[0] for key in original.state.keys() - used.keys()})
    if unused and generator.state_dict().keys() & used.keys():
        log.warning("%s: FineGAN has no use for its %s.", path, ", ".join(unused))
    return used


def require_contrast(cfg: Settings, trained_with: Mapping[str, Any] | None, path: Path) -> None:
    """No weight gives the key away, and with another value the generator draws other pictures."""
    if trained_with is None:  # The original has no such key.
        return
    own, given = flatten(trained_with).get("GAN.MASK_CONTRAST"), cfg.GAN.MASK_CONTRAST
    if own is None and not given:
        log.warning(
            "%s does not say which GAN.MASK_CONTRAST it was trained with, so 0 is used. If its "
            "run set that key, give that run's config.yml as --cfg.",
            path,
        )
    elif own is not None and float(own) != given:
        raise GanstackError(
            f"{path} was trained with GAN.MASK_CONTRAST {own}, but the config has {given}. "
            f"Pass --set GAN.MASK_CONTRAST={own}."
        )


def with_code_counts(cfg: Settings, original: Original, path: Path) -> Settings:
    """The published generators come without a config, so their shapes say how many codes."""
    names = ("h_net2.jointConv.0.weight", "h_net3.jointConv.0.weight")
    for key, name in zip(("SUPER_CATEGORIES", "FINE_GRAINED_CATEGORIES"), names, strict=True):
        weight = original.state.get(name)
        if weight is None or weight.ndim != 4:
            continue
        count = weight.shape[1] - weight.shape[0] // 2  # It reads the code and the gated map.
        if count > 0 and count != cfg[key]:
            log.info("%s was trained with %s %d, not %d.", path, key, count, cfg[key])
            cfg = cfg.replace({key: count})
    return cfg
