"""The keys of the cycle trainer."""

from collections.abc import Mapping

from ganstack.recipes.stackgan1 import keys as stackgan1
from ganstack.toolkit.keys import Entry, Key, ignoring, with_defaults, without

_FILES = (
    Key("ENCODER", "", "A text encoder to start from.", form="path"),
    Key("DECODER", "", "A text decoder to start from.", form="path"),
    Key("IMAGE_ENCODER", "", "An image encoder to start from.", form="path"),
)
_UNUSED = ("STAGE1_G", "GAN.R_NUM", "EMBEDDING_TYPE", "TEXT.DIMENSION")
_NOT_OFFERED = ("TEXT.ENCODER", "GAN.UNCOND_HEAD", "TRAIN.WRONG_PAIRS", "TRAIN.JOINT_NORM")
_INHERITED = without(stackgan1.KEYS, *_NOT_OFFERED, "TRAIN.WASSERSTEIN", "TRAIN.WEIGHT_CLIP")

KEYS = (
    *with_defaults(ignoring(_INHERITED, *_UNUSED), {"GAN.CONDITION_DIM": 300, "GAN.DF_DIM": 96}),
    *_FILES,
    Key("STAGE", 1, "There is only Stage I.", choices=(1,)),
    Key("IMSIZE", 64, "Size of the pictures.", choices=(16, 32, 64)),
    Key("NET_G", "", "A run, a model or an `img_gen` file to start from or evaluate.", form="path"),
    Key("GAN.LATENT_DF_DIM", 1024, "The width of the discriminator of codes.", 1, 8192),
    Key(
        "TEXT.VECTORS",
        "auto",
        "A fastText file, or `learn`. `auto`: `<DATASET_NAME>.en.vec` in the data, if it is there.",
        form="name or path",
    ),
    Key("TEXT.WORDS_NUM", 32, "The most words that are read or written in a caption.", 1, 256),
    Key(
        "TRAIN.LR_DECAY_EPOCH", 600, "Epochs after which the rates of G and D fall by a quarter.", 1
    ),
    Key("TRAIN.TEXT_LR", 1e-3, "The learning rate of the text encoder and decoder.", 0, 1),
    Key(
        "TRAIN.IMAGE_OPTIMISER",
        "sgd",
        "The image encoder's, at D's rate. `adam` learns sooner.",
        choices=("sgd", "adam"),
    ),
    Key("TRAIN.COEFF.AUTOIMG", 1.0, "Weight of redrawing a picture from its own code.", 0),
    Key(
        "TRAIN.COEFF.CYCLIMG", 1.0, "Weight of one code for a picture, its caption and its fake.", 0
    ),
    Key("TRAIN.COEFF.REALTXT", 0.0, "Weight of decoding the caption from the real picture too.", 0),
)


def claims(entries: Mapping[str, Entry]) -> bool:
    return any(key.name in entries for key in _FILES)
