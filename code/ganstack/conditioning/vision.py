"""The encoder that the IMAGE keys name."""

from collections.abc import Callable
from pathlib import Path

from ganstack.conditioning.image_encoders import ImageEncoder, SmallEncoder, TimmEncoder
from ganstack.conditioning.inception_encoder import CNN_ENCODER
from ganstack.config.shared import INCEPTION, SMALL, Vision
from ganstack.nn.specified import Spec


def build_image_encoder(spec: Spec) -> ImageEncoder:
    """`spec` names the `backbone`, and the `size` of the pictures that it will see."""
    kinds: dict[str, Callable[[Spec], ImageEncoder]] = {INCEPTION: CNN_ENCODER, SMALL: SmallEncoder}
    return kinds.get(spec["backbone"].lower(), TimmEncoder)(spec)


def pretrain(encoder: ImageEncoder, cfg: Vision) -> ImageEncoder:
    """Gives its backbone the weights that the keys ask for."""
    if cfg.IMAGE.PRETRAINED:
        encoder.load_pretrained(Path(cfg.IMAGE.WEIGHTS) if cfg.IMAGE.WEIGHTS else None)
    return encoder
