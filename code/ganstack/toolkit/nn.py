"""Blocks, fast layers and pretrained networks."""

from ganstack.conditioning.image_encoders import ImageEncoder, Seen
from ganstack.conditioning.inception_encoder import INCEPTION_SIZE
from ganstack.conditioning.vision import build_image_encoder, pretrain
from ganstack.config.shared import INCEPTION, SMALL
from ganstack.nn.backbone import DEFAULT_BACKBONE, Backbone, resized
from ganstack.nn.blocks import (
    RGB,
    Coded,
    Conditioning,
    Down,
    Encoder,
    JointKeep,
    JointSame,
    Keep,
    Logits,
    Mask,
    Project,
    Res,
    Same,
    Stem,
    Trunk,
    Up,
    halvings,
    leaky,
    stem_widths,
    through,
)
from ganstack.nn.fast.convolutions import Conv3, Conv4, UpConv, split_like
from ganstack.nn.fast.pointwise import GLU, BatchNorm
from ganstack.nn.fast.products import Window, by_patches, by_spreading, by_winograd, on_fast_path
from ganstack.nn.fast.trilinear import convolution, transposed
from ganstack.nn.initialise import init_leaky, init_normal, init_orthogonal
from ganstack.nn.recompute import Block
from ganstack.nn.recurrent import Recurrent, both_ways
from ganstack.nn.regressor import Pooler, Regressor, halving_widths
from ganstack.nn.singular import merged
from ganstack.nn.specified import Spec, Specified

__all__ = [
    "DEFAULT_BACKBONE",
    "GLU",
    "INCEPTION",
    "INCEPTION_SIZE",
    "RGB",
    "SMALL",
    "Backbone",
    "BatchNorm",
    "Block",
    "Coded",
    "Conditioning",
    "Conv3",
    "Conv4",
    "Down",
    "Encoder",
    "ImageEncoder",
    "JointKeep",
    "JointSame",
    "Keep",
    "Logits",
    "Mask",
    "Pooler",
    "Project",
    "Recurrent",
    "Regressor",
    "Res",
    "Same",
    "Seen",
    "Spec",
    "Specified",
    "Stem",
    "Trunk",
    "Up",
    "UpConv",
    "Window",
    "both_ways",
    "build_image_encoder",
    "by_patches",
    "by_spreading",
    "by_winograd",
    "convolution",
    "halving_widths",
    "halvings",
    "init_leaky",
    "init_normal",
    "init_orthogonal",
    "leaky",
    "merged",
    "on_fast_path",
    "pretrain",
    "resized",
    "split_like",
    "stem_widths",
    "through",
    "transposed",
]
