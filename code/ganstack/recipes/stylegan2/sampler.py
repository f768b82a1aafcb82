"""A trained StyleGAN2 generator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ganstack.recipes.stylegan2.networks import Generator
from ganstack.recipes.stylegan2.settings import Settings
from ganstack.toolkit import Batch, LatentSpace, Prompt, Rows, StyleSampler
from ganstack.toolkit.data import Canvas, stream
from ganstack.toolkit.sheets import to_picture
from ganstack.toolkit.text import SentenceSampler

_PROBES, _MEAN_STYLE_DRAWS = 128, 4096
_SHEET_CLASSES = 16
_SHEET_COLUMNS = 8


def make_generator(cfg: Settings, condition_dim: int) -> Generator:
    return Generator(
        cfg.IMSIZE,
        cfg.GAN.GF_DIM,
        cfg.GAN.MAX_DIM,
        z_dim=cfg.GAN.Z_DIM,
        w_dim=cfg.GAN.W_DIM,
        mapping_layers=cfg.GAN.MAPPING_LAYERS,
        mapping_rate=cfg.GAN.MAPPING_RATE,
        condition_dim=condition_dim,
        clamp=cfg.GAN.CLAMP,
        bands=Canvas.of(cfg).channels,
    )


def measure_mean_style(
    generator: Generator,
    rng: np.random.Generator,
    conditions: Callable[[int, np.random.Generator], Tensor | None] = lambda count, rng: None,
) -> None:
    """Under these very weights, which a running mean of training's would not be."""
    z = rng.standard_normal((_MEAN_STYLE_DRAWS, generator.z_dim), np.float32)
    w = generator.mapping(torch.from_numpy(z).to(generator.w_mean), conditions(len(z), rng))
    generator.w_mean.copy_(w.mean(0))


def condition_dim(cfg: Settings, assets: Mapping[str, Any]) -> int:
    return cfg.TEXT.DIMENSION if cfg.GAN.CONDITION == "text" else len(assets.get("classes", ()))


def condition_in(inputs: Batch) -> Tensor | None:
    return inputs.get("embedding", inputs.get("class"))


