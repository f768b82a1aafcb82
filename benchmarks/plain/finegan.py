"""FineGAN as the original trains it. Like the original, it has one size: 128 px."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.plain import blocks
from benchmarks.plain.blocks import bce, tiled
from ganstack.config import Config


class Stage(nn.Module):
    def __init__(self, width: int, code_dim: int, residuals: int) -> None:
        super().__init__()
        self.jointConv = blocks.same(code_dim + width, width)
        self.residual = nn.Sequential(*(blocks.Res(width) for _ in range(residuals)))
        self.samesample = blocks.same(width, width // 2)

    def forward(self, hidden: Tensor, code: Tensor) -> Tensor:
        joined = torch.cat([tiled(code, hidden), hidden], 1)
        return self.samesample(self.residual(self.jointConv(joined)))


class Mask(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.img = nn.Sequential(blocks.conv3(inputs, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return self.img(x)


class Generator(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        gan, parents, children = cfg.GAN, cfg.SUPER_CATEGORIES, cfg.FINE_GRAINED_CATEGORIES
        width = gan.GF_DIM
        widths = [factor * width for factor in (16, 8, 4, 2, 1, 1)]
        self.h_net1_bg = blocks.Stem(children + gan.Z_DIM, widths)
        self.img_net1_bg = blocks.RGB(width)
        self.h_net1 = blocks.Stem(parents + gan.Z_DIM, widths)
        self.h_net2 = Stage(width, parents, gan.R_NUM)
        self.img_net2, self.img_net2_mask = blocks.RGB(width // 2), Mask(width // 2)
        self.h_net3 = Stage(width // 2, children, gan.R_NUM)
        self.img_net3, self.img_net3_mask = blocks.RGB(width // 4), Mask(width // 4)

    def forward(self, z: Tensor, parent: Tensor, child: Tensor) -> tuple[list, list]:
        """What each discriminator judges, and the two masked foregrounds."""
        picture = self.img_net1_bg(self.h_net1_bg(torch.cat([child, z], 1)))
        pictures, masked = [F.interpolate(picture, 126, mode="bilinear", align_corners=True)], []
        hidden = self.h_net1(torch.cat([parent, z], 1))
        for i, code in ((2, parent), (3, child)):
            hidden = self.get_submodule(f"h_net{i}")(hidden, code)
            mask = self.get_submodule(f"img_net{i}_mask")(hidden)
            masked.append(mask * self.get_submodule(f"img_net{i}")(hidden))
            picture = masked[-1] + (1 - mask) * picture
            pictures.append(picture)
        return pictures, masked


class PatchDiscriminator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.patchgan_img_code_s16 = nn.Sequential(
            *(nn.Conv2d(3, width, 4, 2, bias=False), blocks.leaky()),
            *(nn.Conv2d(width, 2 * width, 4, 2, bias=False), blocks.leaky()),
            *(nn.Conv2d(2 * width, 4 * width, 4, 1, bias=False), blocks.leaky()),
        )
        self.uncond_logits1 = nn.Sequential(nn.Conv2d(4 * width, 1, 4), nn.Sigmoid())
        self.uncond_logits2 = nn.Sequential(nn.Conv2d(4 * width, 1, 4), nn.Sigmoid())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = self.patchgan_img_code_s16(image)
        return self.uncond_logits1(x), self.uncond_logits2(x)


class CodeDiscriminator(blocks.Trunk):
    def __init__(self, width: int, codes: int) -> None:
        super().__init__(128, width)
        self.jointConv = blocks.keep(self.channels, self.channels)
        self.logits = nn.Sequential(nn.Conv2d(self.channels, codes, 4, stride=4), nn.Flatten())
        self.uncond_logits = blocks.head(self.channels)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = self.features(image)
        return self.logits(self.jointConv(x)), self.uncond_logits(x)


class Trainer:
    def __init__(self, cfg: Config) -> None:
        self.counts = cfg.SUPER_CATEGORIES, cfg.FINE_GRAINED_CATEGORIES
        self.background_weight = cfg.TRAIN.BG_LOSS_WT
        self.netG = Generator(cfg)
        self.netsD = D0, D1, D2 = [
            PatchDiscriminator(cfg.GAN.DF_DIM),
            *(CodeDiscriminator(cfg.GAN.DF_DIM, count) for count in self.counts),
        ]
        self.optimisersD = [blocks.adam(D, cfg.TRAIN.DISCRIMINATOR_LR) for D in (D0, D2)]
        allies = self.netG, D1, nn.ModuleList([D2.jointConv, D2.logits])
        self.optimisersG = [blocks.adam(network, cfg.TRAIN.GENERATOR_LR) for network in allies]
        self.average = blocks.Average(self.netG)

    def step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        (D0, D1, D2), (parents, children) = self.netsD, self.counts
        child = batch["child"]
        parent = child // (children // parents)
        codes = F.one_hot(parent, parents).float(), F.one_hot(child, children).float()
        fakes, masked = self.netG(batch["z"], *codes)

        D0.zero_grad()
        (is_background, is_real), weights = D0(batch["scene"]), patch_weights(batch["box"])
        each = F.binary_cross_entropy(is_real, torch.ones_like(is_real), reduction="none")
        real = (weights * each).sum() / weights.sum().clamp(min=1)
        loss0 = self.background_weight * (real + bce(D0(fakes[0].detach())[1], 0))
        loss0 = loss0 + F.binary_cross_entropy(is_background, weights)
        loss0.backward()
        self.optimisersD[0].step()

        D2.zero_grad()
        loss2 = bce(D2(batch["real"])[1], 1) + bce(D2(fakes[2].detach())[1], 0)
        loss2.backward()
        self.optimisersD[1].step()

        for network in (self.netG, *self.netsD):
            network.zero_grad()
        is_background, is_real = D0(fakes[0])
        total = self.background_weight * bce(is_real, 1) + bce(is_background, 1)
        D1(fakes[1])  # The original makes this pass, and uses nothing of it.
        total = total + F.cross_entropy(D1(masked[0])[0], parent)
        total = total + bce(D2(fakes[2])[1], 1) + F.cross_entropy(D2(masked[1])[0], child)
        total.backward()
        for optimiser in self.optimisersG:
            optimiser.step()
        self.average.update()
        return {"D_loss0": loss0.detach(), "D_loss2": loss2.detach(), "G_loss": total.detach()}


def patch_weights(boxes: Tensor) -> Tensor:
    weights = torch.ones(len(boxes), 1, 24, 24)
    for cells, (x1, y1, x2, y2) in zip(weights, boxes.tolist(), strict=True):
        if x1 != x2 and y1 != y2:
            left, top = (max(0, math.ceil((edge - 34) / 4)) for edge in (x1, y1))
            cells[:, top : int(y2 // 4) + 1, left : int(x2 // 4) + 1] = 0
    return weights.to(boxes.device)


def make_step(cfg: Config) -> Callable[[], object]:
    if cfg.TREE.BASE_SIZE != 64:
        raise SystemExit("The original FineGAN has no other size than TREE.BASE_SIZE 64.")
    trainer, count = Trainer(cfg), cfg.TRAIN.BATCH_SIZE
    batch = {
        "z": torch.randn(count, cfg.GAN.Z_DIM),
        "child": torch.randint(cfg.FINE_GRAINED_CATEGORIES, (count,)),
        "real": 2 * torch.rand(count, 3, 128, 128) - 1,
        "scene": 2 * torch.rand(count, 3, 126, 126) - 1,
        "box": torch.tensor([[45.0, 45, 90, 80]] * count),
    }
    return lambda: trainer.step(batch)
