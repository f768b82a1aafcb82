from copy import deepcopy
from dataclasses import replace

from ganstack.recipes.s2igan import keys
from ganstack.recipes.s2igan.matching import MatchingLayer, MatchingTrainer
from ganstack.recipes.s2igan.sampler import S2IGANSampler, evaluate
from ganstack.recipes.s2igan.trainer import S2IGANTrainer
from ganstack.recipes.stackgan2.recipe import RECIPE as STACKGAN2
from ganstack.toolkit import Config, Prerequisite, Recipe


def matching(cfg: Config) -> Prerequisite | None:
    if cfg.TRAIN.NET_E or not keys.is_supervised(cfg):
        return None
    first = deepcopy(cfg)
    first.TRAIN.update(cfg.PRETRAIN)
    recipe = replace(
        RECIPE, trainer=MatchingTrainer, trained=MatchingLayer, prerequisite=lambda _: None
    )
    return Prerequisite("matching", recipe, first, "PRETRAIN.BATCH_SIZE")


RECIPE: Recipe = Recipe(
    keys=keys.KEYS,
    claims=keys.claims,
    check=keys.check,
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
