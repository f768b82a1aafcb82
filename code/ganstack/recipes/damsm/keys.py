"""The keys of DAMSM, most of which AttnGAN shares."""

from collections.abc import Mapping

from ganstack.toolkit import Config, GanstackError
from ganstack.toolkit.keys import COMMON, IMAGE_KEYS, Entry, Key, check_image_keys
from ganstack.toolkit.nn import INCEPTION_SIZE

FAMILY = (
    *COMMON,
    Key("RNN_TYPE", "LSTM", "The text encoder's cell.", choices=("LSTM", "GRU")),
    Key("TEXT.ENCODER", "words", "`words` trains an RNN; or a Hugging Face name or folder."),
    Key("TEXT.EMBEDDING_DIM", 256, "Size of word, sentence and picture features.", 2, 4096),
    Key("TEXT.WORDS_NUM", 18, "A longer caption in the data keeps this many, at random.", 1, 256),
    Key("TEXT.CAPTIONS_PER_IMAGE", 10, "Has no effect: every caption is used.", 1),
    *IMAGE_KEYS,
    Key("TRAIN.SNAPSHOT_INTERVAL", 50, "Epochs between snapshots.", 1),
    Key("TRAIN.CLASS_MASK", True, "A caption of the picture's own class is no wrong answer."),
    Key("TRAIN.RNN_GRAD_CLIP", 0.25, "Bound on the norm of the text encoder's gradient.", 0),
    Key("TRAIN.SMOOTH.GAMMA1", 5.0, "Sharpens each word's attention over the regions.", 0),
    Key("TRAIN.SMOOTH.GAMMA2", 5.0, "Favours the best-matched words in a caption's score.", 0),
    Key("TRAIN.SMOOTH.GAMMA3", 10.0, "Scales the scores before the softmax over the batch.", 0),
)

KEYS = (
    *FAMILY,
    Key("TREE.BASE_SIZE", INCEPTION_SIZE, "Size of the training pictures.", 16, 1024),
    Key("TREE.BRANCH_NUM", 1, "Each beyond the first doubles that size.", 1, 3),
    Key("TRAIN.ENCODER_LR", 2e-4, "The first learning rate. It falls 2% an epoch.", 0, 1),
    Key("TRAIN.NET_E", "", "Encoders to go on from, or to evaluate.", form="path"),
)

_FAMILY_KEYS = {"TRAIN.NET_E", "TRAIN.B_NET_D", "TRAIN.ENCODER_LR", "TRAIN.RNN_GRAD_CLIP"}
_FAMILY_KEYS |= {"TEXT.EMBEDDING_DIM", "TEXT.CAPTIONS_PER_IMAGE", "TEXT.WORDS_NUM"}
_FAMILY_KEYS |= {"RNN_TYPE", "B_VALIDATION", "GAN.B_DCGAN", "GAN.B_ATTENTION"}


def is_of_family(entries: Mapping[str, Entry]) -> bool:
    return any(name in _FAMILY_KEYS or name.startswith("TRAIN.SMOOTH.") for name in entries)


def claims(entries: Mapping[str, Entry]) -> bool:
    size = entries.get("TREE.BASE_SIZE")
    return is_of_family(entries) and size is not None and size.text == str(INCEPTION_SIZE)


def largest_size(cfg: Config) -> int:
    return cfg.TREE.BASE_SIZE << (cfg.TREE.BRANCH_NUM - 1)


def trains_rnn(cfg: Config) -> bool:
    return cfg.TEXT.ENCODER.lower() in ("words", "auto")


def check(cfg: Config) -> None:
    if trains_rnn(cfg) and cfg.TEXT.EMBEDDING_DIM % 2:
        raise GanstackError(
            f"TEXT.EMBEDDING_DIM is {cfg.TEXT.EMBEDDING_DIM}, but the two directions of the "
            f"{cfg.RNN_TYPE} give half each. Make it even."
        )
    check_image_keys(cfg)
