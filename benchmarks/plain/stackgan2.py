"""StackGAN++ as the original trains it, less the Inception call that only monitors."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from benchmarks.plain import blocks
from benchmarks.plain.blocks import bce, tiled
from ganstack.config import Config


class Stage(nn.Module):
    def __init__(self, width: int, code_dim: int, residuals: int) -> None:
        super().__init__()
        self.jointConv = blocks.same(code_dim + width, width)
        self.residual = nn.Sequential(*(blocks.Res(width) for _ in range(residuals)))
        self.upsample = blocks.up(width, width // 2)

    def forward(self, hidden: Tensor, code: Tensor) -> Tensor:
        joined = torch.cat([tiled(code, hidden), hidden], 1)
        return self.upsample(self.residual(self.jointConv(joined)))


class Generator(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        gan, self.stages = cfg.GAN, cfg.TREE.BRANCH_NUM
        code_dim = gan.EMBEDDING_DIM if gan.B_CONDITION else gan.Z_DIM
        if gan.B_CONDITION:
            self.ca_net = blocks.Conditioning(cfg.TEXT.DIMENSION, code_dim)
        sizes = [size for size in (4, 8, 16, 32, 64) if size <= cfg.TREE.BASE_SIZE]
        widths = [gan.GF_DIM * cfg.TREE.BASE_SIZE // size for size in sizes]
        self.h_net1 = blocks.Stem(gan.Z_DIM + (code_dim if gan.B_CONDITION else 0), widths)
        self.img_net1 = blocks.RGB(gan.GF_DIM)
        for i in range(2, self.stages + 1):
            width = gan.GF_DIM >> (i - 2)
            self.add_module(f"h_net{i}", Stage(width, code_dim, gan.R_NUM if i < 4 else 1))
            self.add_module(f"img_net{i}", blocks.RGB(width // 2))

    def forward(
        self, z: Tensor, embedding: Tensor | None, eps: Tensor | None
    ) -> tuple[list[Tensor], Tensor | None, Tensor | None]:
        code, mu, logvar = (z, None, None) if embedding is None else self.ca_net(embedding, eps)
        hidden = self.h_net1(z if embedding is None else torch.cat([code, z], 1))
        images = [self.img_net1(hidden)]
        for i in range(2, self.stages + 1):
            hidden = self.get_submodule(f"h_net{i}")(hidden, code)
            images.append(self.get_submodule(f"img_net{i}")(hidden))
        return images, mu, logvar


class Discriminator(blocks.Trunk):
    def __init__(self, cfg: Config, size: int) -> None:
        super().__init__(size, cfg.GAN.DF_DIM)
        self.logits = blocks.head(self.channels)
        if cfg.GAN.B_CONDITION:
            self.jointConv = blocks.keep(cfg.GAN.EMBEDDING_DIM + self.channels, self.channels)
            self.uncond_logits = blocks.head(self.channels)

    def forward(self, image: Tensor, mu: Tensor | None) -> list[Tensor]:
        x = self.features(image)
        if mu is None:
            return [self.logits(x)]
        return [self.logits(self.jointConv(torch.cat([tiled(mu, x), x], 1))), self.uncond_logits(x)]


class Trainer:
    def __init__(self, cfg: Config) -> None:
        self.weights = cfg.TRAIN.COEFF
        self.sizes = [cfg.TREE.BASE_SIZE << i for i in range(cfg.TREE.BRANCH_NUM)]
        self.netG = Generator(cfg)
        self.netsD = [Discriminator(cfg, size) for size in self.sizes]
        self.optimiserG = blocks.adam(self.netG, cfg.TRAIN.GENERATOR_LR)
        self.optimisersD = [blocks.adam(D, cfg.TRAIN.DISCRIMINATOR_LR) for D in self.netsD]
        self.average = blocks.Average(self.netG)

    def step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        fakes, mu, logvar = self.netG(batch["z"], batch.get("embedding"), batch.get("eps"))
        losses = {}
        for i, (D, optimiser) in enumerate(zip(self.netsD, self.optimisersD, strict=True)):
            D.zero_grad()
            loss = self._judge(D, batch[f"real.{i}"], batch.get(f"wrong.{i}"), fakes[i], mu)
            loss.backward()
            optimiser.step()
            losses[f"D_loss{i}"] = loss.detach()

        self.netG.zero_grad()
        total = 0 if mu is None else self.weights.KL * blocks.kl(mu, logvar)
        for D, fake in zip(self.netsD, fakes, strict=True):
            first, *second = (bce(probabilities, 1) for probabilities in D(fake, mu))
            total = total + first + self.weights.UNCOND_LOSS * sum(second)
        for low, high in pairwise(fakes[-3:] if self.weights.COLOR_LOSS else []):
            means, covariances = map(mse_loss, _colours(high), _colours(low.detach()))
            total = total + self.weights.COLOR_LOSS * (means + 5 * covariances)
        total.backward()
        self.optimiserG.step()
        self.average.update()
        return losses | {"G_loss": total.detach()}

    def _judge(
        self, D: Discriminator, real: Tensor, wrong: Tensor | None, fake: Tensor, mu: Tensor | None
    ) -> Tensor:
        if mu is None:
            return bce(D(real, None)[0], 1) + bce(D(fake.detach(), None)[0], 0)
        r, w, f = (D(image, mu.detach()) for image in (real, wrong, fake.detach()))
        if not self.weights.UNCOND_LOSS:
            return bce(r[0], 1) + (bce(w[0], 0) + bce(f[0], 0)) / 2
        unconditional = bce(r[1], 1) + bce(w[1], 1) + bce(f[1], 0)
        return bce(r[0], 1) + bce(w[0], 0) + bce(f[0], 0) + self.weights.UNCOND_LOSS * unconditional


def _colours(images: Tensor) -> tuple[Tensor, Tensor]:
    pixels = images.flatten(2)
    mean = pixels.mean(2, keepdim=True)
    centred = pixels - mean
    return mean, centred @ centred.mT / pixels.shape[2]


def make_step(cfg: Config) -> Callable[[], object]:
    trainer, count = Trainer(cfg), cfg.TRAIN.BATCH_SIZE
    batch = {"z": torch.randn(count, cfg.GAN.Z_DIM)}
    if cfg.GAN.B_CONDITION:
        batch["embedding"] = torch.randn(count, cfg.TEXT.DIMENSION)
        batch["eps"] = torch.randn(count, cfg.GAN.EMBEDDING_DIM)
    for kind in ["real", "wrong"] if cfg.GAN.B_CONDITION else ["real"]:
        for i, size in enumerate(trainer.sizes):
            batch[f"{kind}.{i}"] = 2 * torch.rand(count, 3, size, size) - 1
    return lambda: trainer.step(batch)
