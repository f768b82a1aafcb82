"""The settings of AttnGAN, and the DAMSM run that they imply."""

from collections.abc import Mapping

from ganstack.recipes.damsm import settings as damsm
from ganstack.toolkit.nn import INCEPTION, INCEPTION_SIZE
from ganstack.toolkit.settings import Entry, Upgrades, key


class Settings(damsm.Settings, Upgrades):
    B_VALIDATION = key(False, "Evaluation draws the test split, not example_filenames.txt.")

    class TREE(damsm.Settings.TREE):
        BRANCH_NUM = key(3, "Stages. Each doubles the size.", 1, 3)
        BASE_SIZE = key(64, "Size of the first stage's picture.", choices=(16, 32, 64))

    class GAN:
        GF_DIM = key(128, "The generator's width.", 1, 1024)
        DF_DIM = key(64, "The discriminators' width.", 1, 1024)
        Z_DIM = key(100, "Size of the noise.", 1, 4096)
        CONDITION_DIM = key(100, "Size of the condition code.", 1, 4096)
        R_NUM = key(2, "Residual blocks in stages 2 and 3.", 0, 64)
        B_DCGAN = key(False, "Draw and judge only the largest size.")
        B_ATTENTION = key(True, "Has no effect, as in the original.")
        TILED_MASK = key(False, "Mask padding with other rows' masks, as the original does.")

    class TRAIN(damsm.Settings.TRAIN, Upgrades.TRAIN):
        NET_E = key("", "DAMSM: a run, model or text_encoder*.pth. Empty: train.", form="path")
        NET_G = key("", "A generator to go on from, or to evaluate.", form="path")
        B_NET_D = key(True, "Also go on from the netD<i>.pth files beside TRAIN.NET_G.")
        ENCODER_LR = key(2e-3, "DAMSM's first learning rate, if this run trains it.", 0, 1)

        class SMOOTH(damsm.Settings.TRAIN.SMOOTH):
            LAMBDA = key(1.0, "Weight of the DAMSM loss in the generator's.", 0)

    class PRETRAIN:
        BATCH_SIZE = key(48, "DAMSM's batch, if this run trains it.", 2, 65536)
        MAX_EPOCH = key(200, "DAMSM's epochs, if this run trains it.", 1)

    @property
    def sizes(self) -> list[int]:
        """Those that are drawn and judged."""
        every = [self.TREE.BASE_SIZE << stage for stage in range(self.TREE.BRANCH_NUM)]
        return every[-1:] if self.GAN.B_DCGAN else every

    @classmethod
    def claims(cls, entries: Mapping[str, Entry]) -> bool:
        return cls.has_own_key(entries) and not damsm.Settings.claims(entries)

    def of_pretraining(self) -> damsm.Settings:
        inception = self.IMAGE.ENCODER.lower() == INCEPTION
        own = {
            "RECIPE": "damsm",
            "TREE.BASE_SIZE": INCEPTION_SIZE if inception else self.largest_size,
            "TREE.BRANCH_NUM": 1,
            "TRAIN.BATCH_SIZE": self.PRETRAIN.BATCH_SIZE,
            "TRAIN.MAX_EPOCH": self.PRETRAIN.MAX_EPOCH,
        }
        return damsm.Settings(self).replace(own)
