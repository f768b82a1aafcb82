"""Finding and reading the original's `.pth` files."""

import logging
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from ganstack.config import Config
from ganstack.engine.weights import Original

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


def adopt_code_counts(cfg: Config, original: Original, path: Path) -> None:
    """The published generators come without a config, so their shapes say how many codes."""
    names = ("h_net2.jointConv.0.weight", "h_net3.jointConv.0.weight")
    for key, name in zip(("SUPER_CATEGORIES", "FINE_GRAINED_CATEGORIES"), names, strict=True):
        weight = original.state.get(name)
        if weight is None or weight.ndim != 4:
            continue
        count = weight.shape[1] - weight.shape[0] // 2  # It reads the code and the gated map.
        if count > 0 and count != cfg[key]:
            log.info("%s was trained with %s %d, not %d.", path, key, count, cfg[key])
            cfg[key] = count
