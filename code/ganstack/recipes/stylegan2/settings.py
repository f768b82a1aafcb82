"""The settings of StyleGAN2. The defaults are the paper's, at 256 px."""

from ganstack.toolkit.settings import Embeddings, Reconstruction, Shapes, Tuning, key


class Settings(Reconstruction, Tuning, Shapes, Embeddings):
    IMSIZE = key(256, "The longer side of the pictures.", choices=(16, 32, 64, 128, 256, 512, 1024))

    class TRAIN(Reconstruction.TRAIN):
        BATCH_SIZE = 32
        GENERATOR_LR = 0.002
        DISCRIMINATOR_LR = 0.002
        PENALTY_INTERVAL = 16
        NET_G = key(
            "", "A run or a model whose generator to go on from, or to evaluate.", form="path"
        )
        KIMG = key(25000.0, "Stop after this many thousands of pictures.", 0.001)
        MAX_EPOCH = key(0, "Stop after this many epochs; 0 for no limit.", 0)
        SNAPSHOT_KIMG = key(0.0, "Thousands of pictures, in place of SNAPSHOT_INTERVAL.", 0)
        STYLE_MIXING = key(0.9, "The chance that a picture mixes two styles.", 0, 1)
        PATH_LENGTH_INTERVAL = key(4, "Steps between those penalties.", 1)

        class EMA(Reconstruction.TRAIN.EMA):
            HALF_LIFE = 10.0

        class COEFF(Reconstruction.TRAIN.COEFF):
            R1 = 10.0
            PATH_LENGTH = key(2.0, "Weight of the generator's path-length penalty.", 0)
            MISMATCH = key(0.0, "Weight, beside fakes, of real pictures wrongly described.", 0)

    class GAN:
        CONDITION = key(
            "none",
            "What it draws from. `auto`: text if the data has any, else classes, else nothing.",
            choices=("none", "class", "text", "auto"),
        )
        GF_DIM = key(128, "The generator's channels at full size. Each halving doubles.", 1, 1024)
        DF_DIM = key(128, "The discriminator's channels at full size.", 1, 1024)
        MAX_DIM = key(512, "The most channels at any size.", 1, 2048)
        Z_DIM = key(512, "Size of the noise.", 1, 4096)
        W_DIM = key(512, "Size of a style.", 1, 4096)
        MAPPING_LAYERS = key(8, "Layers from the noise to the style.", 1, 32)
        MAPPING_RATE = key(0.01, "Their share of the generator's learning rate.", 0.0001, 10)
        CLAMP = key(False, "Limit the generator's activations to 256. float16 turns it on.")

    class TUNE(Tuning.TUNE):
        FREEZE_D = key(False, "Train only the discriminator's output and its coarsest levels.")

    class REFINE:
        LATENTS = key("", "Refine TRAIN.NET_G on pictures with these latents.", form="path")
        RANDOM_NOISE = key(True, "False fixes one set of noise maps, in training and in the model.")

    class TEST:
        SAMPLE_NUM = key(64, "Pictures that evaluation writes.", 1)
