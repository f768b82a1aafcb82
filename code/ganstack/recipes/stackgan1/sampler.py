"""A trained StackGAN generator, of either stage."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from ganstack.recipes.stackgan1.networks import STAGE1_G, STAGE2_G, Drawn
from ganstack.recipes.stackgan1.settings import Settings
from ganstack.recipes.stackgan1.stored import read_generator
from ganstack.toolkit import Batch
from ganstack.toolkit.data import View
from ganstack.toolkit.text import SentenceSampler

Generator = STAGE1_G | STAGE2_G


def make_generator(cfg: Settings) -> Generator:
    first = STAGE1_G(
        size=cfg.IMSIZE if cfg.STAGE == 1 else cfg.IMSIZE // 4,
        width=cfg.GAN.GF_DIM,
        z_dim=cfg.Z_DIM,
        text_dim=cfg.TEXT.DIMENSION,
        code_dim=cfg.GAN.CONDITION_DIM,
    )
    if cfg.STAGE == 1:
        return first
    return STAGE2_G(first, width=cfg.GAN.GF_DIM, residuals=cfg.GAN.R_NUM)


def noise_shapes(cfg: Settings) -> dict[str, tuple[int, ...]]:
    """Each stage draws its own code."""
    code = (cfg.GAN.CONDITION_DIM,)
    return {"z": (cfg.Z_DIM,), "eps": code} | ({"eps_stage1": code} if cfg.STAGE == 2 else {})


def run_generator(generator: Generator, batch: Batch) -> Drawn:
    extra = [batch["eps_stage1"]] if isinstance(generator, STAGE2_G) else []
    return generator(batch["z"], batch["embedding"], batch["eps"], *extra)


class StackGAN1Sampler(SentenceSampler):
    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: Generator | None = None
    ) -> None:
        super().__init__(cfg, assets)
        self.generator = make_generator(cfg) if generator is None else generator
        self.noise = noise_shapes(cfg)

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        return cls.holding(cfg, read_generator(path, cfg.STAGE, cfg.IMSIZE))

    def framing(self, size: int) -> View:
        return View(size, stretch=True)

    def stages(self, inputs: Batch) -> list[Tensor]:
        return run_generator(self.generator, inputs)[0]
