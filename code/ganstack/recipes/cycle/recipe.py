from ganstack.recipes.cycle.sampler import CycleSampler
from ganstack.recipes.cycle.settings import Settings
from ganstack.recipes.cycle.trainer import CycleTrainer
from ganstack.recipes.stackgan1.evaluate import evaluate
from ganstack.toolkit import Recipe

RECIPE = Recipe(
    settings=Settings,
    trainer=CycleTrainer,
    trained=CycleSampler,
    evaluate=evaluate,
    weights_key="NET_G",
    tiny={
        "IMSIZE": 16,
        "Z_DIM": 6,
        "GAN": {"GF_DIM": 8, "DF_DIM": 2, "CONDITION_DIM": 5, "LATENT_DF_DIM": 4},
        "TEXT": {"WORDS_NUM": 8},
        "TRAIN": {"LR_DECAY_EPOCH": 1, "EMA": {"BATCHES": 2}},
    },
)
