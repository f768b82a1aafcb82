from ganstack.recipes.turbo.sampler import TurboSampler
from ganstack.recipes.turbo.settings import Settings
from ganstack.recipes.turbo.trainer import TurboTrainer
from ganstack.toolkit import Recipe
from ganstack.toolkit.evaluation import numbered_pictures

RECIPE = Recipe(
    settings=Settings,
    trainer=TurboTrainer,
    trained=TurboSampler,
    evaluate=numbered_pictures,
    tiny={
        "IMSIZE": 32,
        "GAN": {"GF_DIM": 2, "MAX_DIM": 4, "DF_DIM": 4, "Z_DIM": 6, "EMBEDDING_DIM": 5},
        "BACKBONE": {"NETWORK": "test_resnet", "STAGES": 2, "PRETRAINED": False},
        "TRAIN": {"EMA": {"BATCHES": 2}, "PRECISION": "float32"},
        "TEXT": {"ENCODER": "words"},
        "TEST": {"SAMPLE_NUM": 2},
    },
)
