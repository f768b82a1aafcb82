"""The keys of StyleGAN2. The defaults are the paper's, at 256 px."""

from ganstack.toolkit.keys import (
    ADVERSARIAL,
    COMMON,
    FRAMING,
    RECONSTRUCTION,
    SENTENCES,
    UPGRADES,
    Key,
    with_defaults,
)

_SHARED = (*COMMON, *ADVERSARIAL, *UPGRADES, *RECONSTRUCTION, *FRAMING, *SENTENCES)
_DEFAULTS = {
    "TRAIN.BATCH_SIZE": 32,
    "TRAIN.GENERATOR_LR": 2e-3,
    "TRAIN.DISCRIMINATOR_LR": 2e-3,
    "TRAIN.EMA.HALF_LIFE": 10.0,
    "TRAIN.COEFF.R1": 10.0,
    "TRAIN.PENALTY_INTERVAL": 16,
}

KEYS = (
    *with_defaults(_SHARED, _DEFAULTS),
    Key("IMSIZE", 256, "Size of the pictures.", choices=(16, 32, 64, 128, 256, 512, 1024)),
    Key(
        "GAN.CONDITION",
        "none",
        "What it draws from. `auto`: text if the data has any, else classes, else nothing.",
        choices=("none", "class", "text", "auto"),
    ),
    Key("GAN.GF_DIM", 128, "The generator's channels at full size. Each halving doubles.", 1, 1024),
    Key("GAN.DF_DIM", 128, "The discriminator's channels at full size.", 1, 1024),
    Key("GAN.MAX_DIM", 512, "The most channels at any size.", 1, 2048),
    Key("GAN.Z_DIM", 512, "Size of the noise.", 1, 4096),
    Key("GAN.W_DIM", 512, "Size of a style.", 1, 4096),
    Key("GAN.MAPPING_LAYERS", 8, "Layers from the noise to the style.", 1, 32),
    Key("GAN.MAPPING_RATE", 0.01, "Their share of the generator's learning rate.", 0.0001, 10),
    Key("GAN.CLAMP", False, "Limit the generator's activations to 256. float16 turns it on."),
    Key(
        "TRAIN.NET_G",
        "",
        "A run or a model whose generator to go on from, or to evaluate.",
        form="path",
    ),
    Key("TRAIN.KIMG", 25000.0, "Stop after this many thousands of pictures.", 0.001),
    Key("TRAIN.MAX_EPOCH", 0, "Stop after this many epochs; 0 for no limit.", 0),
    Key("TRAIN.SNAPSHOT_KIMG", 0.0, "Thousands of pictures, in place of SNAPSHOT_INTERVAL.", 0),
    Key("TRAIN.STYLE_MIXING", 0.9, "The chance that a picture mixes two styles.", 0, 1),
    Key("TRAIN.COEFF.PATH_LENGTH", 2.0, "Weight of the generator's path-length penalty.", 0),
    Key("TRAIN.PATH_LENGTH_INTERVAL", 4, "Steps between those penalties.", 1),
    Key(
        "TRAIN.COEFF.MISMATCH", 0.0, "Weight, beside fakes, of real pictures wrongly described.", 0
    ),
    Key("TEST.SAMPLE_NUM", 64, "Pictures that evaluation writes.", 1),
)
