"""The inverter's settings. It has StyleGAN2's too, for its discriminator and any new generator."""

from typing import Self

from ganstack.recipes.stylegan2 import settings as stylegan2
from ganstack.toolkit import GanstackError
from ganstack.toolkit.nn import DEFAULT_BACKBONE
from ganstack.toolkit.settings import key


class Settings(stylegan2.Settings):
    dropped = """
        TRAIN.KIMG TRAIN.SNAPSHOT_KIMG REFINE.LATENTS REFINE.RANDOM_NOISE
        TUNE.SINGULAR TUNE.FREEZE TUNE.FREEZE_D TUNE.KEEP_D TUNE.PARTIAL TUNE.MAX_COPIES
    """

    class TRAIN(stylegan2.Settings.TRAIN):
        MAX_EPOCH = key(600, "Stop after this many epochs.", 1)
        NET_G = key("", "The stylegan2 run or model. If empty, one trains first.", form="path")
        NET_E = key("", "An inverter run or model to evaluate.", form="path")
        ENCODER_LR = key(2e-3, "The encoder's first learning rate.", 0, 1)
        LR_DECAY_STEPS = key(30000, "Steps in which that rate falls by a fifth.", 1)

        class EMA(stylegan2.Settings.TRAIN.EMA):
            RAMP = 0.05

        class COEFF(stylegan2.Settings.TRAIN.COEFF):
            PERCEPTUAL = key(0.1, "Weight of the perceptual distance, beside pixels.", 0)
            ADVERSARIAL = key(0.08, "Weight of fooling a discriminator; 0 trains none.", 0)
            STYLES = key(0.1, "Weight of finding the known styles of generated pictures.", 0)

    class ENCODER:
        DIM = key(64, "The encoder's channels at full size. Each halving doubles.", 1, 1024)
        MAX_DIM = key(512, "Its most channels at any size.", 1, 2048)

    class PERCEPTUAL:
        NETWORK = key(DEFAULT_BACKBONE, "The timm network that compares pictures.")
        PRETRAINED = key(True, "Download its weights. False leaves them random.")

    class TEST(stylegan2.Settings.TEST):
        SAMPLE_NUM = key(64, "Most pictures that evaluation reconstructs.", 1)

    def checked(self) -> Self:
        if self.TRAIN.FLAG and self.TRAIN.NET_E:
            raise GanstackError(
                "TRAIN.NET_E names an encoder to evaluate, but TRAIN.FLAG is true. Set that to "
                "false, or go on with the encoder's run by --resume."
            )
        return super().checked()
