"""The inverter's keys. It has StyleGAN2's too, for its discriminator and any new generator."""

from dataclasses import replace

from ganstack.recipes.stylegan2 import keys as stylegan2
from ganstack.toolkit import Config
from ganstack.toolkit.keys import COMMON, Key, build, entries_of, flatten
from ganstack.toolkit.nn import DEFAULT_BACKBONE

_NOT_INHERITED = {"TRAIN.KIMG", "TRAIN.SNAPSHOT_KIMG"}
_SHARED = {key.name: key for key in stylegan2.KEYS if key.name not in _NOT_INHERITED}

KEYS = (
    *_SHARED.values(),
    *(key for key in COMMON if key.name == "TRAIN.MAX_EPOCH"),
    replace(_SHARED["TRAIN.EMA.RAMP"], default=0.05),
    Key("TRAIN.NET_G", "", "The stylegan2 run or model. If empty, one trains first.", form="path"),
    Key("TRAIN.NET_E", "", "An inverter run or model to evaluate.", form="path"),
    Key("ENCODER.DIM", 64, "The encoder's channels at full size. Each halving doubles.", 1, 1024),
    Key("ENCODER.MAX_DIM", 512, "Its most channels at any size.", 1, 2048),
    Key("PERCEPTUAL.NETWORK", DEFAULT_BACKBONE, "The timm network that compares pictures."),
    Key("PERCEPTUAL.PRETRAINED", True, "Download its weights. False leaves them random."),
    Key("TRAIN.ENCODER_LR", 2e-3, "The encoder's first learning rate.", 0, 1),
    Key("TRAIN.LR_DECAY_STEPS", 30000, "Steps in which that rate falls by a fifth.", 1),
    Key("TRAIN.COEFF.PERCEPTUAL", 0.1, "Weight of the perceptual distance, beside pixels.", 0),
    Key("TRAIN.COEFF.ADVERSARIAL", 0.08, "Weight of fooling a discriminator; 0 trains none.", 0),
    Key("TRAIN.COEFF.STYLES", 0.1, "Weight of finding the known styles of generated pictures.", 0),
    Key("TEST.SAMPLE_NUM", 64, "Most pictures that evaluation reconstructs.", 1),
)


def generator_config(cfg: Config) -> Config:
    values = {name: value for name, value in flatten(cfg).items() if name in _SHARED}
    return build(stylegan2.KEYS, entries_of(values | {"RECIPE": "stylegan2"}, "the config"))
