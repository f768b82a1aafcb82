"""A trained progressive FineGAN, as deep as its training had come."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from ganstack.recipes.finegan.keys import code_counts, generator_shape
from ganstack.recipes.finegan.networks import CodeHeads
from ganstack.recipes.finegan.originals import require_contrast
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.finegan_progressive.keys import depths, size_at
from ganstack.recipes.finegan_progressive.networks import CodeD, Generator, grow
from ganstack.toolkit import Batch, Config, GanstackError
from ganstack.toolkit.files import Original, load_state


class ProgressiveSampler(FineGANSampler):
    """Its assets hold the `depth`, and `alpha` if it was taken during a fade."""

    def __init__(
        self, cfg: Config, assets: Mapping[str, Any], generator: nn.Module | None = None
    ) -> None:
        super().__init__(cfg, assets, generator)
        grow(self, assets["depth"], assets["alpha"])

    @staticmethod
    def make_generator(cfg: Config) -> nn.Module:
        return Generator(first_size=cfg.GAN.FIRST_SIZE, depths=depths(cfg), **generator_shape(cfg))

    @staticmethod
    def make_classifiers(cfg: Config) -> dict[str, CodeHeads]:
        shape, counts = (cfg.GAN.FIRST_SIZE, depths(cfg), cfg.GAN.DF_DIM), code_counts(cfg)
        return {name: CodeD(*shape, counts[name]) for name in ("parent", "child")}

    @classmethod
    def from_original(cls, cfg: Config, path: Path) -> Self:
        original = Original.read(path)
        if "depth" not in original.notes:
            raise GanstackError(
                f"{path}: this is not a netG_<step>_depth<k>.pth that a finegan_progressive run "
                "wrote. Weights from other programs cannot be read."
            )
        require_contrast(cfg, original.config, path)
        sampler = cls(cfg, {**original.notes, "classifiers": False})
        load_state(sampler.generator, original.state, path)
        return sampler

    @property
    def size(self) -> int:
        return size_at(self.cfg, self.assets["depth"])

    def new_classifiers(self) -> dict[str, CodeHeads]:
        classifiers = super().new_classifiers()
        grow(nn.ModuleDict(classifiers), self.assets["depth"], self.assets["alpha"])
        return classifiers

    def parts(self, inputs: Batch) -> dict[str, Tensor]:
        return self.paint(inputs).parts()
