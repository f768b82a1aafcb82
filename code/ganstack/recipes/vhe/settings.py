"""The settings of VHE-GAN."""

from typing import Self

from ganstack.recipes.stackgan2 import settings as stackgan2
from ganstack.toolkit import GanstackError
from ganstack.toolkit.nn import INCEPTION, SMALL
from ganstack.toolkit.settings import Vision, key

BAG_OF_WORDS = "bag-of-words"
_MOST_TOPICS = 1024
_WITHOUT_INCEPTION_SCORE = "fid, kid, precision, recall, diversity, caption_diversity"


class Settings(stackgan2.Settings, Vision):
    own_keys = """
        TEXT.THETA1_DIMENSION TEXT.DIMENSION_THETA? TRAIN.COEFF.KL_THETA?_LOSS TRAIN.NET_MLP_IMG
        TRAIN.NET_MLP_EN TRAIN.INCEPTION
    """
    ignored = "GAN.B_CONDITION GAN.EMBEDDING_DIM TRAIN.COEFF.KL TRAIN.COEFF.COLOR_LOSS"

    INCEPTION = key(True, "False leaves the Inception score out, unless SCORE.METRICS names it.")
    EMBEDDING_TYPE = key(BAG_OF_WORDS, "Has no effect.")

    class TRAIN(stackgan2.Settings.TRAIN):
        DETACH_CONDITION = True
        NET_MLP_IMG = key("", "The `netIMG` file of a `.pth` in TRAIN.NET_G.", form="path")
        NET_MLP_EN = key("", "The same, for three layers: `netEn.pth`.", form="path")
        INCEPTION = key(True, "False makes IMAGE.ENCODER `small`, unless that names another.")
        ENCODER_LR = key(0.0, "The encoder's learning rate; 0 takes the generator's.", 0, 1)
        JOINT = key(True, "The generator's losses also train the encoder, as in the paper.")

        class COEFF(stackgan2.Settings.TRAIN.COEFF):
            KL_theta1_LOSS = key(0.001, "Weight of layer 1's KL term.", 0)
            KL_theta2_LOSS = key(0.01, "Weight of layer 2's KL term.", 0)
            KL_theta3_LOSS = key(0.01, "Weight of layer 3's KL term.", 0)

    class TEXT(stackgan2.Settings.TEXT):
        Theta1_DIMENSION = key(256, "Topics of the one-layer model.", 2, _MOST_TOPICS)
        DIMENSION_THETA1 = key(0, "Topics in layer 1 of three.", 0, _MOST_TOPICS)
        DIMENSION_THETA2 = key(0, "Topics in layer 2 of three.", 0, _MOST_TOPICS)
        DIMENSION_THETA3 = key(0, "Topics in layer 3 of three.", 0, _MOST_TOPICS)
        ENCODER = key(
            "auto",
            "`auto` reads char_textbows.pickle if there is one; `words` counts in the captions.",
            choices=("auto", "words"),
        )
        DIMENSION = key(1000, "The most terms that are counted in the captions.", 2, 20_000)
        WORD_PAIRS = key(False, "Count neighbouring words too, which keeps `red wings` whole.")

    class GAN(stackgan2.Settings.GAN):
        Z_DIM = key(0, "Size of the noise that joins the topics.", 0, 4096)

    @property
    def topic_counts(self) -> list[int]:
        """From the layer next to the words upwards."""
        text = self.TEXT
        layers = [text.DIMENSION_THETA1, text.DIMENSION_THETA2, text.DIMENSION_THETA3]
        return layers if any(layers) else [text.Theta1_DIMENSION]

    @property
    def stages(self) -> int:
        """Of each generator. Each starts at twice the size of the one before."""
        return self.TREE.BRANCH_NUM - len(self.topic_counts) + 1

    @property
    def sizes(self) -> list[int]:
        """Of every picture, generator by generator."""
        generators = range(len(self.topic_counts))
        return [self.TREE.BASE_SIZE << j + i for j in generators for i in range(self.stages)]

    def checked(self) -> Self:
        if not all(self.topic_counts):
            raise GanstackError(
                "Three layers need TEXT.DIMENSION_THETA1, 2 and 3, and one of them is 0. "
                "Set all three, or none and TEXT.Theta1_DIMENSION for one layer."
            )
        if self.stages < 1:
            raise GanstackError(
                f"TREE.BRANCH_NUM is {self.TREE.BRANCH_NUM}, but three layers draw at three sizes "
                "or more. Raise it to 3, 4 or 5."
            )
        for name in ("TRAIN.COEFF.RECONSTRUCTION", "TRAIN.COEFF.DIVERSITY"):
            if self[name] and not self.GAN.Z_DIM:
                raise GanstackError(
                    f"{name} works on the noise, but GAN.Z_DIM is 0. Change one of the two."
                )
        implied = {"EMBEDDING_TYPE": BAG_OF_WORDS}
        if not self.TRAIN.INCEPTION and self.IMAGE.ENCODER.lower() == INCEPTION:
            implied["IMAGE.ENCODER"] = SMALL
        if not self.INCEPTION and not self.SCORE.METRICS:
            implied["SCORE.METRICS"] = _WITHOUT_INCEPTION_SCORE
        return super(Settings, self.replace(implied)).checked()
