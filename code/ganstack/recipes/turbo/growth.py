"""Starting from a turbo model, at its size or a larger one."""

from ganstack.recipes.turbo.prior import without_text
from ganstack.recipes.turbo.settings import SKETCH, Settings
from ganstack.toolkit import Context, GanstackError
from ganstack.toolkit.files import Start
from ganstack.toolkit.settings import flatten
from ganstack.toolkit.tuning import carry_discriminator, restore

_OF_WEIGHTS = (
    *(f"GAN.{name}" for name in ("GF_DIM", "MAX_DIM", "Z_DIM", "EMBEDDING_DIM")),
    *(f"GAN.{name}" for name in ("RESIDUAL_BLOCKS", "MAPPING_DIM")),
    *(f"CODES.{name}" for name in ("LEAST_PICTURES", "CONTENT", "LAYOUT", "PRIOR_DIM")),
)
_OF_CODES = tuple(f"BACKBONE.{name}" for name in ("NETWORK", "STRIDE", "STAGES", "SIZE"))


def inherit(ctx: Context[Settings], start: Start) -> None:
    """Takes the keys that give the model's weights their shapes and their meaning."""
    if ctx.cfg.TUNE.PARTIAL:
        return
    own = Settings(flatten(start.config))
    size, names = own.IMSIZE, [*_OF_WEIGHTS, *(_OF_CODES if own.has_codes else ())]
    if size > SKETCH:
        names.append("GAN.REFINER_DIM")
    ctx.resolve({name: own[name] for name in names})
    if size > (cfg := ctx.cfg).IMSIZE or cfg.sketch_size != own.sketch_size:
        raise GanstackError(
            f"TRAIN.NET_G: {start.path} draws {size} px, and cannot go on at {cfg.IMSIZE} px. A "
            f"model can grow from {SKETCH} px, through refiners (GAN.REFINER_DIM), and never "
            f"shrinks. Set IMSIZE to {size}."
        )


def refiners_at_work(cfg: Settings, start: Start) -> int:
    """At the first step: the model's own, and the next."""
    size = min(cfg.IMSIZE, 2 * start.config["IMSIZE"])
    return max(0, (size // cfg.sketch_size).bit_length() - 1)


def load(ctx: Context[Settings], start: Start) -> None:
    """Refiners that the model lacks stay new, and so only enlarge its pictures."""
    new = {key: each for key, each in ctx.networks["G"].state_dict().items() if "refiners." in key}
    restore(ctx, "G", {**({} if ctx.cfg.TUNE.PARTIAL else new), **start.part()}, start)
    if ctx.cfg.has_codes:
        prior = start.part("prior")
        restore(ctx, "prior", prior if ctx.cfg.GAN.B_CONDITION else without_text(prior), start)
    carry_discriminator(ctx, start, start.discriminator if _sees_alike(ctx.cfg, start) else None)


def _sees_alike(cfg: Settings, start: Start) -> bool:
    """Heads on another backbone might have the same shapes, and would mean nothing."""
    own = Settings(flatten(start.config))
    return all(cfg[name] == own[name] for name in cfg if name.startswith("BACKBONE."))
