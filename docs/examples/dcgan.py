"""A whole recipe: an unconditional DCGAN at 32 px. adding-a-recipe.md walks through it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from ganstack.toolkit import Batch, Context, Losses, Prompt, Recipe, Sampler, Trainer
from ganstack.toolkit.data import Pictures, View, normal, stream
from ganstack.toolkit.files import Original, load_original
from ganstack.toolkit.losses import as_fake, as_real
from ganstack.toolkit.nn import RGB, Encoder, Logits, Stem
from ganstack.toolkit.settings import Adversarial, key
from ganstack.toolkit.sheets import grid, save_png

Z_DIM = 64


class Settings(Adversarial):
    class GAN:
        WIDTH = key(16, "The width of both networks.", 1, 512)

    class TRAIN(Adversarial.TRAIN):
        NET_G = key("", "A generator to evaluate.", form="path")


def make_generator(width: int) -> nn.Module:
    return nn.Sequential(Stem(Z_DIM, [8 * width, 4 * width, 2 * width, width]), RGB(width))


class DCGANSampler(Sampler):
    def __init__(self, cfg: Settings, assets: Mapping[str, Any]) -> None:
        super().__init__(cfg, assets)
        self.takes, self.noise = "nothing", {"z": (Z_DIM,)}
        self.generator = make_generator(cfg.GAN.WIDTH)

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        sampler = cls(cfg, {})
        load_original(sampler.generator, path)
        return sampler

    def condition(self, prompts: Any, rng: np.random.Generator) -> Batch:
        return {}

    def stages(self, inputs: Batch) -> list[Tensor]:
        return [self.generator(inputs["z"])]


class DCGANTrainer(Trainer[Settings]):
    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        [store] = ctx.pictures(View(32))
        cfg = self.cfg
        self.fields = {"real": Pictures(store, flip=cfg.DATA.FLIP), "z": normal(Z_DIM)}

        width = cfg.GAN.WIDTH
        self.G = ctx.network("G", make_generator(width))
        critic = nn.Sequential(Encoder([width, 2 * width, 4 * width]), Logits(4 * width))
        self.D = ctx.network("D", critic)
        ctx.optimise("G", self.G.parameters(), cfg.TRAIN.GENERATOR_LR)
        ctx.optimise("D", self.D.parameters(), cfg.TRAIN.DISCRIMINATOR_LR)
        self.average = ctx.average("G")

    def step(self, batch: Batch) -> Losses:
        fake = self.G(batch["z"])
        with self.ctx.update("D") as update:
            d_loss = as_real(self.D(batch["real"])) + as_fake(self.D(fake.detach()))
            update.backward(d_loss)
        with self.ctx.update("G") as update:
            g_loss = as_real(self.D(fake))
            update.backward(g_loss)
        return {"D_loss": d_loss, "G_loss": g_loss}

    def trained(self) -> DCGANSampler:
        sampler = DCGANSampler(self.cfg, {})
        noise = {"z": self.fields["z"]}
        sampler.generator = self.ctx.calibrated(self.average, noise, lambda G, batch: G(batch["z"]))
        return sampler.eval()

    def originals(self, trained: DCGANSampler) -> dict[str, Original]:
        return {f"netG_{self.ctx.step}.pth": Original(trained.generator.state_dict())}


def evaluate(cfg: Settings, sampler: DCGANSampler, weights: Path, out: Path | None) -> Path:
    folder = out or weights.with_suffix("")
    save_png(grid(sampler.draw([Prompt()] * 64, stream(cfg.SEED))), folder / "samples.png")
    return folder


RECIPE = Recipe(Settings, DCGANTrainer, DCGANSampler, evaluate, tiny={"GAN": {"WIDTH": 2}})
