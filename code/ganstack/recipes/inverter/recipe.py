from ganstack.recipes.inverter.evaluate import evaluate
from ganstack.recipes.inverter.model import Inverter
from ganstack.recipes.inverter.settings import Settings
from ganstack.recipes.inverter.trainer import InverterTrainer
from ganstack.recipes.stylegan2.recipe import RECIPE as STYLEGAN2
from ganstack.toolkit import Prerequisite, Recipe


def generator_first(cfg: Settings) -> Prerequisite | None:
    """Without a generator to invert, one is trained under the same settings."""
    if cfg.TRAIN.NET_G:
        return None
    first = STYLEGAN2.settings(cfg).replace({"RECIPE": "stylegan2"})
    return Prerequisite("stylegan2", STYLEGAN2, first)


RECIPE = Recipe(
    settings=Settings,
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
