"""A trained turbo generator."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ganstack.config import Config
from ganstack.data.loader import Batch
from ganstack.engine.sentences import SentenceSampler
from ganstack.recipes.turbo.generator import Generator


def text_dim(cfg: Config) -> int:
    return cfg.TEXT.DIMENSION if cfg.GAN.B_CONDITION else 0


def make_generator(cfg: Config) -> Generator:
    sizes = {"z_dim": cfg.GAN.Z_DIM, "text_dim": text_dim(cfg), "code_dim": cfg.GAN.EMBEDDING_DIM}
    return Generator(cfg.IMSIZE, cfg.GAN.GF_DIM, cfg.GAN.MAX_DIM, **sizes)


def noise_shapes(cfg: Config) -> dict[str, tuple[int, ...]]:
    eps = {"eps": (cfg.GAN.EMBEDDING_DIM,)} if cfg.GAN.B_CONDITION else {}
    return {"z": (cfg.GAN.Z_DIM,), **eps}


def run_generator(generator: Generator, batch: Batch) -> list[Tensor]:
    return generator(batch["z"], batch.get("embedding"), batch.get("eps"))


class TurboSampler(SentenceSampler):
    def __init__(
        self, cfg: Config, assets: Mapping[str, Any], generator: Generator | None = None
    ) -> None:
        super().__init__(cfg, assets)
        self.generator = generator or make_generator(cfg)
        self.noise = noise_shapes(cfg)
        if not cfg.GAN.B_CONDITION:
            self.takes = "nothing"

    def stages(self, inputs: Batch) -> list[Tensor]:
        return run_generator(self.generator, inputs)
