from copy import deepcopy

from ganstack.recipes.stackgan1 import keys
from ganstack.recipes.stackgan1.evaluate import evaluate
from ganstack.recipes.stackgan1.sampler import StackGAN1Sampler
from ganstack.recipes.stackgan1.trainer import make_trainer
from ganstack.toolkit import Config, Prerequisite, Recipe


def stage_one(cfg: Config) -> Prerequisite | None:
    """A Stage II with nothing to stand on trains Stage I first, under the same settings."""
    if cfg.STAGE == 1 or cfg.NET_G or cfg.STAGE1_G:
        return None
    first = deepcopy(cfg)
    first.STAGE, first.IMSIZE, first.NET_D = 1, cfg.IMSIZE // 4, ""
    return Prerequisite("stage1", RECIPE, first)


RECIPE: Recipe = Recipe(
    keys=keys.KEYS,
    claims=keys.claims,
    check=keys.check,
    trainer=make_trainer,
    trained=StackGAN1Sampler,
    evaluate=evaluate,
    weights_key="NET_G",
    prerequisite=stage_one,
    tiny={
        "STAGE": 2,
        "IMSIZE": 64,
        "Z_DIM": 6,
        "GAN": {"GF_DIM": 8, "DF_DIM": 2, "CONDITION_DIM": 5, "R_NUM": 1},
        "TRAIN": {"LR_DECAY_EPOCH": 1, "EMA": {"BATCHES": 2}},
        "TEXT": {"ENCODER": "words"},
    },
)
