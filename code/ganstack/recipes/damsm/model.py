"""A trained pair of encoders."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from PIL.Image import Image
from torch import Tensor

from ganstack.recipes.damsm.attention_pictures import attention_sheet, captions_of
from ganstack.recipes.damsm.encoders import (
    IMAGE,
    TEXT,
    build_text_encoder,
    read_image_encoder,
    read_text_encoder,
)
from ganstack.recipes.damsm.losses import Gammas, word_scores
from ganstack.recipes.damsm.settings import Settings
from ganstack.recipes.damsm.text import PROMPT_LENGTH, Text, TextEncoder
from ganstack.toolkit import Batch, Trained
from ganstack.toolkit.nn import ImageEncoder, build_image_encoder

SHEET_SAMPLES = 8


def gammas(cfg: Settings) -> Gammas:
    smooth = cfg.TRAIN.SMOOTH
    return Gammas(smooth.GAMMA1, smooth.GAMMA2, smooth.GAMMA3)


def prompt_length(cfg: Settings) -> int:
    return max(PROMPT_LENGTH, cfg.TEXT.WORDS_NUM)


def encode_captions(encoder: TextEncoder, batch: Batch) -> Text:
    return encoder(batch["tokens"], batch["tokens.mask"])


class DAMSM(Trained):
    """The cosine of a picture's vector and a text's says how well the two match."""

    cfg: Settings

    def __init__(
        self,
        cfg: Settings,
        assets: Mapping[str, Any],
        text_encoder: TextEncoder | None = None,
        image_encoder: ImageEncoder | None = None,
    ) -> None:
        super().__init__(cfg, assets)
        self.text_encoder = text_encoder or build_text_encoder(assets[TEXT])
        self.image_encoder = image_encoder or build_image_encoder(assets[IMAGE])

    @classmethod
    def of(cls, cfg: Settings, text: TextEncoder, image: ImageEncoder) -> Self:
        return cls(cfg, {TEXT: text.spec, IMAGE: image.spec}, text, image)

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        text = read_text_encoder(cfg, path)
        cfg = cfg.replace({"TEXT.EMBEDDING_DIM": text.dimension})
        return cls.of(cfg, text, read_image_encoder(cfg, path))

    @torch.no_grad()
    def embed_pictures(self, images: Tensor) -> Tensor:
        """N x E, from float pictures in [-1, 1] of any size."""
        return self.image_encoder(images.to(self.device)).whole

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """N x E."""
        captions = [self.text_encoder.tokenise(text) for text in texts]
        length = min(max(1, *map(len, captions)), prompt_length(self.cfg))
        return self.text_encoder.read(captions, length).sentence

    @torch.no_grad()
    def attention_sheet(self, images: Tensor, batch: Batch) -> Image:
        """Where in each of the first `images` the words of its caption in `batch` look."""
        images, batch = images[:SHEET_SAMPLES], {k: v[:SHEET_SAMPLES] for k, v in batch.items()}
        text = encode_captions(self.text_encoder, batch)
        _, maps = word_scores(self.image_encoder(images), text, gammas(self.cfg))
        return attention_sheet(images, maps, captions_of(self.text_encoder, batch))
