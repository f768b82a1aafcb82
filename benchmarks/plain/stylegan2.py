"""StyleGAN2 as the paper writes it: weights for each picture, in one grouped convolution.

The `stylegan2_pytorch` package refuses to be imported without a GPU, so this stands in for it. The
step makes the same passes as ours, and the networks have the same weights under the same names.
"""

from collections.abc import Callable
from itertools import count, pairwise
from math import sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.plain.blocks import Average
from ganstack.config import Config


def act(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2) * sqrt(2)


def unit(x: Tensor) -> Tensor:
    return x / (x.square().mean(1, keepdim=True) + 1e-8).sqrt()


def widths(size: int, width: int, widest: int) -> list[int]:
    return [min(widest, width * size >> level) for level in range(2, size.bit_length())]


class Blur(nn.Module):
    def __init__(self, channels: int, gain: float = 1) -> None:
        super().__init__()
        taps = torch.tensor([1, 3, 3, 1]) / 8
        self.register_buffer("kernel", gain * taps.outer(taps).repeat(channels, 1, 1, 1), False)

    def forward(self, x: Tensor, padding: int, stride: int = 1) -> Tensor:
        return F.conv2d(x, self.kernel, None, stride, padding, groups=x.shape[1])

    def up(self, x: Tensor) -> Tensor:
        return F.conv_transpose2d(x, self.kernel, None, 2, 1, groups=x.shape[1])


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, rate: float = 1, bias: float = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias, self.rate = nn.Parameter(torch.full((outputs,), bias / rate)), rate

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight * (self.rate / sqrt(x.shape[1])), self.bias * self.rate)


class Conv(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor, stride: int = 1, padding: int = 0) -> Tensor:
        return F.conv2d(x, self.weight / sqrt(self.weight[0].numel()), self.bias, stride, padding)


class StyleLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, w_dim: int, up: bool) -> None:
        super().__init__()
        self.style, self.blur = Linear(w_dim, inputs, bias=1), Blur(outputs, 4) if up else None
        self.weight = nn.Parameter(torch.randn(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.noise_strength = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor, w: Tensor, noise: Tensor) -> Tensor:
        batch, weight = len(x), self.weight / sqrt(self.weight[0].numel())
        weights = weight * self.style(w)[:, None, :, None, None]
        weights = weights * (weights.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
        x = x.flatten(0, 1)[None]
        if self.blur:
            y = F.conv_transpose2d(x, weights.transpose(1, 2).flatten(0, 1), None, 2, groups=batch)
            y = self.blur(y[0].unflatten(0, (batch, -1)), 1)
        else:
            y = F.conv2d(x, weights.flatten(0, 1), padding=1, groups=batch)
            y = y[0].unflatten(0, (batch, -1))
        return act(y + self.noise_strength * noise + self.bias[:, None, None])


class ToRGB(nn.Module):
    def __init__(self, inputs: int, w_dim: int) -> None:
        super().__init__()
        self.style = Linear(w_dim, inputs, bias=1)
        self.weight, self.bias = nn.Parameter(torch.randn(3, inputs)), nn.Parameter(torch.zeros(3))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        weights = self.weight / sqrt(x.shape[1]) * self.style(w)[:, None]
        y = F.conv2d(x.flatten(0, 1)[None], weights.flatten(0, 1)[..., None, None], groups=len(x))
        return y[0].unflatten(0, (-1, 3)) + self.bias[:, None, None]


class Mapping(nn.Module):
    def __init__(self, cfg: Config, condition_dim: int) -> None:
        super().__init__()
        gan = cfg.GAN
        self.embedding = nn.Linear(condition_dim, gan.W_DIM) if condition_dim else None
        dims = [gan.Z_DIM + gan.W_DIM * bool(condition_dim)] + [gan.W_DIM] * gan.MAPPING_LAYERS
        self.layers = nn.ModuleList(Linear(*pair, gan.MAPPING_RATE) for pair in pairwise(dims))

    def forward(self, z: Tensor, condition: Tensor | None) -> Tensor:
        x = torch.cat([unit(z), unit(self.embedding(condition))], 1) if self.embedding else unit(z)
        for layer in self.layers:
            x = act(layer(x))
        return x


class Synthesis(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        channels, w_dim = widths(cfg.IMSIZE, cfg.GAN.GF_DIM, cfg.GAN.MAX_DIM), cfg.GAN.W_DIM
        self.constant = nn.Parameter(torch.randn(1, channels[0], 4, 4))
        pairs = pairwise(each for each in channels for _ in range(2))
        self.layers = nn.ModuleList(
            StyleLayer(*pair, w_dim, up=number % 2 == 1) for number, pair in enumerate(pairs)
        )
        self.to_rgb, self.blur = nn.ModuleList(ToRGB(each, w_dim) for each in channels), Blur(3, 4)

    def forward(self, ws: Tensor, noise: list[Tensor]) -> Tensor:
        x = self.layers[0](self.constant.repeat(len(ws), 1, 1, 1), ws[:, 0], noise[0])
        picture = self.to_rgb[0](x, ws[:, 1])
        for level in range(1, len(self.to_rgb)):
            for slot in (2 * level - 1, 2 * level):
                x = self.layers[slot](x, ws[:, slot], noise[slot])
            picture = self.blur.up(picture) + self.to_rgb[level](x, ws[:, 2 * level + 1])
        return picture


class DownBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = Conv(inputs, inputs, 3), Conv(inputs, outputs, 3)
        self.skip, self.blur = Conv(inputs, outputs, 1, bias=False), Blur(inputs)

    def forward(self, x: Tensor) -> Tensor:
        main = act(self.second(self.blur(act(self.first(x, padding=1)), 2), stride=2))
        return (main + self.skip(self.blur(x, 1, stride=2))) / sqrt(2)


class Discriminator(nn.Module):
    def __init__(self, cfg: Config, condition_dim: int) -> None:
        super().__init__()
        channels = widths(cfg.IMSIZE, cfg.GAN.DF_DIM, cfg.GAN.MAX_DIM)[::-1]
        last, blocks = channels[-1], [DownBlock(*pair) for pair in pairwise(channels)]
        self.trunk = nn.Sequential(Conv(3, channels[0], 1), *blocks)
        self.head = nn.Sequential(Conv(last + 1, last, 3), nn.Flatten(), Linear(16 * last, last))
        self.out = Linear(last, 1)
        if condition_dim:
            self.embedding, self.projection = nn.Linear(condition_dim, last), Linear(last, last)

    def forward(self, images: Tensor, condition: Tensor | None) -> Tensor:
        x = self.trunk[1:](act(self.trunk[0](images)))
        groups = x.unflatten(0, (-1, min(4, len(x))))
        deviation = (groups.var(1, correction=0) + 1e-8).sqrt().mean((1, 2, 3))
        channel = deviation[:, None, None, None, None].expand_as(groups[:, :, :1]).flatten(0, 1)
        x = act(self.head[1:](act(self.head[0](torch.cat([x, channel], 1), padding=1))))
        if condition is None:
            return self.out(x)[:, 0]
        agreement = (self.projection(x) * unit(self.embedding(condition))).sum(1)
        return self.out(x)[:, 0] + agreement / sqrt(x.shape[1])


class Trainer:
    """The non-saturating loss, with lazy R1 and path length."""

    def __init__(self, cfg: Config) -> None:
        self.train, dim = cfg.TRAIN, cfg.TEXT.DIMENSION * (cfg.GAN.CONDITION == "text")
        self.G = nn.ModuleDict({"mapping": Mapping(cfg, dim), "synthesis": Synthesis(cfg)})
        self.D, self.average = Discriminator(cfg, dim), Average(self.G)
        self.slots = len(self.G.synthesis.layers) + 1
        self.optimiserG = _adam(self.G, self.train.GENERATOR_LR, self.train.PATH_LENGTH_INTERVAL)
        self.optimiserD = _adam(self.D, self.train.DISCRIMINATOR_LR, self.train.PENALTY_INTERVAL)
        self.steps, self.mean_length = count(), torch.zeros(())

    def step(self, real: Tensor, z: Tensor, cut: Tensor, condition: Tensor | None) -> None:
        D, step, weights = self.D, next(self.steps), self.train.COEFF
        fake = self._draw(self._styles(z, cut, condition))
        loss = F.softplus(-D(real, condition)) + F.softplus(D(fake.detach(), condition))
        _descend(self.optimiserD, loss)
        D.requires_grad_(False)
        _descend(self.optimiserG, F.softplus(-D(fake, condition)))
        D.requires_grad_(True)

        if weights.R1 and step % (interval := self.train.PENALTY_INTERVAL) == 0:
            real = real.detach().requires_grad_()
            [slope] = torch.autograd.grad(D(real, condition).sum(), real, create_graph=True)
            _descend(self.optimiserD, interval * weights.R1 / 2 * slope.square().sum((1, 2, 3)))
        if weights.PATH_LENGTH and step % (interval := self.train.PATH_LENGTH_INTERVAL) == 0:
            ws = self._styles(z, cut, condition)[: len(z) // 2]
            fake = self._draw(ws)
            along = (fake * torch.randn_like(fake)).sum() / fake.shape[-1]
            [slope] = torch.autograd.grad(along, ws, create_graph=True)
            lengths = slope.square().sum(2).mean(1).sqrt()
            self.mean_length.lerp_(lengths.detach().mean(), 0.01)
            penalty = weights.PATH_LENGTH * (lengths - self.mean_length).square()
            _descend(self.optimiserG, interval * penalty)
        self.average.update()

    def _styles(self, z: Tensor, cut: Tensor, condition: Tensor | None) -> Tensor:
        first, second = (self.G.mapping(each, condition)[:, None] for each in z.unbind(1))
        return torch.where(torch.arange(self.slots)[:, None] < cut[:, None, None], first, second)

    def _draw(self, ws: Tensor) -> Tensor:
        sides = [4 << (slot + 1) // 2 for slot in range(self.slots - 1)]
        return self.G.synthesis(ws, [torch.randn(len(ws), 1, side, side) for side in sides])


def _adam(network: nn.Module, rate: float, interval: int) -> torch.optim.Adam:
    share = interval / (interval + 1)
    return torch.optim.Adam(network.parameters(), share * rate, (0.0, 0.99**share))


def _descend(optimiser: torch.optim.Adam, losses: Tensor) -> None:
    optimiser.zero_grad()
    losses.mean().backward()
    optimiser.step()


def make_step(cfg: Config) -> Callable[[], object]:
    trainer, batch = Trainer(cfg), cfg.TRAIN.BATCH_SIZE
    real = 2 * torch.rand(batch, 3, cfg.IMSIZE, cfg.IMSIZE) - 1
    z, cut = torch.randn(batch, 2, cfg.GAN.Z_DIM), torch.randint(1, trainer.slots, [batch])
    condition = torch.randn(batch, cfg.TEXT.DIMENSION) if cfg.GAN.CONDITION == "text" else None
    return lambda: trainer.step(real, z, cut, condition)
