"""The keys of the first StackGAN."""

from collections.abc import Mapping

from ganstack.toolkit import Config, GanstackError
from ganstack.toolkit.keys import (
    ADVERSARIAL,
    COMMON,
    RECONSTRUCTION,
    SENTENCES,
    UPGRADES,
    Entry,
    Key,
)

_SIZES = {1: (16, 32, 64), 2: (64, 128, 256)}

KEYS = (
    *COMMON,
    *ADVERSARIAL,
    *UPGRADES,
    *SENTENCES,
    Key("STAGE", 1, "Which stage to train or evaluate.", choices=(1, 2)),
    Key(
        "IMSIZE",
        64,
        "Picture size: up to 64 in Stage I, and four times Stage I's in Stage II.",
        choices=(16, 32, 64, 128, 256),
    ),
    Key("Z_DIM", 100, "Size of the noise.", 1, 4096),
    Key("NET_G", "", "A generator to start from, or to evaluate.", form="path"),
    Key("NET_D", "", "A discriminator to start from.", form="path"),
    Key("STAGE1_G", "", "Stage I's generator or run. If empty, it is trained first.", form="path"),
    Key("VIS_COUNT", 64, "Most pictures in a snapshot's grid.", 1),
    Key("GAN.GF_DIM", 128, "The width of both generators.", 4, 1024),
    Key("GAN.DF_DIM", 64, "The discriminator's width.", 1, 1024),
    Key("GAN.CONDITION_DIM", 128, "Size of the condition code.", 1, 4096),
    Key("GAN.R_NUM", 4, "Residual blocks in Stage II.", 0, 64),
    Key("GAN.UNCOND_HEAD", False, "Give Stage I's discriminator Stage II's unconditional head."),
    Key("TRAIN.SNAPSHOT_INTERVAL", 50, "Epochs between snapshots.", 1),
    Key("TRAIN.LR_DECAY_EPOCH", 600, "Epochs between halvings of both rates.", 1),
    Key("TRAIN.EMA.DECAY", 0.0, "Decay of the averaged generator; 0 turns averaging off.", 0, 1),
    *RECONSTRUCTION,
    Key("TRAIN.COEFF.KL", 2.0, "Weight of the condition code's KL term.", 0),
    Key(
        "TRAIN.WRONG_PAIRS",
        "captions",
        "Mismatch a picture with a caption of another class, or the next as the original does.",
        choices=("captions", "next"),
    ),
    Key("TRAIN.WASSERSTEIN", False, "Train a clipped critic, with RMSprop."),
    Key("TRAIN.WEIGHT_CLIP", 0.01, "The bound on each of that critic's parameters.", 1e-6),
    Key("TRAIN.JOINT_NORM", False, "D normalises real and fake pairs together. Helps a critic."),
    Key("TRAIN.PRETRAINED_MODEL", "", "Has no effect, as in the original.", form="path"),
    Key("TRAIN.PRETRAINED_EPOCH", 600, "Has no effect, as in the original."),
)

_OWN_KEYS = {"STAGE", "IMSIZE", "Z_DIM", "NET_G", "NET_D", "STAGE1_G", "VIS_COUNT"}
_OWN_KEYS |= {"TRAIN.LR_DECAY_EPOCH", "TRAIN.PRETRAINED_MODEL", "TRAIN.PRETRAINED_EPOCH"}


def claims(entries: Mapping[str, Entry]) -> bool:
    """Only this family has no TREE. Beside one, a NET_G is another's misplaced TRAIN.NET_G."""
    has_tree = any(name.startswith("TREE.") for name in entries)
    return not has_tree and not _OWN_KEYS.isdisjoint(entries)


def check(cfg: Config) -> None:
    if cfg.IMSIZE not in _SIZES[cfg.STAGE]:
        raise GanstackError(
            "IMSIZE is {}, but STAGE {} draws at {}, {} or {} px. Change one of the two.".format(
                cfg.IMSIZE, cfg.STAGE, *_SIZES[cfg.STAGE]
            )
        )
