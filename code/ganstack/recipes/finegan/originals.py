"""Finding and reading the original's `.pth` files."""

import logging
from pathlib import Path

from torch import nn

from ganstack.recipes.finegan.settings import Settings
from ganstack.toolkit import GanstackError
from ganstack.toolkit.files import Start, load_state
from ganstack.toolkit.settings import flatten

log = logging.getLogger(__name__)


def discriminator_file(prefix: str, number: int) -> Path:
    """The original reads netD_0.pth but writes netD0.pth, so either name will do."""
    as_read = Path(f"{prefix}_{number}.pth")
    return as_read if as_read.exists() else Path(f"{prefix}{number}.pth")


def load_generator(cfg: Settings, generator: nn.Module, start: Start) -> None:
    """As the original does, it passes over whole parts that the generator lacks."""
    _require_contrast(cfg, start)
    parts, state = dict(generator.named_children()), start.part()
    used = {key: value for key, value in state.items() if key.split(".")[0] in parts}
    unused = sorted({key.split(".")[0] for key in state.keys() - used.keys()})
    if unused and generator.state_dict().keys() & used.keys():
        log.warning("%s: FineGAN has no use for its %s.", start.path, ", ".join(unused))
    load_state(generator, used, start.path)


def _require_contrast(cfg: Settings, start: Start) -> None:
    """No weight gives the key away, and with another value the generator draws other pictures."""
    if start.foreign:  # The original has no such key.
        return
    own, given = flatten(start.config).get("GAN.MASK_CONTRAST"), cfg.GAN.MASK_CONTRAST
    if own is None and not given:
        log.warning(
            "%s does not say which GAN.MASK_CONTRAST it was trained with, so 0 is used. If its "
            "run set that key, give that run's config.yml as --cfg.",
            start.path,
        )
    elif own is not None and float(own) != given:
        raise GanstackError(
            f"{start.path} was trained with GAN.MASK_CONTRAST {own}, but the config has {given}. "
            f"Pass --set GAN.MASK_CONTRAST={own}."
        )


def with_code_counts(cfg: Settings, start: Start) -> Settings:
    """The published generators come without a config, so their shapes say how many codes."""
    names = ("h_net2.jointConv.0.weight", "h_net3.jointConv.0.weight")
    for key, name in zip(("SUPER_CATEGORIES", "FINE_GRAINED_CATEGORIES"), names, strict=True):
        weight = start.state.get(name)
        if weight is None or weight.ndim != 4:
            continue
        count = weight.shape[1] - weight.shape[0] // 2  # It reads the code and the gated map.
        if count > 0 and count != cfg[key]:
            log.info("%s was trained with %s %d, not %d.", start.path, key, count, cfg[key])
            cfg = cfg.replace({key: count})
    return cfg
