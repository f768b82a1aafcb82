"""The keys of turbo. The presets turn on its picture codes, refiners and schedule."""

from ganstack.toolkit.keys import (
    ADVERSARIAL,
    COMMON,
    FRAMING,
    SENTENCES,
    UPGRADES,
    Key,
    with_defaults,
)
from ganstack.toolkit.nn import DEFAULT_BACKBONE

_DEFAULTS = {
    "TRAIN.BATCH_SIZE": 16,
    "TRAIN.GENERATOR_LR": 2e-3,
    "TRAIN.DISCRIMINATOR_LR": 2e-3,
    "TRAIN.EMA.RAMP": 0.03,
    "TRAIN.LOSS": "hinge",
    "TRAIN.AUGMENT.POLICY": "translation",
    "TRAIN.COEFF.DIVERSITY": 2.0,
    "TRAIN.SPECTRAL_NORM": True,
}

KEYS = (
    *with_defaults((*COMMON, *ADVERSARIAL, *UPGRADES, *FRAMING, *SENTENCES), _DEFAULTS),
    Key("IMSIZE", 64, "Size of the pictures.", choices=(16, 32, 64, 128, 256, 512)),
    Key("GAN.B_CONDITION", "auto", "Draw from text. `auto`: if the data has any.", switch=True),
    Key(
        "GAN.GF_DIM",
        8,
        "The generator's channels before any refiner. Each halving doubles.",
        1,
        1024,
    ),
    Key("GAN.MAX_DIM", 256, "Its channels at 4 px, and its most at any size.", 1, 2048),
    Key(
        "GAN.REFINER_DIM",
        0,
        "Channels of the light stages above 64 px; 0: no such stages.",
        0,
        1024,
    ),
    Key("GAN.RESIDUAL_BLOCKS", 0, "How many sizes, from 8 px on, get a residual block.", 0, 8),
    Key("GAN.MAPPING_DIM", 0, "Width of a hidden layer that makes the style; 0: none.", 0, 4096),
    Key("GAN.DF_DIM", 64, "The channels of each discriminator head.", 1, 1024),
    Key("GAN.Z_DIM", 32, "Size of the noise.", 1, 4096),
    Key("GAN.EMBEDDING_DIM", 64, "Size of the text code, without picture codes.", 2, 4096),
    Key("CODES.LEAST_PICTURES", 0, "Use picture codes on data of this size or more; 0: never.", 0),
    Key("CODES.CONTENT", 64, "Values of a code that say what the picture shows.", 1, 1024),
    Key("CODES.LAYOUT", 32, "Values of a code that say where its colours lie.", 1, 768),
    Key("CODES.NOISE", 0.3, "Noise on the codes in training, where their own size is 1.", 0, 10),
    Key("CODES.PRIOR_DIM", 320, "Width of the prior, which makes codes from text.", 1, 4096),
    Key("CODES.GUIDANCE", 1.5, "Above 1, samples follow their text more and vary less.", 0, 10),
    Key("BACKBONE.NETWORK", DEFAULT_BACKBONE, "The frozen timm network that the heads read."),
    Key("BACKBONE.STRIDE", 8, "The first stage to get a head has this stride, or more.", 1, 32),
    Key("BACKBONE.STAGES", 2, "How many stages get a head.", 1, 8),
    Key(
        "BACKBONE.SIZE",
        0,
        "The size at which it sees pictures; 0: IMSIZE. Larger stages are judged on crops.",
        choices=(0, 32, 64, 128, 256, 512),
    ),
    Key(
        "BACKBONE.SECOND.NETWORK",
        "",
        "Another timm network, which sees half that size, from stride 4.",
    ),
    Key("BACKBONE.PRETRAINED", True, "False leaves it random, which only serves to try a setup."),
    Key("TRAIN.NET_G", "", "A model or run to fine-tune or grow, or to evaluate.", form="path"),
    Key("TRAIN.COEFF.CONTRASTIVE", 0.1, "Weight of matching each picture with its caption.", 0),
    Key("TRAIN.COEFF.FEATURES", 4.0, "With codes, weight of matching the photo's features.", 0),
    Key("TRAIN.COEFF.THUMBNAIL", 15.0, "With codes, weight of matching its colours at 16 px.", 0),
    Key("TRAIN.REFINE_AFTER", 0.3, "The share of the run after which each refiner joins.", 0, 0.3),
    Key(
        "TRAIN.LR_DECAY",
        0.0,
        "The last share of the run, in which the rates fall to a tenth.",
        0,
        1,
    ),
    Key("TEST.SAMPLE_NUM", 64, "Pictures that evaluation writes.", 1),
)
