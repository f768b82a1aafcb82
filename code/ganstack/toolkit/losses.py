"""The adversarial loss, and further terms."""

from ganstack.losses.draws import RandomDraws
from ganstack.losses.penalties import PathLength, one_centred, sameness, squared_gradient
from ganstack.losses.perceptual import Perceptual
from ganstack.losses.terms import (
    among_known,
    as_fake,
    as_real,
    consistency,
    kl_to_normal,
    mean_square,
    picking,
    psnr,
)
from ganstack.training.losses.adversarial import AdversarialLoss
from ganstack.training.losses.reconstruction import ReconstructionLoss

__all__ = [
    "AdversarialLoss",
    "PathLength",
    "Perceptual",
    "RandomDraws",
    "ReconstructionLoss",
    "among_known",
    "as_fake",
    "as_real",
    "consistency",
    "kl_to_normal",
    "mean_square",
    "one_centred",
    "picking",
    "psnr",
    "sameness",
    "squared_gradient",
]
