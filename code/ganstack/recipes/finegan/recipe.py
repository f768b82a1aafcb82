from ganstack.recipes.finegan.evaluate import evaluate
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.finegan.settings import Settings
from ganstack.recipes.finegan.trainer import FineGAN_trainer
from ganstack.toolkit import Recipe

RECIPE = Recipe(
    settings=Settings,
    trainer=FineGAN_trainer,
    trained=FineGANSampler,
    evaluate=evaluate,
    tiny={
        "SUPER_CATEGORIES": 2,
        "FINE_GRAINED_CATEGORIES": 6,
        "TREE": {"BASE_SIZE": 16},
        "GAN": {"GF_DIM": 4, "DF_DIM": 2, "Z_DIM": 6, "R_NUM": 1},
        "TRAIN": {"HARDNEG_MAX_ITER": 4, "CHILD_NOISE": 0.5, "EMA": {"BATCHES": 2}},
    },
)
