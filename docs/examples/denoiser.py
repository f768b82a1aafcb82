"""A recipe that takes a picture in and gives one out: it learns to remove noise."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ganstack.toolkit import Batch, Context, Losses, Recipe, Trainer, Translator
from ganstack.toolkit.data import Pictures, View
from ganstack.toolkit.settings import Config, key


class Settings(Config):
    IMSIZE = key(64, "Size of the pictures.", 8, 1024)
    NOISE = key(0.3, "Deviation of the noise, where pixels run from -1 to 1.", 0, 2)

    class TRAIN(Config.TRAIN):
        BATCH_SIZE = 16
        LR = key(3e-3, "The learning rate.", 0, 1)


class Denoiser(Translator):
    cfg: Settings

    def __init__(self, cfg: Settings, assets: Mapping[str, Any]) -> None:
        super().__init__(cfg, assets)
        self.size = cfg.IMSIZE
        self.layers = nn.Sequential(
            nn.Conv2d(3, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 3, 5, padding=2)
        )

    def source(self, targets: Tensor) -> Tensor:
        return targets + self.cfg.NOISE * torch.randn_like(targets)

    def translate(self, sources: Tensor) -> Tensor:
        return sources + self.layers(sources)


class DenoiserTrainer(Trainer[Settings]):
    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        [store] = ctx.pictures(View(self.cfg.IMSIZE))
        self.fields = {"real": Pictures(store, flip=self.cfg.DATA.FLIP)}
        self.model = ctx.network("model", Denoiser(self.cfg, {}))
        ctx.optimise("model", self.model.parameters(), self.cfg.TRAIN.LR)

    def step(self, batch: Batch) -> Losses:
        with self.ctx.update("model") as update:
            output = self.model.translate(self.model.source(batch["real"]))
            loss = (output - batch["real"]).abs().mean()
            update.backward(loss)
        return {"L1_loss": loss}

    def trained(self) -> Denoiser:
        return deepcopy(self.model).eval()


RECIPE = Recipe(Settings, DenoiserTrainer, Denoiser)
