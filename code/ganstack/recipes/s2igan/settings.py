"""The settings of S2IGAN."""

from typing import Self

from ganstack.recipes.stackgan2 import settings as stackgan2
from ganstack.toolkit import GanstackError
from ganstack.toolkit.settings import Vision, key


class Settings(stackgan2.Settings, Vision):
    own_keys = """
        TRAIN.COEFF.MD_LOSS TRAIN.COEFF.CONTENTCONSIST_LOSS TRAIN.COEFF.SEMANTICONSIST_LOSS
        TRAIN.SAVE_EPOCH TRAIN.SNAPSHOT_EPOCH TRAIN.NET_MD SPEECH.DIMENSION
    """

    class TRAIN(stackgan2.Settings.TRAIN):
        SAVE_EPOCH = key(5, "Epochs between snapshots with a `netG_<epoch>.pth`.", 1)
        SNAPSHOT_EPOCH = key(2, "Epochs between snapshots.", 1)
        NET_MD = key("", "A relation classifier to start from.", form="path")
        SNAPSHOT_INTERVAL = key(0, "Steps between further snapshots; 0 for none.", 0)
        NET_E = key(
            "",
            "The matching layer: `best_image_model.pth` or a run's `matching`. Empty: train.",
            form="path",
        )
        ENCODER_LR = key(1e-3, "That layer's learning rate, if this run trains it.", 0, 1)

        class COEFF(stackgan2.Settings.TRAIN.COEFF):
            MD_LOSS = key(0.0, "Weight of the relation classifier's losses.", 0)
            CONTENTCONSIST_LOSS = key(0.0, "Weight of a fake resembling its real picture.", 0)
            SEMANTICONSIST_LOSS = key(0.0, "Weight of a fake matching its embedding.", 0)

        class SMOOTH:
            GAMMA3 = key(10.0, "Scales the cosines before the softmax over the batch.", 0)

    class SPEECH:
        DIMENSION = key(0, "Another name for TEXT.DIMENSION.", 0, 65536)

    class GAN(stackgan2.Settings.GAN):
        B_CONDITION = key(True, "Always true.")

    class PRETRAIN:
        BATCH_SIZE = key(48, "Its batch.", 2, 65536)
        MAX_EPOCH = key(30, "Its epochs.", 1)

    class TEST(stackgan2.Settings.TEST):
        EVERY_SNAPSHOT: bool | str = key(
            "auto",
            "Evaluate every `netG_*.pth` beside TRAIN.NET_G. `auto`: if that names a run.",
            switch=True,
        )

    @property
    def is_supervised(self) -> bool:
        weights = self.TRAIN.COEFF
        return any((weights.MD_LOSS, weights.CONTENTCONSIST_LOSS, weights.SEMANTICONSIST_LOSS))

    def checked(self) -> Self:
        super().checked()
        if not self.GAN.B_CONDITION:
            raise GanstackError(
                "GAN.B_CONDITION is false, but s2igan draws from text or speech. "
                "To train without either, use RECIPE stackgan2."
            )
        # From here on it has one name, which follows the data.
        dimension = self.SPEECH.DIMENSION or self.TEXT.DIMENSION
        return self.replace({"TEXT.DIMENSION": dimension, "SPEECH.DIMENSION": 0})
