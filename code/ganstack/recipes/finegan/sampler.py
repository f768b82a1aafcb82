"""A trained FineGAN: the generator, and the classifiers that read its codes back."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from ganstack.recipes.finegan.clustering import read, teach
from ganstack.recipes.finegan.codes import as_one_hot, tied_to
from ganstack.recipes.finegan.networks import G_NET, CodeD, CodeHeads, Painting, as_scene
from ganstack.recipes.finegan.originals import (
    discriminator_file,
    load_generator,
    with_code_counts,
)
from ganstack.recipes.finegan.redrawing import centred
from ganstack.recipes.finegan.settings import Settings
from ganstack.toolkit import (
    Batch,
    Classifier,
    GanstackError,
    Prompt,
    Reading,
    Rows,
    require_finite,
)
from ganstack.toolkit.data import PictureStore, stream
from ganstack.toolkit.files import Start, load_original
from ganstack.toolkit.sheets import to_picture

log = logging.getLogger(__name__)

_COLUMNS = 8


class FineGANSampler(Classifier):
    """A prompt may fix any code. An open child is drawn, and tied open codes follow it."""

    cfg: Settings
    takes = "nothing"

    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: nn.Module | None = None
    ) -> None:
        super().__init__(cfg, assets)
        self.noise, self.codes = {"z": (cfg.GAN.Z_DIM,)}, cfg.code_counts
        self.generator = self.make_generator(cfg) if generator is None else generator
        self.classifiers = nn.ModuleDict(
            self.make_classifiers(cfg) if assets["classifiers"] else {}
        )

    @staticmethod
    def make_generator(cfg: Settings) -> nn.Module:
        return G_NET(size=cfg.picture_size, **cfg.generator_shape)

    @staticmethod
    def make_classifiers(cfg: Settings) -> dict[str, CodeHeads]:
        size, counts = cfg.picture_size, cfg.code_counts
        return {name: CodeD(size, cfg.GAN.DF_DIM, counts[name]) for name in ("parent", "child")}

    @property
    def size(self) -> int:
        return self.cfg.picture_size

    @property
    def class_count(self) -> int:
        return self.codes["child"]

    @property
    def has_classifiers(self) -> bool:
        return bool(self.classifiers)

    def classify(self, store: PictureStore, steps: int, seed: int) -> Reading:
        if self.cfg.get("TRAIN.COEFF.RECONSTRUCTION"):  # Framed as in training.
            store = centred(store)
        # Unless children lie within parents, the parent's features would cut across their groups.
        telling = ("parent", "child") if self.cfg.TIED_CODES else ("child",)
        return read(teach(self, steps, seed), store, self.device, telling)

    def new_classifiers(self) -> dict[str, CodeHeads]:
        """Copies of its own, or else untrained ones."""
        classifiers = self.make_classifiers(self.cfg)
        for name, own in self.classifiers.items():
            classifiers[name].load_state_dict(own.state_dict())
        return classifiers

    def adopt(self, classifiers: Mapping[str, nn.Module]) -> None:
        self.assets = {**self.assets, "classifiers": bool(classifiers)}
        self.classifiers = nn.ModuleDict(classifiers)

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        cfg = with_code_counts(cfg, start := Start.read(path))
        sampler = cls(cfg, {"classifiers": False})
        load_generator(cfg, sampler.generator, start)
        sampler.adopt(_original_classifiers(cfg, path))
        return sampler

    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        drawn = rng.integers(self.codes["child"], size=len(prompts)).tolist()
        rows = [
            {**tied_to(prompt.codes.get("child", child), self.codes), **prompt.codes}
            for prompt, child in zip(prompts, drawn, strict=True)
        ]
        if not self.cfg.TIED_CODES:
            for row, prompt in zip(rows, prompts, strict=True):
                for name in ("background", "parent"):
                    row[name] = prompt.codes.get(name, int(rng.integers(self.codes[name])))
        indices = {name: torch.tensor([row[name] for row in rows]) for name in self.codes}
        return as_one_hot(indices, self.codes)

    def paint(self, inputs: Batch) -> Painting:
        return self.generator(inputs["z"], inputs["background"], inputs["parent"], inputs["child"])

    def parts(self, inputs: Batch) -> dict[str, Tensor]:
        """What the original writes, in which the background is as D0 sees it."""
        parts = self.paint(inputs).parts()
        return parts | {"background": as_scene(parts["background"], self.cfg.scene_size)}

    def stages(self, inputs: Batch) -> list[Tensor]:
        return self.paint(inputs).stages()

    @torch.no_grad()
    def details(self, prompt: Prompt, inputs: Batch) -> list[tuple[str, Image]]:
        painting = self.paint(inputs)
        parts = painting.parts()
        views = {
            "background": painting.background,
            "parent mask": parts["parent_mask"],
            "parent layer": parts["parent_foreground_masked"],
            "with parent": parts["parent_final"],
            "child mask": parts["child_mask"],
            "child layer": parts["child_foreground_masked"],
        }
        return [(label, to_picture(images[0])) for label, images in views.items()]

    @torch.no_grad()
    def overview(self, prompt: Prompt, seed: int) -> Rows:
        """From one picture, each row changes one input. Beneath it are the masks."""
        rng = stream(seed, "overview")
        start = self.inputs([prompt], rng)
        changes = {"z": ("noise", self.inputs([prompt] * _COLUMNS, rng)["z"])}
        for name, count in self.codes.items():
            values = _spread(self._siblings(start) if name == "child" else range(count))
            label = f"{name} {', '.join(map(str, values))}"
            changes[name] = (label, torch.eye(count, device=self.device)[values])

        rows: Rows = []
        masks = {"z": "parent", "parent": "parent", "child": "child"}
        for name in (*self.codes, "z"):
            label, changed = changes[name]
            inputs = {key: value.expand(len(changed), -1) for key, value in start.items()}
            parts = self.paint(inputs | {name: changed}).parts()
            rows.append((label, [*map(to_picture, require_finite(parts["child_final"]))]))
            if stage := masks.get(name):
                rows.append((f"{stage} mask", [*map(to_picture, parts[f"{stage}_mask"])]))
        return rows

    def _siblings(self, inputs: Batch) -> Sequence[int]:
        """The children of the inputs' parent, or all if they fit in a row or are not tied to it."""
        everyone, parent = range(self.codes["child"]), int(inputs["parent"].argmax())
        own = [child for child in everyone if tied_to(child, self.codes)["parent"] == parent]
        narrow = self.cfg.TIED_CODES and len(everyone) > _COLUMNS and len(own) > 1
        return own if narrow else everyone


def _spread(values: Sequence[int]) -> list[int]:
    """As many as fill a row, evenly spaced."""
    count = min(_COLUMNS, len(values))
    return [values[column * len(values) // count] for column in range(count)]


def _original_classifiers(cfg: Settings, generator: Path) -> dict[str, CodeHeads]:
    """D1 and D2 from TRAIN.NET_D, else from beside the generator if they are there and fit."""
    prefix = cfg.TRAIN.NET_D or str(generator.with_name("netD"))
    paths = [discriminator_file(prefix, number) for number in (1, 2)]
    if not cfg.TRAIN.NET_D and not all(path.exists() for path in paths):
        return {}
    classifiers = FineGANSampler.make_classifiers(cfg)
    try:
        for network, path in zip(classifiers.values(), paths, strict=True):
            load_original(network, path)
    except GanstackError as error:
        if cfg.TRAIN.NET_D:
            raise
        log.warning("Only the generator is loaded. %s", error)
        return {}
    return classifiers
