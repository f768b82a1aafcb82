"""The IMAGE keys, and the encoder that they name."""

from collections.abc import Callable
from pathlib import Path

from ganstack.conditioning.image_encoders import ImageEncoder, SmallEncoder, TimmEncoder
from ganstack.conditioning.inception_encoder import CNN_ENCODER
from ganstack.config import Config, Key
from ganstack.errors import GanstackError
from ganstack.nn.specified import Spec

INCEPTION, SMALL = "inception_v3", "small"

IMAGE_KEYS = (
    Key("IMAGE.ENCODER", INCEPTION, "`inception_v3`, a timm name, or `small` (no download)."),
    Key("IMAGE.WEIGHTS", "", "A file of that backbone, in place of its download.", form="path"),
    Key("IMAGE.PRETRAINED", True, "False leaves that backbone random, to try a setup offline."),
)


def check_image_keys(cfg: Config) -> None:
    if cfg.IMAGE.WEIGHTS and (cfg.IMAGE.ENCODER.lower() == SMALL or not cfg.IMAGE.PRETRAINED):
        raise GanstackError(
            "IMAGE.WEIGHTS names a file, but IMAGE.ENCODER `small` and IMAGE.PRETRAINED false "
            "start from random weights. Drop one or the other."
        )


def build_image_encoder(spec: Spec) -> ImageEncoder:
    """`spec` names the `backbone`, and the `size` of the pictures that it will see."""
    kinds: dict[str, Callable[[Spec], ImageEncoder]] = {INCEPTION: CNN_ENCODER, SMALL: SmallEncoder}
    return kinds.get(spec["backbone"].lower(), TimmEncoder)(spec)


def pretrain(encoder: ImageEncoder, cfg: Config) -> ImageEncoder:
    """Gives its backbone the weights that the keys ask for."""
    if cfg.IMAGE.PRETRAINED:
        encoder.load_pretrained(Path(cfg.IMAGE.WEIGHTS) if cfg.IMAGE.WEIGHTS else None)
    return encoder
