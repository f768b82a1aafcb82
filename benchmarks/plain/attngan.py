"""AttnGAN as the original trains it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.plain import blocks, damsm
from benchmarks.plain.blocks import bce, tiled
from ganstack.config import Config


class Attention(nn.Module):
    def __init__(self, width: int, text_dim: int) -> None:
        super().__init__()
        self.conv_context = nn.Conv2d(text_dim, width, 1, bias=False)

    def forward(self, hidden: Tensor, words: Tensor, padding: Tensor) -> Tensor:
        pixels, keys = (
            hidden.flatten(2).mT.contiguous(),
            self.conv_context(words[..., None])[..., 0],
        )
        logits = torch.bmm(pixels, keys)
        rows = logits.flatten(0, 1).masked_fill_(padding.repeat(pixels.shape[1], 1), -torch.inf)
        attention = rows.softmax(1).view_as(logits).mT.contiguous()
        return torch.bmm(keys, attention).view_as(hidden)


class Stage(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        width = cfg.GAN.GF_DIM
        self.att = Attention(width, cfg.TEXT.EMBEDDING_DIM)
        self.residual = nn.Sequential(*(blocks.Res(2 * width) for _ in range(cfg.GAN.R_NUM)))
        self.upsample = blocks.up(2 * width, width)

    def forward(self, hidden: Tensor, words: Tensor, padding: Tensor) -> Tensor:
        return self.upsample(
            self.residual(torch.cat([hidden, self.att(hidden, words, padding)], 1))
        )


class Generator(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        gan, base, self.stages = cfg.GAN, cfg.TREE.BASE_SIZE, cfg.TREE.BRANCH_NUM
        self.ca_net = blocks.Conditioning(cfg.TEXT.EMBEDDING_DIM, gan.CONDITION_DIM)
        widths = [gan.GF_DIM * base // size for size in (4, 8, 16, 32, 64) if size <= base]
        self.h_net1 = blocks.Stem(gan.CONDITION_DIM + gan.Z_DIM, widths)
        for i in range(2, self.stages + 1):
            self.add_module(f"h_net{i}", Stage(cfg))
        self.outputs = [""] if gan.B_DCGAN else range(1, self.stages + 1)
        for i in self.outputs:
            self.add_module(f"img_net{i}", blocks.RGB(gan.GF_DIM))

    def forward(
        self, batch: dict[str, Tensor], words: Tensor, sentence: Tensor
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        code, mu, logvar = self.ca_net(sentence, batch["eps"])
        padding = batch["tokens"][:, : words.shape[2]] == 0
        hidden = [self.h_net1(torch.cat([code, batch["z"]], 1))]
        for i in range(2, self.stages + 1):
            hidden.append(self.get_submodule(f"h_net{i}")(hidden[-1], words, padding))
        pairs = zip(self.outputs, hidden[-len(self.outputs) :], strict=True)
        return [self.get_submodule(f"img_net{i}")(h) for i, h in pairs], mu, logvar


class Discriminator(blocks.Trunk):
    def __init__(self, cfg: Config, size: int) -> None:
        super().__init__(size, cfg.GAN.DF_DIM)
        joint = blocks.keep(self.channels + cfg.TEXT.EMBEDDING_DIM, self.channels)
        self.COND_DNET = nn.ModuleDict(
            {"jointConv": joint, "outlogits": blocks.head(self.channels)}
        )
        alone = {} if cfg.GAN.B_DCGAN else {"outlogits": blocks.head(self.channels)}
        self.UNCOND_DNET = nn.ModuleDict(alone)

    def conditional(self, x: Tensor, sentence: Tensor) -> Tensor:
        return self.COND_DNET.outlogits(
            self.COND_DNET.jointConv(torch.cat([x, tiled(sentence, x)], 1))
        )

    def terms(self, x: Tensor, sentence: Tensor, label: float) -> list[Tensor]:
        alone = [head(x) for head in self.UNCOND_DNET.values()]
        return [bce(p, label) for p in (self.conditional(x, sentence), *alone)]


class Trainer:
    def __init__(self, cfg: Config, text_encoder: nn.Module, image_encoder: nn.Module) -> None:
        self.cfg = cfg
        self.text_encoder = text_encoder.eval().requires_grad_(False)
        self.image_encoder = image_encoder.eval().requires_grad_(False)
        sizes = [cfg.TREE.BASE_SIZE << i for i in range(cfg.TREE.BRANCH_NUM)]
        self.sizes = sizes[-1:] if cfg.GAN.B_DCGAN else sizes
        self.netG = Generator(cfg)
        self.netsD = [Discriminator(cfg, size) for size in self.sizes]
        self.optimiserG = blocks.adam(self.netG, cfg.TRAIN.GENERATOR_LR)
        self.optimisersD = [blocks.adam(D, cfg.TRAIN.DISCRIMINATOR_LR) for D in self.netsD]
        self.average = blocks.Average(self.netG)

    def step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        words, sentence = self.text_encoder(batch["tokens"], batch["lengths"])
        fakes, mu, logvar = self.netG(batch, words, sentence)
        losses = {}
        for i, (D, optimiser) in enumerate(zip(self.netsD, self.optimisersD, strict=True)):
            D.zero_grad()
            real, fake = D.features(batch[f"real.{i}"]), D.features(fakes[i].detach())
            on_real, on_others = D.terms(real, sentence, 1), D.terms(fake, sentence, 0)
            on_others.append(bce(D.conditional(real[:-1], sentence[1:]), 0))
            loss = sum(on_real) / len(on_real) + sum(on_others) / len(on_others)
            loss.backward()
            optimiser.step()
            losses[f"errD{i}"] = loss.detach()

        self.netG.zero_grad()
        total = blocks.kl(mu, logvar)
        for D, fake in zip(self.netsD, fakes, strict=True):
            total = total + sum(D.terms(D.features(fake), sentence, 1))
        seen = self.image_encoder(fakes[-1])
        matching = damsm.matching_loss(self.cfg, seen, (words, sentence), batch)
        total = total + self.cfg.TRAIN.SMOOTH.LAMBDA * matching
        total.backward()
        self.optimiserG.step()
        self.average.update()
        return losses | {"errG_total": total.detach()}


def make_step(cfg: Config) -> Callable[[], object]:
    damsm.require_original_encoders(cfg)
    trainer = Trainer(cfg, damsm.TextEncoder(cfg, damsm.VOCABULARY), damsm.ImageEncoder(cfg))
    batch, count = damsm.random_captions(cfg), cfg.TRAIN.BATCH_SIZE
    batch["z"] = torch.randn(count, cfg.GAN.Z_DIM)
    batch["eps"] = torch.randn(count, cfg.GAN.CONDITION_DIM)
    for i, size in enumerate(trainer.sizes):
        batch[f"real.{i}"] = 2 * torch.rand(count, 3, size, size) - 1
    return lambda: trainer.step(batch)
