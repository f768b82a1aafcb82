"""A trained progressive FineGAN, as deep as its training had come."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from ganstack.recipes.finegan.networks import CodeHeads
from ganstack.recipes.finegan.originals import load_generator
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.finegan_progressive.networks import CodeD, Generator, grow
from ganstack.recipes.finegan_progressive.settings import Settings
from ganstack.toolkit import Batch, GanstackError
from ganstack.toolkit.files import Start


class ProgressiveSampler(FineGANSampler):
    """Its assets hold the `depth`, and `alpha` if it was taken during a fade."""

    cfg: Settings

    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: nn.Module | None = None
    ) -> None:
        super().__init__(cfg, assets, generator)
        grow(self, assets["depth"], assets["alpha"])

    @staticmethod
    def make_generator(cfg: Settings) -> nn.Module:  # type: ignore[override]
        return Generator(first_size=cfg.GAN.FIRST_SIZE, depths=cfg.depths, **cfg.generator_shape)

    @staticmethod
    def make_classifiers(cfg: Settings) -> dict[str, CodeHeads]:  # type: ignore[override]
        shape, counts = (cfg.GAN.FIRST_SIZE, cfg.depths, cfg.GAN.DF_DIM), cfg.code_counts
        return {name: CodeD(*shape, counts[name]) for name in ("parent", "child")}

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:  # type: ignore[override]
        start = Start.read(path)
        if "depth" not in start.assets:
            raise GanstackError(
                f"{path}: this is not a netG_<step>_depth<k>.pth that a finegan_progressive run "
                "wrote. Weights from other programs cannot be read."
            )
        sampler = cls(cfg, {**start.assets, "classifiers": False})
        load_generator(cfg, sampler.generator, start)
        return sampler

    @property
    def size(self) -> int:
        return self.cfg.size_at(self.assets["depth"])

    def new_classifiers(self) -> dict[str, CodeHeads]:
        classifiers = super().new_classifiers()
        grow(nn.ModuleDict(classifiers), self.assets["depth"], self.assets["alpha"])
        return classifiers

    def parts(self, inputs: Batch) -> dict[str, Tensor]:
        return self.paint(inputs).parts()
