from dataclasses import replace

from ganstack.recipes.s2igan.matching import MatchingLayer, MatchingTrainer
from ganstack.recipes.s2igan.sampler import S2IGANSampler, evaluate
from ganstack.recipes.s2igan.settings import Settings
from ganstack.recipes.s2igan.trainer import S2IGANTrainer
from ganstack.recipes.stackgan2.recipe import RECIPE as STACKGAN2
from ganstack.toolkit import Prerequisite, Recipe


def matching(cfg: Settings) -> Prerequisite | None:
    if cfg.TRAIN.NET_E or not cfg.is_supervised:
        return None
    own = {"TRAIN.BATCH_SIZE": cfg.PRETRAIN.BATCH_SIZE, "TRAIN.MAX_EPOCH": cfg.PRETRAIN.MAX_EPOCH}
    recipe = replace(
        RECIPE, trainer=MatchingTrainer, trained=MatchingLayer, prerequisite=lambda _: None
    )
    return Prerequisite("matching", recipe, cfg.replace(own), "PRETRAIN.BATCH_SIZE")


RECIPE: Recipe[Settings] = Recipe(
    settings=Settings,
    prerequisite=matching,
    trainer=S2IGANTrainer,
    trained=S2IGANSampler,
    evaluate=evaluate,
    tiny={
        **STACKGAN2.tiny,
        "TRAIN": {
            "COEFF": {"MD_LOSS": 1, "CONTENTCONSIST_LOSS": 1, "SEMANTICONSIST_LOSS": 1},
            "EMA": {"BATCHES": 2},
        },
        "IMAGE": {"ENCODER": "small"},
        "PRETRAIN": {"BATCH_SIZE": 6, "MAX_EPOCH": 1},
    },
)
