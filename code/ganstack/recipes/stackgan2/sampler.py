"""A trained StackGAN++ generator."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from ganstack.recipes.stackgan2.networks import G_NET
from ganstack.recipes.stackgan2.settings import Settings
from ganstack.toolkit import Batch
from ganstack.toolkit.files import Start
from ganstack.toolkit.text import TEXT_WEIGHT, SentenceSampler


def make_generator(cfg: Settings, *, dense: bool = False) -> G_NET:
    return G_NET(
        width=cfg.GAN.GF_DIM,
        z_dim=cfg.GAN.Z_DIM,
        stages=cfg.TREE.BRANCH_NUM,
        base_size=cfg.TREE.BASE_SIZE,
        residuals=cfg.GAN.R_NUM,
        text_dim=cfg.TEXT.DIMENSION if cfg.GAN.B_CONDITION else None,
        code_dim=cfg.GAN.EMBEDDING_DIM,
        dense=dense,
    )


def noise_shapes(cfg: Settings) -> dict[str, tuple[int, ...]]:
    eps = {"eps": (cfg.GAN.EMBEDDING_DIM,)} if cfg.GAN.B_CONDITION else {}
    return {"z": (cfg.GAN.Z_DIM,), **eps}


def run_generator(
    generator: G_NET, batch: Batch, last_only: bool = False
) -> tuple[list[Tensor], Tensor, Tensor]:
    return generator(batch["z"], batch.get("embedding"), batch.get("eps"), last_only)


class StackGAN2Sampler(SentenceSampler):
    cfg: Settings
    make_generator: Callable[[Settings], G_NET] = staticmethod(make_generator)

    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: G_NET | None = None
    ) -> None:
        super().__init__(cfg, assets)
        self.generator = self.make_generator(cfg) if generator is None else generator
        self.noise = noise_shapes(cfg)
        if not cfg.GAN.B_CONDITION:
            self.takes = "nothing"

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        start = Start.read(path)
        if cfg.GAN.B_CONDITION == "auto":
            cfg = cfg.replace({"GAN.B_CONDITION": TEXT_WEIGHT in start.state})
        return cls.holding(cfg, start)

    def stages(self, inputs: Batch) -> list[Tensor]:
        return run_generator(self.generator, inputs)[0]

    def forward(self, inputs: Batch) -> Tensor:
        return run_generator(self.generator, inputs, last_only=True)[0][-1]
