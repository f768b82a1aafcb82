from ganstack.recipes.stackgan2.evaluate import evaluate
from ganstack.recipes.vhe.sampler import VHESampler
from ganstack.recipes.vhe.settings import Settings
from ganstack.recipes.vhe.trainer import VHETrainer
from ganstack.toolkit import Recipe

RECIPE = Recipe(
    settings=Settings,
    trainer=VHETrainer,
    trained=VHESampler,
    evaluate=evaluate,
    tiny={
        "TREE": {"BASE_SIZE": 16, "BRANCH_NUM": 3},
        "GAN": {"GF_DIM": 2, "DF_DIM": 1, "Z_DIM": 2, "R_NUM": 0},
        "TEXT": {
            "ENCODER": "words",
            "DIMENSION_THETA1": 5,
            "DIMENSION_THETA2": 4,
            "DIMENSION_THETA3": 3,
        },
        "IMAGE": {"ENCODER": "small"},
        "TRAIN": {"COEFF": {"UNCOND_LOSS": 1}, "EMA": {"BATCHES": 2}},
    },
)
