"""A trained GANsformer, which can show where each component acts."""

from collections.abc import Mapping
from typing import Any, cast

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional as F

from ganstack.recipes.gansformer.networks import AttentiveSynthesis, make_attentive_generator
from ganstack.recipes.gansformer.settings import Settings
from ganstack.recipes.stylegan2.networks import Generator
from ganstack.recipes.stylegan2.sampler import StyleGAN2Sampler, condition_dim
from ganstack.toolkit import Batch, Prompt
from ganstack.toolkit.sheets import to_picture


class GansformerSampler(StyleGAN2Sampler):
    """Its input `z` has the noise of each component in turn."""

    cfg: Settings

    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: Generator | None = None
    ) -> None:
        generator = generator or make_attentive_generator(cfg, condition_dim(cfg, assets))
        super().__init__(cfg, assets, generator)

    def attended(self, inputs: Batch) -> tuple[Tensor, Tensor]:
        """The whole canvas, and each component's share of its pixels as a mean over the layers."""
        G = self.generator
        synthesis, noise = cast(AttentiveSynthesis, G.synthesis), G.noise_maps(inputs["noise"])
        pictures, maps = synthesis.attended(self.styles(inputs), noise)
        total = sum(F.interpolate(each, self.size, mode="bilinear") for each in maps)
        return pictures[-1], torch.as_tensor(total) / len(maps)

    @torch.no_grad()
    def details(self, prompt: Prompt, inputs: Batch) -> list[tuple[str, Image]]:
        """For each component, the picture fades to white where it has little attention."""
        drawn, [maps] = self.attended(inputs)
        fog = 1 - maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-6)
        views = self.canvas.picture(drawn + fog[:, None] * (1 - drawn))
        return [
            (f"component {number}: {float(each.mean()):.0%}", to_picture(view))
            for number, (each, view) in enumerate(zip(maps, views, strict=True))
        ]
