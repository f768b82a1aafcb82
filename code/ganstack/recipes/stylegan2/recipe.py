from ganstack.recipes.stylegan2.refinement import RefineTrainer
from ganstack.recipes.stylegan2.sampler import StyleGAN2Sampler
from ganstack.recipes.stylegan2.settings import Settings
from ganstack.recipes.stylegan2.trainer import StyleGAN2Trainer
from ganstack.toolkit import Recipe
from ganstack.toolkit.evaluation import numbered_pictures

RECIPE = Recipe(
    settings=Settings,
    trainer=lambda ctx: (RefineTrainer if ctx.cfg.REFINE.LATENTS else StyleGAN2Trainer)(ctx),
    trained=StyleGAN2Sampler,
    evaluate=numbered_pictures,
    tiny={
        "IMSIZE": 16,
        "GAN": {
            "CONDITION": "text",
            "GF_DIM": 4,
            "DF_DIM": 4,
            "MAX_DIM": 6,
            "Z_DIM": 6,
            "W_DIM": 8,
            "MAPPING_LAYERS": 2,
        },
        "TRAIN": {
            "PENALTY_INTERVAL": 2,
            "PATH_LENGTH_INTERVAL": 2,
            "COEFF": {"MISMATCH": 1},
            "AUGMENT": {"POLICY": "ada", "TARGET": 0.01, "KIMG": 0.02},
        },
        "TEXT": {"ENCODER": "words"},
        "TEST": {"SAMPLE_NUM": 2},
    },
)
