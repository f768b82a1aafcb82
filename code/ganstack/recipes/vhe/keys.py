"""The keys of VHE-GAN."""

from collections.abc import Mapping

from ganstack.recipes.stackgan2 import keys as stackgan2
from ganstack.toolkit import Config, GanstackError
from ganstack.toolkit.keys import IMAGE_KEYS, Entry, Key, check_image_keys, ignoring, with_defaults
from ganstack.toolkit.nn import INCEPTION, SMALL

BAG_OF_WORDS = "bag-of-words"
_MOST_TOPICS = 1024
_WITHOUT_INCEPTION_SCORE = "fid, kid, precision, recall, diversity, caption_diversity"

_OWN_KEYS = (
    Key("TEXT.Theta1_DIMENSION", 256, "Topics of the one-layer model.", 2, _MOST_TOPICS),
    *(
        Key(f"TEXT.DIMENSION_THETA{n}", 0, f"Topics in layer {n} of three.", 0, _MOST_TOPICS)
        for n in (1, 2, 3)
    ),
    *(
        Key(f"TRAIN.COEFF.KL_theta{n}_LOSS", weight, f"Weight of layer {n}'s KL term.", 0)
        for n, weight in enumerate((0.001, 0.01, 0.01), 1)
    ),
    Key("TRAIN.NET_MLP_IMG", "", "The `netIMG` file of a `.pth` in TRAIN.NET_G.", form="path"),
    Key("TRAIN.NET_MLP_EN", "", "The same, for three layers: `netEn.pth`.", form="path"),
    Key("TRAIN.INCEPTION", True, "False makes IMAGE.ENCODER `small`, unless that names another."),
)
_UNUSED = ("GAN.B_CONDITION", "GAN.EMBEDDING_DIM", "TRAIN.COEFF.KL", "TRAIN.COEFF.COLOR_LOSS")

KEYS = (
    *with_defaults(ignoring(stackgan2.KEYS, *_UNUSED), {"TRAIN.DETACH_CONDITION": True}),
    *_OWN_KEYS,
    *IMAGE_KEYS,
    Key("INCEPTION", True, "False leaves the Inception score out, unless SCORE.METRICS names it."),
    Key("EMBEDDING_TYPE", BAG_OF_WORDS, "Has no effect."),
    Key(
        "TEXT.ENCODER",
        "auto",
        "`auto` reads char_textbows.pickle if there is one; `words` counts in the captions.",
        choices=("auto", "words"),
    ),
    Key("TEXT.DIMENSION", 1000, "The most terms that are counted in the captions.", 2, 20_000),
    Key("TEXT.WORD_PAIRS", False, "Count neighbouring words too, which keeps `red wings` whole."),
    Key("GAN.Z_DIM", 0, "Size of the noise that joins the topics.", 0, 4096),
    Key("TRAIN.ENCODER_LR", 0.0, "The encoder's learning rate; 0 takes the generator's.", 0, 1),
    Key("TRAIN.JOINT", True, "The generator's losses also train the encoder, as in the paper."),
)


def claims(entries: Mapping[str, Entry]) -> bool:
    return any(key.name.upper() in entries for key in _OWN_KEYS)


def topic_counts(cfg: Config) -> list[int]:
    """From the layer next to the words upwards."""
    layers = [cfg.TEXT[f"DIMENSION_THETA{n}"] for n in (1, 2, 3)]
    return layers if any(layers) else [cfg.TEXT.Theta1_DIMENSION]


def stages(cfg: Config) -> int:
    """Of each generator. Each starts at twice the size of the one before."""
    return cfg.TREE.BRANCH_NUM - len(topic_counts(cfg)) + 1


def sizes(cfg: Config) -> list[int]:
    """Of every picture, generator by generator."""
    generators = range(len(topic_counts(cfg)))
    return [cfg.TREE.BASE_SIZE << j + i for j in generators for i in range(stages(cfg))]


def check(cfg: Config) -> None:
    cfg.EMBEDDING_TYPE = BAG_OF_WORDS
    if not cfg.TRAIN.INCEPTION and cfg.IMAGE.ENCODER.lower() == INCEPTION:
        cfg.IMAGE.ENCODER = SMALL
    check_image_keys(cfg)
    if not cfg.INCEPTION and not cfg.SCORE.METRICS:
        cfg.SCORE.METRICS = _WITHOUT_INCEPTION_SCORE
    if not all(topic_counts(cfg)):
        raise GanstackError(
            "Three layers need TEXT.DIMENSION_THETA1, 2 and 3, and one of them is 0. "
            "Set all three, or none and TEXT.Theta1_DIMENSION for one layer."
        )
    if stages(cfg) < 1:
        raise GanstackError(
            f"TREE.BRANCH_NUM is {cfg.TREE.BRANCH_NUM}, but three layers draw at three sizes "
            "or more. Raise it to 3, 4 or 5."
        )
    stackgan2.check_width(cfg, stages(cfg))
    for name in ("RECONSTRUCTION", "DIVERSITY"):
        if cfg.TRAIN.COEFF[name] and not cfg.GAN.Z_DIM:
            raise GanstackError(
                f"TRAIN.COEFF.{name} works on the noise, but GAN.Z_DIM is 0. Change one of the two."
            )
