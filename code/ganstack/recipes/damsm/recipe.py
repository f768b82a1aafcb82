from ganstack.recipes.damsm.model import DAMSM
from ganstack.recipes.damsm.settings import Settings
from ganstack.recipes.damsm.trainer import DAMSMTrainer
from ganstack.recipes.damsm.validation import evaluate
from ganstack.toolkit import Recipe

RECIPE = Recipe(
    settings=Settings,
    trainer=DAMSMTrainer,
    trained=DAMSM,
    evaluate=evaluate,
    weights_key="TRAIN.NET_E",
    tiny={
        "TREE": {"BASE_SIZE": 16},
        "TEXT": {"EMBEDDING_DIM": 6, "WORDS_NUM": 8},
        "IMAGE": {"ENCODER": "small"},
    },
)