class StyleGAN2Sampler(SentenceSampler, StyleSampler):
    """Its inputs are `z`, `noise` (all the maps in a row), `truncation`, and `embedding` or `class`
    if it is conditional. An input `styles` takes the place of all but the noise. `truncation` has
    one column, or one for each slot.

    The assets `classes` and `counts` are the names of the classes and their numbers of pictures.
    With the asset `fixed_noise` it draws under one `noise`, unless the inputs have their own.
    With `nvidia` it does so too, and has one mean style for all classes, as that program does.
    """

    cfg: Settings
    probes: Tensor
    """Fixed draws of z, over which the mean style of a condition is taken."""
    fixed_noise: Tensor | None

    def __init__(
        self, cfg: Settings, assets: Mapping[str, Any], generator: Generator | None = None
    ) -> None:
        super().__init__(cfg, assets)
        self.generator = generator or make_generator(cfg, condition_dim(cfg, assets))
        self.canvas = Canvas.of(cfg)
        self._nvidia, noise_dim = bool(assets.get("nvidia")), self.generator.noise_dim
        fixed = self._nvidia or assets.get("fixed_noise")
        self.noise = {"z": (cfg.GAN.Z_DIM,)} | ({} if fixed else {"noise": (noise_dim,)})
        self.register_buffer("fixed_noise", torch.zeros(noise_dim) if fixed else None)
        if cfg.GAN.CONDITION != "text":
            self.takes = "nothing"
        if cfg.GAN.CONDITION == "class":
            self.codes = {"class": len(assets["classes"])}
            self.code_names = {"class": assets["classes"]}
        probes = stream(0, "probes").standard_normal((_PROBES, cfg.GAN.Z_DIM), np.float32)
        self.register_buffer("probes", torch.from_numpy(probes).to(self.device), not self._nvidia)

    @property
    def size(self) -> int:
        return self.generator.size

    @property
    def slots(self) -> int:
        return self.generator.slots

    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        inputs = {"truncation": torch.ones(len(prompts), 1), **super().condition(prompts, rng)}
        if "class" in self.codes:
            counts = np.array(self.assets["counts"])
            drawn = rng.choice(len(counts), len(prompts), p=counts / counts.sum()).tolist()
            chosen = [p.codes.get("class", any_) for p, any_ in zip(prompts, drawn, strict=True)]
            inputs["class"] = one_hot(torch.tensor(chosen), len(counts)).float()
        return inputs

    def styles(self, inputs: Batch) -> Tensor:
        if "styles" in inputs:
            return inputs["styles"]
        condition = condition_in(inputs)
        w = self.generator.mapping(inputs["z"], condition)[:, None]
        if "truncation" in inputs:
            mean = self.mean_style(condition).unsqueeze(-2)
            w = w + (1 - inputs["truncation"][:, :, None]) * (mean - w)
        return w.expand(-1, self.slots, -1)

    def mean_style(self, condition: Tensor | None) -> Tensor:
        """That of each condition, since the mean of all would fade what a prompt asks for."""
        if condition is None or self._nvidia:
            return self.generator.w_mean
        z = self.probes.expand(condition.shape[0], -1, -1)
        repeated = condition[:, None].expand(-1, len(self.probes), -1)
        w = self.generator.mapping(z.flatten(0, 1), repeated.flatten(0, 1))
        return w.unflatten(0, (-1, len(self.probes))).mean(1)

    def stages(self, inputs: Batch) -> list[Tensor]:
        G, fixed = self.generator, self.fixed_noise
        noise = inputs["noise"] if fixed is None else inputs.get("noise", fixed[None])
        return [*map(self.canvas.picture, G.synthesis(self.styles(inputs), G.noise_maps(noise)))]

    def truncated(self, inputs: Batch, amount: float) -> Batch:
        return inputs | {"truncation": torch.full_like(inputs["truncation"], amount)}

    def truncated_below(self, inputs: Batch, amount: float, cutoff: int) -> Batch:
        amounts = inputs["truncation"].new_ones(len(inputs["truncation"]), self.slots)
        amounts[:, :cutoff] = amount
        return inputs | {"truncation": amounts}

    def between(self, start: Batch, end: Batch, share: float) -> Batch:
        styles = self.styles(start).lerp(self.styles(end), share)
        return super().between(start, end, share) | {"styles": styles}

    def any_conditions(self, count: int, rng: np.random.Generator) -> Tensor | None:
        """Stand-ins for real ones, which need no caption: the mapping normalises what it gets."""
        if not (dim := condition_dim(self.cfg, self.assets)):
            return None
        return torch.from_numpy(rng.standard_normal((count, dim), np.float32)).to(self.device)

    def latent_space(self, rng: np.random.Generator) -> LatentSpace:
        """The styles and the noise maps, which come after any condition."""
        G = self.generator
        w = G.mapping(self.probes, self.any_conditions(len(self.probes), rng))
        noise = torch.from_numpy(rng.standard_normal((1, G.noise_dim), np.float32))
        if self.fixed_noise is not None:
            noise = self.fixed_noise[None]
        start = {"styles": G.w_mean.repeat(1, G.slots, 1), "noise": noise.to(self.device)}
        spread = float(w.var(0).mean().sqrt())
        return LatentSpace(start, {"styles": spread}, {"noise": G.noise_maps}, "styles")

    def bands(self) -> dict[str, slice]:
        levels = self.generator.slots // 2
        middle = 2 if levels > 3 else 1
        fine = min(4, levels - 1)
        bands = {}
        for name, a, b in (("Coarse", 0, middle), ("Middle", middle, fine), ("Fine", fine, levels)):
            sides = " to ".join(str(4 << level) for level in sorted({a, b - 1}))
            slots = slice(max(0, 2 * a - 1), 2 * b - 1 if b < levels else None)
            bands[f"{name} styles ({sides} px)"] = slots
        return bands

    def overview(self, prompt: Prompt, seed: int) -> Rows:
        """A row for each class, unless the prompt names one."""
        rows: Rows = []
        names = [] if prompt.codes else self.assets.get("classes", [])
        for number, name in enumerate(names[:_SHEET_CLASSES]):
            prompts = [Prompt(codes={"class": number})] * _SHEET_COLUMNS
            rows.append((name, [*map(to_picture, self.draw(prompts, stream(seed, "sheet")))]))
        return rows
