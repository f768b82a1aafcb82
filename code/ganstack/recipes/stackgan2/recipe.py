from ganstack.recipes.stackgan2.evaluate import evaluate
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler
from ganstack.recipes.stackgan2.settings import Settings
from ganstack.recipes.stackgan2.trainer import make_trainer
from ganstack.toolkit import Recipe

RECIPE = Recipe(
    settings=Settings,
    trainer=make_trainer,
    trained=StackGAN2Sampler,
    evaluate=evaluate,
    tiny={
        "TREE": {"BASE_SIZE": 16, "BRANCH_NUM": 2},
        "GAN": {"B_CONDITION": True, "GF_DIM": 4, "DF_DIM": 2, "Z_DIM": 6, "EMBEDDING_DIM": 5},
        "TRAIN": {"COEFF": {"UNCOND_LOSS": 1, "COLOR_LOSS": 1}, "EMA": {"BATCHES": 2}},
        "TEXT": {"ENCODER": "words"},
    },
)
