"""The keys of AttnGAN, and the DAMSM run that they imply."""

from collections.abc import Mapping

from ganstack.recipes.damsm import keys as damsm
from ganstack.toolkit import Config
from ganstack.toolkit.keys import ADVERSARIAL, UPGRADES, Entry, Key, build, entries_of, flatten
from ganstack.toolkit.nn import INCEPTION, INCEPTION_SIZE

KEYS = (
    *damsm.FAMILY,
    *ADVERSARIAL,
    *UPGRADES,
    Key("B_VALIDATION", False, "Evaluation draws the test split, not example_filenames.txt."),
    Key("TREE.BRANCH_NUM", 3, "Stages. Each doubles the size.", 1, 3),
    Key("TREE.BASE_SIZE", 64, "Size of the first stage's picture.", choices=(16, 32, 64)),
    Key("GAN.GF_DIM", 128, "The generator's width.", 1, 1024),
    Key("GAN.DF_DIM", 64, "The discriminators' width.", 1, 1024),
    Key("GAN.Z_DIM", 100, "Size of the noise.", 1, 4096),
    Key("GAN.CONDITION_DIM", 100, "Size of the condition code.", 1, 4096),
    Key("GAN.R_NUM", 2, "Residual blocks in stages 2 and 3.", 0, 64),
    Key("GAN.B_DCGAN", False, "Draw and judge only the largest size."),
    Key("GAN.B_ATTENTION", True, "Has no effect, as in the original."),
    Key("GAN.TILED_MASK", False, "Mask padding with other rows' masks, as the original does."),
    Key("TRAIN.NET_E", "", "DAMSM: a run, model or text_encoder*.pth. Empty: train.", form="path"),
    Key("TRAIN.NET_G", "", "A generator to go on from, or to evaluate.", form="path"),
    Key("TRAIN.B_NET_D", True, "Also go on from the netD<i>.pth files beside TRAIN.NET_G."),
    Key("TRAIN.SMOOTH.LAMBDA", 1.0, "Weight of the DAMSM loss in the generator's.", 0),
    Key("TRAIN.ENCODER_LR", 2e-3, "DAMSM's first learning rate, if this run trains it.", 0, 1),
    Key("PRETRAIN.BATCH_SIZE", 48, "DAMSM's batch, if this run trains it.", 2, 65536),
    Key("PRETRAIN.MAX_EPOCH", 200, "DAMSM's epochs, if this run trains it.", 1),
)


def claims(entries: Mapping[str, Entry]) -> bool:
    return damsm.is_of_family(entries) and not damsm.claims(entries)


def sizes(cfg: Config) -> list[int]:
    """Those that are drawn and judged."""
    every = [cfg.TREE.BASE_SIZE << stage for stage in range(cfg.TREE.BRANCH_NUM)]
    return every[-1:] if cfg.GAN.B_DCGAN else every


def pretraining_config(cfg: Config) -> Config:
    shared = {key.name for key in damsm.KEYS}
    inception = cfg.IMAGE.ENCODER.lower() == INCEPTION
    values = {name: value for name, value in flatten(cfg).items() if name in shared} | {
        "RECIPE": "damsm",
        "TREE.BASE_SIZE": INCEPTION_SIZE if inception else sizes(cfg)[-1],
        "TREE.BRANCH_NUM": 1,
        "TRAIN.BATCH_SIZE": cfg.PRETRAIN.BATCH_SIZE,
        "TRAIN.MAX_EPOCH": cfg.PRETRAIN.MAX_EPOCH,
    }
    return build(damsm.KEYS, entries_of(values, "the config"))
