"""The originals' blocks in stock layers, one layer for each of theirs, under their keys.

A module here is named after a recipe and offers `make_step(cfg)`. That builds the networks, the
optimisers and a random batch, and returns a function that does one iteration of the original's
loop. None of this shares code with the package.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class GLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        return x[:, :half] * torch.sigmoid(x[:, half:])


def conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


def conv4(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=False)


def leaky() -> nn.Module:
    return nn.LeakyReLU(0.2, inplace=True)


def same(inputs: int, outputs: int, gated: bool = True) -> nn.Sequential:
    wide = 2 * outputs if gated else outputs
    activation = GLU() if gated else nn.ReLU(inplace=True)
    return nn.Sequential(conv3(inputs, wide), nn.BatchNorm2d(wide), activation)


def up(inputs: int, outputs: int, gated: bool = True) -> nn.Sequential:
    return nn.Sequential(nn.Upsample(scale_factor=2), *same(inputs, outputs, gated))


def down(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv4(inputs, outputs), nn.BatchNorm2d(outputs), leaky())


def keep(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv3(inputs, outputs), nn.BatchNorm2d(outputs), leaky())


def head(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, 1, 4, stride=4), nn.Sigmoid(), nn.Flatten(0))


def tiled(code: Tensor, like: Tensor) -> Tensor:
    return code[:, :, None, None].repeat(1, 1, *like.shape[2:])


class Res(nn.Module):
    def __init__(self, width: int, gated: bool = True) -> None:
        super().__init__()
        self.block = nn.Sequential(
            *same(width, width, gated), conv3(width, width), nn.BatchNorm2d(width)
        )
        self.gated = gated

    def forward(self, x: Tensor) -> Tensor:
        y = self.block(x)
        y += x
        return y if self.gated else y.relu_()


class RGB(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.img = nn.Sequential(conv3(inputs, 3), nn.Tanh())

    def forward(self, x: Tensor) -> Tensor:
        return self.img(x)


class Conditioning(nn.Module):
    def __init__(self, text_dim: int, code_dim: int, gated: bool = True) -> None:
        super().__init__()
        self.fc = nn.Linear(text_dim, (4 if gated else 2) * code_dim)
        self.activation = GLU() if gated else nn.ReLU()

    def forward(self, embedding: Tensor, eps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mu, logvar = self.activation(self.fc(embedding)).chunk(2, 1)
        return mu + eps * (logvar / 2).exp(), mu, logvar


class Stem(nn.Sequential):
    """Gated. `widths` are those at 4 px and after each doubling."""

    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        size = 2 * widths[0] * 4 * 4
        self.fc = nn.Sequential(
            nn.Linear(inputs, size, bias=False),
            nn.BatchNorm1d(size),
            GLU(),
            nn.Unflatten(1, (-1, 4, 4)),
        )
        for i in range(1, len(widths)):
            self.add_module(f"upsample{i}", up(widths[i - 1], widths[i]))


class Trunk(nn.Module):
    """A picture to `channels` x 4 x 4. The originals start at 64 px; below, this mirrors ours."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.channels = (8 if size >= 64 else 4) * width
        stride = min(16, size // 4)
        width = 2 * self.channels // stride
        first = nn.Sequential(conv4(3, width), leaky())
        while width < self.channels:
            first.extend(down(width, 2 * width))
            width *= 2
        self.add_module(f"img_code_s{stride}", first)
        while size // stride > 4:
            stride *= 2
            self.add_module(f"img_code_s{stride}", down(width, 2 * width))
            width *= 2
        for i in range(1, (width // self.channels).bit_length()):
            self.add_module(f"img_code_s{stride}_{i}", keep(width, width // 2))
            width //= 2

    def features(self, x: Tensor) -> Tensor:
        for name, layer in self.named_children():
            if name.startswith("img_code_"):
                x = layer(x)
        return x


def bce(probabilities: Tensor, label: float) -> Tensor:
    return F.binary_cross_entropy(probabilities, torch.full_like(probabilities, label))


def kl(mu: Tensor, logvar: Tensor) -> Tensor:
    return -0.5 * (1 + logvar - mu**2 - logvar.exp()).mean()


def adam(network: nn.Module, rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), rate, betas=(0.5, 0.999))


class Average:
    """The moving average of a network's parameters."""

    def __init__(self, network: nn.Module) -> None:
        self.pairs = [(live.detach().clone(), live) for live in network.parameters()]

    @torch.no_grad()
    def update(self) -> None:
        for average, live in self.pairs:
            average.mul_(0.999).add_(live, alpha=0.001)
