"""The keys of turbo. The defaults are those of `turbo_small`."""

from ganstack.config import Key
from ganstack.engine.keys import ADVERSARIAL, COMMON, FRAMING, SENTENCES, UPGRADES, with_defaults
from ganstack.nn.backbone import DEFAULT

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
    Key("GAN.GF_DIM", 8, "The generator's channels at full size. Each halving doubles.", 1, 1024),
    Key("GAN.MAX_DIM", 256, "Its channels at 4 px, and its most at any size.", 1, 2048),
    Key("GAN.DF_DIM", 64, "The channels of each discriminator head.", 1, 1024),
    Key("GAN.Z_DIM", 32, "Size of the noise.", 1, 4096),
    Key("GAN.EMBEDDING_DIM", 64, "Size of the text code.", 2, 4096),
    Key("BACKBONE.NETWORK", DEFAULT, "The frozen timm network that the heads read."),
    Key("BACKBONE.STRIDE", 8, "The first stage to get a head has this stride, or more.", 1, 32),
    Key("BACKBONE.STAGES", 2, "How many stages get a head.", 1, 8),
    Key("BACKBONE.PRETRAINED", True, "False leaves it random, which only serves to try a setup."),
    Key("TRAIN.NET_G", "", "A model or run to fine-tune, or to evaluate.", form="path"),
    Key("TRAIN.COEFF.CONTRASTIVE", 0.1, "Weight of matching each picture with its caption.", 0),
    Key("TEST.SAMPLE_NUM", 64, "Pictures that evaluation writes.", 1),
)
