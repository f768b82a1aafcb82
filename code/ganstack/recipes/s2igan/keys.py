"""The keys of S2IGAN."""

from collections.abc import Mapping

from ganstack.recipes.stackgan2 import keys as stackgan2
from ganstack.toolkit import Config, GanstackError
from ganstack.toolkit.keys import IMAGE_KEYS, Entry, Key, check_image_keys

_OWN_KEYS = (
    Key("TRAIN.COEFF.MD_LOSS", 0.0, "Weight of the relation classifier's losses.", 0),
    Key("TRAIN.COEFF.CONTENTCONSIST_LOSS", 0.0, "Weight of a fake resembling its real picture.", 0),
    Key("TRAIN.COEFF.SEMANTICONSIST_LOSS", 0.0, "Weight of a fake matching its embedding.", 0),
    Key("TRAIN.SAVE_EPOCH", 5, "Epochs between snapshots with a `netG_<epoch>.pth`.", 1),
    Key("TRAIN.SNAPSHOT_EPOCH", 2, "Epochs between snapshots.", 1),
    Key("TRAIN.NET_MD", "", "A relation classifier to start from.", form="path"),
    Key("SPEECH.DIMENSION", 0, "Another name for TEXT.DIMENSION.", 0, 65536),
)

KEYS = (
    *stackgan2.KEYS,
    *_OWN_KEYS,
    *IMAGE_KEYS,
    Key("GAN.B_CONDITION", True, "Always true."),
    Key("TRAIN.SNAPSHOT_INTERVAL", 0, "Steps between further snapshots; 0 for none.", 0),
    Key("TRAIN.SMOOTH.GAMMA3", 10.0, "Scales the cosines before the softmax over the batch.", 0),
    Key(
        "TRAIN.NET_E",
        "",
        "The matching layer: `best_image_model.pth`, or a run's `matching` folder. Empty: train.",
        form="path",
    ),
    Key("TRAIN.ENCODER_LR", 1e-3, "That layer's learning rate, if this run trains it.", 0, 1),
    Key("PRETRAIN.BATCH_SIZE", 48, "Its batch.", 2, 65536),
    Key("PRETRAIN.MAX_EPOCH", 30, "Its epochs.", 1),
    Key(
        "TEST.EVERY_SNAPSHOT",
        "auto",
        "Evaluate every `netG_*.pth` beside TRAIN.NET_G. `auto`: if that names a run.",
        switch=True,
    ),
)


def claims(entries: Mapping[str, Entry]) -> bool:
    return any(key.name in entries for key in _OWN_KEYS)


def is_supervised(cfg: Config) -> bool:
    weights = cfg.TRAIN.COEFF
    return any((weights.MD_LOSS, weights.CONTENTCONSIST_LOSS, weights.SEMANTICONSIST_LOSS))


def check(cfg: Config) -> None:
    stackgan2.check(cfg)
    check_image_keys(cfg)
    if not cfg.GAN.B_CONDITION:
        raise GanstackError(
            "GAN.B_CONDITION is false, but s2igan draws from text or speech. "
            "To train without either, use RECIPE stackgan2."
        )
    if cfg.SPEECH.DIMENSION:  # From here on it has one name, which follows the data.
        cfg.TEXT.DIMENSION, cfg.SPEECH.DIMENSION = cfg.SPEECH.DIMENSION, 0
