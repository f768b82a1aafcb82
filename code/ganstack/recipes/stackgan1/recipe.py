from ganstack.recipes.stackgan1.evaluate import evaluate
from ganstack.recipes.stackgan1.sampler import StackGAN1Sampler
from ganstack.recipes.stackgan1.settings import Settings
from ganstack.recipes.stackgan1.trainer import make_trainer
from ganstack.toolkit import Prerequisite, Recipe


def stage_one(cfg: Settings) -> Prerequisite | None:
    """A Stage II with nothing to stand on trains Stage I first, under the same settings."""
    if cfg.STAGE == 1 or cfg.NET_G or cfg.STAGE1_G:
        return None
    first = cfg.replace({"STAGE": 1, "IMSIZE": cfg.IMSIZE // 4, "NET_D": ""})
    return Prerequisite("stage1", RECIPE, first)


RECIPE: Recipe[Settings] = Recipe(
    settings=Settings,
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
