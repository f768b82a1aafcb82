"""A trained AttnGAN generator, with its text encoder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from ganstack.recipes.attngan.networks import G_NET, Drawing
from ganstack.recipes.attngan.settings import Settings
from ganstack.recipes.damsm.attention_pictures import overlays
from ganstack.recipes.damsm.encoders import TEXT, build_text_encoder, read_text_encoder
from ganstack.recipes.damsm.model import prompt_length
from ganstack.recipes.damsm.text import Text, TextEncoder
from ganstack.toolkit import Batch, GanstackError, Prompt, Sampler
from ganstack.toolkit.files import Original, load_state

ENCODER_FILE = f"{TEXT}.pth"
"""Written beside our own generator files, whose notes then name it."""


def make_generator(cfg: Settings) -> G_NET:
    return G_NET(
        width=cfg.GAN.GF_DIM,
        z_dim=cfg.GAN.Z_DIM,
        text_dim=cfg.TEXT.EMBEDDING_DIM,
        code_dim=cfg.GAN.CONDITION_DIM,
        stages=cfg.TREE.BRANCH_NUM,
        base_size=cfg.TREE.BASE_SIZE,
        residuals=cfg.GAN.R_NUM,
        single=cfg.GAN.B_DCGAN,
    )


def noise_shapes(cfg: Settings) -> dict[str, tuple[int, ...]]:
    return {"z": (cfg.GAN.Z_DIM,), "eps": (cfg.GAN.CONDITION_DIM,)}


class AttnGANSampler(Sampler):
    """Beside the noise, its inputs are `words`, `sentence` and `mask`, padded to a fixed length."""

    cfg: Settings

    def __init__(
        self,
        cfg: Settings,
        assets: Mapping[str, Any],
        text_encoder: TextEncoder | None = None,
        generator: G_NET | None = None,
    ) -> None:
        super().__init__(cfg, assets)
        self.text_encoder = text_encoder or build_text_encoder(assets[TEXT])
        self.generator = generator or make_generator(cfg)
        self.takes, self.noise, self.length = "text", noise_shapes(cfg), prompt_length(cfg)
        self.draws_alone = cfg.GAN.TILED_MASK

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        original, beside = Original.read(path), path.with_name(ENCODER_FILE)
        ours = ENCODER_FILE in original.notes.values() and beside.is_file()
        if not ours and not cfg.TRAIN.NET_E:
            raise GanstackError(
                f"{path}: a generator needs the text encoder that it was trained with. "
                "Name it with --set TRAIN.NET_E=FILE."
            )
        encoder = read_text_encoder(cfg, beside if ours else Path(cfg.TRAIN.NET_E))
        sampler = cls(
            cfg.replace({"TEXT.EMBEDDING_DIM": encoder.dimension}), {TEXT: encoder.spec}, encoder
        )
        load_state(sampler.generator, original.state, path)
        return sampler

    @torch.no_grad()
    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        if any(prompt.embedding is not None for prompt in prompts):
            raise GanstackError("AttnGAN reads each word, so it takes text and not embeddings.")
        captions = [self.text_encoder.tokenise(prompt.text) for prompt in prompts]
        return self.text_encoder.read(captions, self.length)._asdict()

    def drawing(self, inputs: Batch, last_only: bool = False) -> Drawing:
        text = Text(inputs["words"], inputs["sentence"], inputs["mask"])
        return self.generator(inputs["z"], text, inputs["eps"], self.cfg.GAN.TILED_MASK, last_only)

    def stages(self, inputs: Batch) -> list[Tensor]:
        return self.drawing(inputs).images

    def forward(self, inputs: Batch) -> Tensor:
        return self.drawing(inputs, last_only=True).images[-1]

    def review(self, prompts: Sequence[Prompt]) -> list[str]:
        return self.text_encoder.review([prompt.text for prompt in prompts], self.length)

    @torch.no_grad()
    def details(self, prompt: Prompt, inputs: Batch) -> list[tuple[str, Image]]:
        """Where the last stage attends to each word."""
        images, attention, *_ = self.drawing(inputs, last_only=True)
        if not attention:
            return []
        words = self.text_encoder.labels(self.text_encoder.tokenise(prompt.text)[: self.length])
        return list(
            zip(words, overlays(images[-1][0], attention[-1][0, : len(words)]), strict=True)
        )
