"""Starting from a StyleGAN2 model."""

import logging

from ganstack.recipes.stylegan2.networks import Discriminator
from ganstack.recipes.stylegan2.settings import Settings
from ganstack.toolkit import Context
from ganstack.toolkit.files import Start
from ganstack.toolkit.settings import flatten
from ganstack.toolkit.tuning import State, carry_discriminator, restore

log = logging.getLogger(__name__)

_SIZES = ("GF_DIM", "MAX_DIM", "Z_DIM", "W_DIM", "MAPPING_LAYERS")
_COARSE_SHARE = 3 / 8


def inherit(ctx: Context[Settings], start: Start, sections: tuple[str, ...]) -> None:
    """Takes the keys that give the model's weights their shapes, and all those of `sections`."""
    if ctx.cfg.TUNE.PARTIAL:
        return
    names = [*_SIZES, *(["DF_DIM"] if start.discriminator else [])]
    sizes = {f"GAN.{name}": start.config["GAN"][name] for name in names}
    sizes["IMSIZE"] = start.config["IMSIZE"]
    sizes |= flatten({section: start.config[section] for section in sections})
    if changed := [f"{key}={size}" for key, size in sizes.items() if ctx.cfg[key] != size]:
        log.info("The networks take their sizes from %s: %s.", start.path, ", ".join(changed))
    ctx.resolve(sizes)


def load(ctx: Context[Settings], start: Start) -> None:
    state = dict(start.part())
    # The mapping's weights are stored divided by its rate.
    ratio = start.config["GAN"]["MAPPING_RATE"] / ctx.cfg.GAN.MAPPING_RATE
    state |= {name: ratio * each for name, each in state.items() if "mapping.layers." in name}
    restore(ctx, "G", state, start)
    grown = ctx.cfg.IMSIZE.bit_length() - start.config["IMSIZE"].bit_length()
    carry_discriminator(ctx, start, start.discriminator and _renumbered(start.discriminator, grown))


def fine_levels(D: Discriminator) -> list[str]:
    """What TUNE.FREEZE_D holds still. The head is the coarsest level, and the trunk the others."""
    levels = len(D.trunk)
    trained = round(_COARSE_SHARE * levels)
    return [f"d.trunk.{number}" for number in range(levels - trained + 1)]


def _renumbered(state: State, grown: int) -> State:
    """D's blocks count from its full size. Each must stay at the size that it has learnt."""
    if not grown:
        return state
    moved = {}
    for name, tensor in state.items():
        part, number, *rest = name.split(".")
        if part != "trunk":
            moved[name] = tensor
        elif min(int(number), int(number) + grown) > 0:  # Block 0 reads the pixels.
            moved[".".join([part, str(int(number) + grown), *rest])] = tensor
    return moved
