"""Either stage of StackGAN as the original trains it, at 64 or 256 px."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.plain import blocks
from benchmarks.plain.blocks import bce, tiled
from ganstack.config import Config


class Stage(nn.Module):
    """`width` is that of the map before the four doublings."""

    def __init__(self, cfg: Config, width: int) -> None:
        super().__init__()
        self.ca_net = blocks.Conditioning(cfg.TEXT.DIMENSION, cfg.GAN.CONDITION_DIM, gated=False)
        for i in range(4):
            self.add_module(f"upsample{i + 1}", blocks.up(width >> i, width >> i + 1, gated=False))
        self.img = nn.Sequential(blocks.conv3(width >> 4, 3), nn.Tanh())

    def enlarge(self, x: Tensor) -> Tensor:
        for i in range(4):
            x = self.get_submodule(f"upsample{i + 1}")(x)
        return self.img(x)


class StageOne(Stage):
    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg, 8 * cfg.GAN.GF_DIM)
        size = 8 * cfg.GAN.GF_DIM * 4 * 4
        linear = nn.Linear(cfg.Z_DIM + cfg.GAN.CONDITION_DIM, size, bias=False)
        self.fc = nn.Sequential(linear, nn.BatchNorm1d(size), nn.ReLU(inplace=True))

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        code, mu, logvar = self.ca_net(batch["embedding"], batch["eps"])
        hidden = self.fc(torch.cat([batch["z"], code], 1)).unflatten(1, (-1, 4, 4))
        return self.enlarge(hidden), mu, logvar


class StageTwo(Stage):
    def __init__(self, cfg: Config) -> None:
        g = cfg.GAN.GF_DIM
        super().__init__(cfg, 4 * g)
        self.STAGE1_G = StageOne(cfg).requires_grad_(False)
        self.encoder = nn.Sequential(blocks.conv3(3, g), nn.ReLU(inplace=True))
        for width in (2 * g, 4 * g):
            layers = blocks.conv4(width // 2, width), nn.BatchNorm2d(width), nn.ReLU(inplace=True)
            self.encoder.extend(layers)
        self.hr_joint = blocks.same(4 * g + cfg.GAN.CONDITION_DIM, 4 * g, gated=False)
        self.residual = nn.Sequential(*(blocks.Res(4 * g, False) for _ in range(cfg.GAN.R_NUM)))

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.encoder(self.STAGE1_G(batch | {"eps": batch["eps_stage1"]})[0])
        code, mu, logvar = self.ca_net(batch["embedding"], batch["eps"])
        hidden = self.hr_joint(torch.cat([hidden, tiled(code, hidden)], 1))
        return self.enlarge(self.residual(hidden)), mu, logvar


class Discriminator(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        d = cfg.GAN.DF_DIM
        self.encode_img = nn.Sequential(blocks.conv4(3, d), blocks.leaky())
        for level in range(3 if cfg.STAGE == 1 else 5):
            self.encode_img.extend(blocks.down(d << level, d << level + 1))
        joint = blocks.keep(8 * d + cfg.GAN.CONDITION_DIM, 8 * d)
        self.get_cond_logits = nn.ModuleDict({"outlogits": joint + blocks.head(8 * d)})
        if cfg.STAGE == 2:
            self.encode_img.extend([*blocks.keep(32 * d, 16 * d), *blocks.keep(16 * d, 8 * d)])
            self.get_uncond_logits = nn.ModuleDict({"outlogits": blocks.head(8 * d)})

    def matches(self, x: Tensor, mu: Tensor) -> Tensor:
        return self.get_cond_logits["outlogits"](torch.cat([x, tiled(mu, x)], 1))

    def is_real(self, x: Tensor) -> Tensor:
        return self.get_uncond_logits["outlogits"](x)


class Trainer:
    def __init__(self, cfg: Config) -> None:
        self.second, self.kl_weight = cfg.STAGE == 2, cfg.TRAIN.COEFF.KL
        self.netG = StageTwo(cfg) if self.second else StageOne(cfg)
        self.netD = Discriminator(cfg)
        self.optimiserG = blocks.adam(self.netG, cfg.TRAIN.GENERATOR_LR)
        self.optimiserD = blocks.adam(self.netD, cfg.TRAIN.DISCRIMINATOR_LR)

    def step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        image, mu, logvar = self.netG(batch)
        D, code = self.netD, mu.detach()

        D.zero_grad()
        r, f = D.encode_img(batch["real"]), D.encode_img(image.detach())
        real, wrong = bce(D.matches(r, code), 1), bce(D.matches(r[:-1], code[1:]), 0)
        fake = bce(D.matches(f, code), 0)
        if self.second:
            loss = (real + bce(D.is_real(r), 1)) / 2 + (fake + wrong + bce(D.is_real(f), 0)) / 3
        else:
            loss = real + (fake + wrong) / 2
        loss.backward()
        self.optimiserD.step()

        self.netG.zero_grad()
        f = D.encode_img(image)
        total = bce(D.matches(f, code), 1) + self.kl_weight * blocks.kl(mu, logvar)
        if self.second:
            total = total + bce(D.is_real(f), 1)
        total.backward()
        self.optimiserG.step()
        return {"D_loss": loss.detach(), "errG_total": total.detach()}


def make_step(cfg: Config) -> Callable[[], object]:
    trainer, count, code_dim = Trainer(cfg), cfg.TRAIN.BATCH_SIZE, cfg.GAN.CONDITION_DIM
    sizes = {"z": cfg.Z_DIM, "embedding": cfg.TEXT.DIMENSION, "eps": code_dim}
    batch = {name: torch.randn(count, size) for name, size in sizes.items()}
    batch["eps_stage1"] = torch.randn(count, code_dim)
    batch["real"] = 2 * torch.rand(count, 3, cfg.IMSIZE, cfg.IMSIZE) - 1
    return lambda: trainer.step(batch)
