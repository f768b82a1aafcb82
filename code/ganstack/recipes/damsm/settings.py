"""The settings of DAMSM, most of which AttnGAN shares."""

from collections.abc import Mapping
from typing import Self

from ganstack.toolkit import GanstackError
from ganstack.toolkit.nn import INCEPTION_SIZE
from ganstack.toolkit.settings import Entry, Vision, key


class Settings(Vision):
    own_keys = """
        TRAIN.NET_E TRAIN.B_NET_D TRAIN.ENCODER_LR TRAIN.RNN_GRAD_CLIP TEXT.EMBEDDING_DIM
        TEXT.CAPTIONS_PER_IMAGE TEXT.WORDS_NUM RNN_TYPE B_VALIDATION GAN.B_DCGAN GAN.B_ATTENTION
        TRAIN.SMOOTH.*
    """

    RNN_TYPE = key("LSTM", "The text encoder's cell.", choices=("LSTM", "GRU"))

    class TEXT:
        ENCODER = key("words", "`words` trains an RNN; or a Hugging Face name or folder.")
        EMBEDDING_DIM = key(256, "Size of word, sentence and picture features.", 2, 4096)
        WORDS_NUM = key(18, "A longer caption in the data keeps this many, at random.", 1, 256)
        CAPTIONS_PER_IMAGE = key(10, "Has no effect: every caption is used.", 1)

    class TRAIN(Vision.TRAIN):
        SNAPSHOT_INTERVAL = key(50, "Epochs between snapshots.", 1)
        CLASS_MASK = key(True, "A caption of the picture's own class is no wrong answer.")
        RNN_GRAD_CLIP = key(0.25, "Bound on the norm of the text encoder's gradient.", 0)
        ENCODER_LR = key(2e-4, "The first learning rate. It falls 2% an epoch.", 0, 1)
        NET_E = key("", "Encoders to go on from, or to evaluate.", form="path")

        class SMOOTH:
            GAMMA1 = key(5.0, "Sharpens each word's attention over the regions.", 0)
            GAMMA2 = key(5.0, "Favours the best-matched words in a caption's score.", 0)
            GAMMA3 = key(10.0, "Scales the scores before the softmax over the batch.", 0)

    class TREE:
        BASE_SIZE = key(INCEPTION_SIZE, "Size of the training pictures.", 16, 1024)
        BRANCH_NUM = key(1, "Each beyond the first doubles that size.", 1, 3)

    @property
    def largest_size(self) -> int:
        return self.TREE.BASE_SIZE << (self.TREE.BRANCH_NUM - 1)

    @property
    def trains_rnn(self) -> bool:
        return self.TEXT.ENCODER.lower() in ("words", "auto")

    @classmethod
    def claims(cls, entries: Mapping[str, Entry]) -> bool:
        """Only the size tells the original's configs for DAMSM from those for AttnGAN."""
        size = entries.get("TREE.BASE_SIZE")
        return cls.has_own_key(entries) and size is not None and size.text == str(INCEPTION_SIZE)

    def checked(self) -> Self:
        if self.trains_rnn and self.TEXT.EMBEDDING_DIM % 2:
            raise GanstackError(
                f"TEXT.EMBEDDING_DIM is {self.TEXT.EMBEDDING_DIM}, but the two directions of the "
                f"{self.RNN_TYPE} give half each. Make it even."
            )
        return super().checked()
