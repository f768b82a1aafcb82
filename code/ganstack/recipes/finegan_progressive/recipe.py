from ganstack.recipes.finegan.evaluate import evaluate
from ganstack.recipes.finegan_progressive.sampler import ProgressiveSampler
from ganstack.recipes.finegan_progressive.settings import Settings
from ganstack.recipes.finegan_progressive.trainer import ProgressiveTrainer
from ganstack.toolkit import Recipe

RECIPE = Recipe(
    settings=Settings,
    trainer=ProgressiveTrainer,
    trained=ProgressiveSampler,
    evaluate=evaluate,
    tiny={
        "SUPER_CATEGORIES": 2,
        "FINE_GRAINED_CATEGORIES": 6,
        "GAN": {"FIRST_SIZE": 16, "GF_DIM": 8, "DF_DIM": 1, "Z_DIM": 6, "R_NUM": 0},
        "TRAIN": {
            "END_DEPTH": 1,
            "BATCHSIZE_PER_DEPTH": (4, 3),
            "BLEND_EPOCHS_PER_DEPTH": (0, 3),
            "STABLE_EPOCHS_PER_DEPTH": (9, 0),
            "PAD": (2, 1),
            "EMA": {"BATCHES": 2},
        },
    },
)
