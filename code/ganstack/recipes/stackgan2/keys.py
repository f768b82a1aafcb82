"""The keys of StackGAN++."""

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

KEYS = (
    *COMMON,
    *ADVERSARIAL,
    *UPGRADES,
    *SENTENCES,
    Key("TREE.BRANCH_NUM", 3, "Stages. Each doubles the size.", 1, 5),
    Key("TREE.BASE_SIZE", 64, "Size of the first stage's picture.", choices=(16, 32, 64)),
    Key("GAN.B_CONDITION", False, "Draw from text; `auto` if the data has any.", choices=("auto",)),
    Key("GAN.GF_DIM", 64, "The generator's width.", 1, 1024),
    Key("GAN.DF_DIM", 64, "The discriminators' width.", 1, 1024),
    Key("GAN.Z_DIM", 100, "Size of the noise.", 1, 4096),
    Key("GAN.EMBEDDING_DIM", 128, "Size of the condition code.", 1, 4096),
    Key("GAN.R_NUM", 2, "Residual blocks in stages 2 and 3.", 0, 64),
    Key(
        "GAN.INIT",
        "orthogonal",
        "First weights. Narrow networks learn sooner from `normal`, with a deviation of 0.02.",
        choices=("orthogonal", "normal"),
    ),
    Key("GAN.NETWORK_TYPE", "default", "Has no effect, as in the original."),
    Key("TRAIN.NET_G", "", "A generator, model or run to start from or to evaluate.", form="path"),
    Key("TRAIN.NET_D", "", "Discriminator i starts from `<NET_D><i>.pth`.", form="path"),
    Key("TRAIN.VIS_COUNT", 64, "Most pictures in a snapshot's grid.", 1),
    Key("TRAIN.COEFF.KL", 2.0, "Weight of the condition code's KL term.", 0),
    Key("TRAIN.COEFF.UNCOND_LOSS", 0.0, "Weight of the unconditional heads.", 0),
    Key("TRAIN.COEFF.COLOR_LOSS", 0.0, "Weight of colour consistency between stages.", 0),
    *RECONSTRUCTION,
    Key(
        "TRAIN.WRONG_PAIRS",
        "captions",
        "Mismatch real pictures with other captions, or load other pictures as the original does.",
        choices=("captions", "pictures"),
    ),
    Key("TRAIN.DETACH_CONDITION", False, "Stop G from moving the code to suit D. Learns sooner."),
    Key("TEST.B_EXAMPLE", True, "Evaluation writes grids; false writes single pictures."),
    Key("TEST.SAMPLE_NUM", 30000, "Pictures that unconditional evaluation writes.", 1),
)

_OWN_KEYS = {"GAN.B_CONDITION", "GAN.EMBEDDING_DIM", "TEST.B_EXAMPLE", "TEST.SAMPLE_NUM"}
_OWN_KEYS |= {"TRAIN.COEFF.UNCOND_LOSS", "TRAIN.COEFF.COLOR_LOSS"}


def claims(entries: Mapping[str, Entry]) -> bool:
    return not _OWN_KEYS.isdisjoint(entries)


def sizes(cfg: Config) -> list[int]:
    return [cfg.TREE.BASE_SIZE << stage for stage in range(cfg.TREE.BRANCH_NUM)]


def check(cfg: Config) -> None:
    check_width(cfg, cfg.TREE.BRANCH_NUM)


def check_width(cfg: Config, stages: int) -> None:
    if (least := 1 << (stages - 1)) > cfg.GAN.GF_DIM:
        raise GanstackError(
            f"GAN.GF_DIM is {cfg.GAN.GF_DIM}, but each stage halves it, so TREE.BRANCH_NUM "
            f"{cfg.TREE.BRANCH_NUM} needs at least {least}. Change one of the two."
        )
