"""The settings of turbo. The presets turn on its picture codes, refiners and schedule."""

from ganstack.toolkit.nn import DEFAULT_BACKBONE
from ganstack.toolkit.settings import Embeddings, Shapes, Tuning, Upgrades, key

SKETCH = 64
"""Refiners take over above this size."""


class Settings(Upgrades, Tuning, Shapes, Embeddings):
    IMSIZE = key(64, "The longer side of the pictures.", choices=(16, 32, 64, 128, 256, 512))

    class TRAIN(Upgrades.TRAIN):
        BATCH_SIZE = 16
        GENERATOR_LR = 0.002
        DISCRIMINATOR_LR = 0.002
        LOSS = "hinge"
        SPECTRAL_NORM = True
        NET_G = key("", "A model or run to fine-tune or grow, or to evaluate.", form="path")
        REFINE_AFTER = key(0.3, "The share of the run after which each refiner joins.", 0, 0.3)
        LR_DECAY = key(0.0, "The last share of the run, in which the rates fall to a tenth.", 0, 1)

        class EMA(Upgrades.TRAIN.EMA):
            RAMP = 0.03

        class AUGMENT(Upgrades.TRAIN.AUGMENT):
            POLICY = "translation"

        class COEFF(Upgrades.TRAIN.COEFF):
            DIVERSITY = 2.0
            CONTRASTIVE = key(0.1, "Weight of matching each picture with its caption.", 0)
            FEATURES = key(4.0, "With codes, weight of matching the photo's features.", 0)
            OUTLINE = key(400.0, "With transparency, weight of matching real outlines.", 0)
            SPIKES = key(3.0, "Weight of keeping spikes out of the generator's maps.", 0)
            THUMBNAIL = key(15.0, "With codes, weight of matching its colours at 16 px.", 0)

    class GAN:
        B_CONDITION: bool | str = key(
            "auto", "Draw from text. `auto`: if the data has any.", switch=True
        )
        GF_DIM = key(
            8, "The generator's channels before any refiner. Each halving doubles.", 1, 1024
        )
        MAX_DIM = key(256, "Its channels at 4 px, and its most at any size.", 1, 2048)
        REFINER_DIM = key(
            0, "Channels of the light stages above 64 px; 0: no such stages.", 0, 1024
        )
        RESIDUAL_BLOCKS = key(0, "How many sizes, from 8 px on, get a residual block.", 0, 8)
        MAPPING_DIM = key(0, "Width of a hidden layer that makes the style; 0: none.", 0, 4096)
        DF_DIM = key(64, "The channels of each discriminator head.", 1, 1024)
        Z_DIM = key(32, "Size of the noise.", 1, 4096)
        EMBEDDING_DIM = key(64, "Size of the text code, without picture codes.", 2, 4096)

    class CODES:
        LEAST_PICTURES = key(0, "Use picture codes on data of this size or more; 0: never.", 0)
        CONTENT = key(64, "Values of a code that say what the picture shows.", 1, 1024)
        LAYOUT = key(32, "Values of a code that say where its colours lie.", 1, 768)
        NOISE = key(0.3, "Noise on the codes in training, where their own size is 1.", 0, 10)
        BLEND = key(0.0, "How far each code moves towards a random blend of the others.", 0, 1)
        PRIOR_DIM = key(320, "Width of the prior, which makes codes from text.", 1, 4096)
        GUIDANCE = key(1.5, "Above 1, samples follow their text more and vary less.", 0, 10)

    class BACKBONE:
        NETWORK = key(DEFAULT_BACKBONE, "The frozen timm network that the heads read.")
        STRIDE = key(8, "The first stage to get a head has this stride, or more.", 1, 32)
        STAGES = key(2, "How many stages get a head.", 1, 8)
        SIZE = key(
            0,
            "The size at which it sees pictures; 0: IMSIZE. Larger stages are judged on crops.",
            choices=(0, 32, 64, 128, 256, 512),
        )
        PRETRAINED = key(True, "False leaves it random, which only serves to try a setup.")

        class SECOND:
            NETWORK = key("", "Another timm network, which sees half that size, from stride 4.")

    class TEST:
        SAMPLE_NUM = key(64, "Pictures that evaluation writes.", 1)

    @property
    def has_codes(self) -> bool:
        return bool(self.CODES.LEAST_PICTURES)

    @property
    def text_dim(self) -> int:
        return self.TEXT.DIMENSION if self.GAN.B_CONDITION else 0

    @property
    def code_dim(self) -> int:
        if self.has_codes:
            return self.CODES.CONTENT + self.CODES.LAYOUT
        return self.GAN.EMBEDDING_DIM if self.GAN.B_CONDITION else 0

    @property
    def sketch_size(self) -> int:
        return min(self.IMSIZE, SKETCH) if self.GAN.REFINER_DIM else self.IMSIZE
