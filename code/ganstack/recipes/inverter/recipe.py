from ganstack.recipes.inverter import keys
from ganstack.recipes.inverter.evaluate import evaluate
from ganstack.recipes.inverter.model import Inverter
from ganstack.recipes.inverter.trainer import InverterTrainer
from ganstack.recipes.stylegan2.recipe import RECIPE as STYLEGAN2
from ganstack.toolkit import Config, GanstackError, Prerequisite, Recipe


def generator_first(cfg: Config) -> Prerequisite | None:
    """Without a generator to invert, one is trained under the same settings."""
    if cfg.TRAIN.NET_G:
        return None
    return Prerequisite("stylegan2", STYLEGAN2, keys.generator_config(cfg))


def check(cfg: Config) -> None:
    if cfg.TRAIN.FLAG and cfg.TRAIN.NET_E:
        raise GanstackError(
            "TRAIN.NET_E names an encoder to evaluate, but TRAIN.FLAG is true. Set that to false, "
            "or go on with the encoder's run by --resume."
        )


RECIPE = Recipe(
    keys=keys.KEYS,
    check=check,
    prerequisite=generator_first,
    trainer=InverterTrainer,
    trained=Inverter,
    evaluate=evaluate,
    weights_key="TRAIN.NET_E",
    tiny={
        **STYLEGAN2.tiny,
        "ENCODER": {"DIM": 4, "MAX_DIM": 6},
        "TRAIN": {"PENALTY_INTERVAL": 2, "COEFF": {"PERCEPTUAL": 0, "PATH_LENGTH": 0}},
    },
)
