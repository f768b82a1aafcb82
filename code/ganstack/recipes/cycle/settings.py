"""The settings of the cycle trainer."""

from ganstack.recipes.stackgan1 import settings as stackgan1
from ganstack.toolkit.settings import key


class Settings(stackgan1.Settings):
    own_keys = "ENCODER DECODER IMAGE_ENCODER"
    ignored = "STAGE1_G GAN.R_NUM EMBEDDING_TYPE TEXT.DIMENSION"
    dropped = """
        TEXT.ENCODER GAN.UNCOND_HEAD TRAIN.WRONG_PAIRS TRAIN.JOINT_NORM TRAIN.WASSERSTEIN
        TRAIN.WEIGHT_CLIP
    """

    ENCODER = key("", "A text encoder to start from.", form="path")
    DECODER = key("", "A text decoder to start from.", form="path")
    IMAGE_ENCODER = key("", "An image encoder to start from.", form="path")
    STAGE = key(1, "There is only Stage I.", choices=(1,))
    IMSIZE = key(64, "Size of the pictures.", choices=(16, 32, 64))
    NET_G = key("", "A run, a model or an `img_gen` file to start from or evaluate.", form="path")

    class GAN(stackgan1.Settings.GAN):
        CONDITION_DIM = 300
        DF_DIM = 96
        LATENT_DF_DIM = key(1024, "The width of the discriminator of codes.", 1, 8192)

    class TEXT(stackgan1.Settings.TEXT):
        VECTORS = key(
            "auto",
            "A fastText file, or `learn`. `auto`: the data's `<DATASET_NAME>.en.vec`, if any.",
            form="name or path",
        )
        WORDS_NUM = key(32, "The most words that are read or written in a caption.", 1, 256)

    class TRAIN(stackgan1.Settings.TRAIN):
        LR_DECAY_EPOCH = key(600, "Epochs after which the rates of G and D fall by a quarter.", 1)
        TEXT_LR = key(1e-3, "The learning rate of the text encoder and decoder.", 0, 1)
        IMAGE_OPTIMISER = key(
            "sgd",
            "The image encoder's, at D's rate. `adam` learns sooner.",
            choices=("sgd", "adam"),
        )
        REDRAW = key(
            False, "Also redraw each picture from the caption that the model wrote for it."
        )

        class COEFF(stackgan1.Settings.TRAIN.COEFF):
            AUTOIMG = key(1.0, "Weight of redrawing a picture from its own code.", 0)
            CYCLIMG = key(1.0, "Weight of one code for a picture, its caption and its fake.", 0)
            REALTXT = key(0.0, "Weight of decoding the caption from the real picture too.", 0)
            COSINE = key(1.0, "Under TRAIN.REDRAW, weight of keeping the picture's features.", 0)
            SUPERVISED = key(0.0, "Weight of drawing the very picture that a caption describes.", 0)
