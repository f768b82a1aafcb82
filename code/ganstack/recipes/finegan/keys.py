"""The keys of FineGAN."""

from collections.abc import Mapping
from typing import Any

from ganstack.toolkit import Config, GanstackError
from ganstack.toolkit.keys import ADVERSARIAL, COMMON, UPGRADES, Entry, Key

_OWN_KEYS = (
    Key("SUPER_CATEGORIES", 20, "Parent codes. Each stands for a shape.", 1, 10_000),
    Key("FINE_GRAINED_CATEGORIES", 200, "Child codes, and background codes.", 2, 10_000),
    Key("TIED_CODES", True, "The parent and background codes follow from the child code."),
    Key("SAVE_DIR", "", "Evaluation writes into `<SAVE_DIR>/images`.", form="path"),
    Key("TEST_CHILD_CLASS", 0, "The child code that evaluation draws.", 0),
    Key("TEST_PARENT_CLASS", 0, "Its parent code, unless the codes are tied.", 0),
    Key("TEST_BACKGROUND_CLASS", 0, "Its background code, unless the codes are tied.", 0),
    Key("TRAIN.BG_LOSS_WT", 10.0, "Weight of the background's real or fake terms.", 0),
    Key(
        "TRAIN.MASK_LOSS_WT", 0.0, "Weight of a term that keeps the masks tight. Learns sooner.", 0
    ),
    Key("TRAIN.CHILD_NOISE", 0.0, "Noise through which D2 must read the child code.", 0),
    Key("GAN.MASK_CONTRAST", 0.0, "Makes the masks steeper, and shut at first.", 0, 20),
    Key("TRAIN.INFO_LOSS_WT", 1.0, "Weight of the two information losses.", 0),
    Key("TRAIN.HARDNEG_MAX_ITER", 1500, "Steps of the hard-negative phase; 0 leaves it out.", 0),
    Key("TRAIN.SNAPSHOT_INTERVAL_HARDNEG", 500, "Steps between that phase's snapshots.", 1),
)

KEYS = (
    *COMMON,
    *ADVERSARIAL,
    *UPGRADES,
    *_OWN_KEYS,
    Key("TREE.BASE_SIZE", 64, "Half the size of the picture.", choices=(16, 32, 64)),
    Key("TREE.BRANCH_NUM", 3, "Has no effect: there are always three stages."),
    Key("GAN.GF_DIM", 64, "The generator's width.", 4, 1024),
    Key("GAN.DF_DIM", 64, "The discriminators' width.", 1, 1024),
    Key("GAN.Z_DIM", 100, "Size of the noise.", 1, 4096),
    Key("GAN.R_NUM", 2, "Residual blocks in the parent and child stages.", 0, 64),
    Key("GAN.NETWORK_TYPE", "default", "Has no effect, as in the original."),
    Key("TRAIN.NET_G", "", "A generator to go on from, or to evaluate.", form="path"),
    Key(
        "TRAIN.NET_D", "", "Discriminator i is `<NET_D>_<i>.pth` or `<NET_D><i>.pth`.", form="path"
    ),
    Key("TRAIN.VIS_COUNT", 64, "Most pictures in a snapshot's grid.", 1),
)


def claims(entries: Mapping[str, Entry]) -> bool:
    return any(key.name in entries for key in _OWN_KEYS)


def picture_size(cfg: Config) -> int:
    return 2 * cfg.TREE.BASE_SIZE


def code_counts(cfg: Config) -> dict[str, int]:
    children = cfg.FINE_GRAINED_CATEGORIES
    return {"background": children, "parent": cfg.SUPER_CATEGORIES, "child": children}


def generator_shape(cfg: Config) -> dict[str, Any]:
    return {
        "width": cfg.GAN.GF_DIM,
        "z_dim": cfg.GAN.Z_DIM,
        "parents": cfg.SUPER_CATEGORIES,
        "children": cfg.FINE_GRAINED_CATEGORIES,
        "residuals": cfg.GAN.R_NUM,
        "mask_contrast": cfg.GAN.MASK_CONTRAST,
    }


def check(cfg: Config) -> None:
    if cfg.SUPER_CATEGORIES > cfg.FINE_GRAINED_CATEGORIES:
        raise GanstackError(
            f"SUPER_CATEGORIES is {cfg.SUPER_CATEGORIES}, but each parent needs a child and "
            f"FINE_GRAINED_CATEGORIES is {cfg.FINE_GRAINED_CATEGORIES}. Change one of the two."
        )
