"""StyleGAN2's settings, with codes in place of its noise."""

from typing import Self

from ganstack.recipes.stylegan2 import settings as stylegan2
from ganstack.toolkit import GanstackError
from ganstack.toolkit.settings import key


class Settings(stylegan2.Settings):
    ignored = "GAN.Z_DIM"
    dropped = "REFINE.LATENTS REFINE.RANDOM_NOISE"

    class TRAIN(stylegan2.Settings.TRAIN):
        STYLE_MIXING = 0.0
        HEAD_LR = key(1e-3, "The heads' learning rate.", 0, 1)

        class COEFF(stylegan2.Settings.TRAIN.COEFF):
            CONTINUOUS = key(1.0, "Weight of the head's loss on the continuous codes.", 0)
            DISCRETE = key(1.0, "Weight of the `info` head's loss on the category.", 0)
            CLASSIFIER = key(0.0, "Weight of reading the category in D's features.", 0)

    class CODES:
        CONTINUOUS = key(4, "Continuous codes, which become the controls.", 1, 256)
        DISCRETE = key(3, "Values of the category; 0 for none.", 0, 1024)
        NOISE = key(0, "Values of further noise, which no head reads.", 0, 2048)

    class HEAD:
        KIND = key(
            "info",
            "`info` reads the codes. The others read a change to one code, or to all.",
            choices=("info", "onedim", "fulldim"),
        )
        DIM = key(32, "The head's first channels.", 1, 512)
        COLOUR_APART = key(False, "Read the category in the mean colour, and the codes in grey.")
        STEP = key(0.4, "The size of that change, where codes run from -2 to 2.", 0.001, 4)
        RANDOM_STEP = key(False, "In `onedim`, scale the step by a draw from N(0, 4).")

    def checked(self) -> Self:
        train, codes = self.TRAIN, self.CODES
        if train.STYLE_MIXING or train.COEFF.RECONSTRUCTION:
            raise GanstackError(
                "A head must know the codes of each picture, so TRAIN.STYLE_MIXING and "
                "TRAIN.COEFF.RECONSTRUCTION must be 0."
            )
        if train.COEFF.CLASSIFIER and not codes.DISCRETE:
            raise GanstackError("TRAIN.COEFF.CLASSIFIER needs a category. Set CODES.DISCRETE.")
        size = codes.CONTINUOUS + codes.DISCRETE + codes.NOISE
        return super().checked().replace({"GAN.Z_DIM": size})
