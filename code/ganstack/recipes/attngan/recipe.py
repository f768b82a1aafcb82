from ganstack.recipes.attngan.evaluate import evaluate
from ganstack.recipes.attngan.sampler import AttnGANSampler
from ganstack.recipes.attngan.settings import Settings
from ganstack.recipes.attngan.trainer import condGANTrainer
from ganstack.recipes.damsm.recipe import RECIPE as DAMSM
from ganstack.toolkit import GanstackError, Prerequisite, Recipe


def pretraining(cfg: Settings) -> Prerequisite | None:
    if cfg.TRAIN.NET_E:
        return None
    if cfg.TRAIN.NET_G:
        raise GanstackError(
            "TRAIN.NET_G names a generator, which new encoders would not suit. "
            "Name those that it was trained with in TRAIN.NET_E."
        )
    return Prerequisite("damsm", DAMSM, cfg.of_pretraining(), "PRETRAIN.BATCH_SIZE")


RECIPE = Recipe(
    settings=Settings,
    prerequisite=pretraining,
    trainer=condGANTrainer,
    trained=AttnGANSampler,
    evaluate=evaluate,
    tiny={
        **DAMSM.tiny,
        "TREE": {"BASE_SIZE": 16, "BRANCH_NUM": 2},
        "GAN": {"GF_DIM": 3, "DF_DIM": 2, "Z_DIM": 6, "CONDITION_DIM": 5, "R_NUM": 1},
        "TRAIN": {"EMA": {"BATCHES": 2}},
        "PRETRAIN": {"BATCH_SIZE": 6, "MAX_EPOCH": 1},
    },
)
