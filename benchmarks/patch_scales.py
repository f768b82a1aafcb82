"""What FineGAN's larger patches can see, and its smaller ones cannot.

python -m benchmarks.patch_scales

The two discriminators of the background train alone. A real scene has two dots of one colour, and
a fake has two of unlike colours. No small patch holds both dots.
"""

import argparse

import numpy as np
import torch
from matplotlib.colors import hsv_to_rgb
from torch import Tensor

from ganstack.config import entries_of
from ganstack.recipes import configure
from ganstack.recipes.dry_run import DryRun
from ganstack.recipes.finegan.networks import PatchD
from ganstack.recipes.finegan.trainer import FineGAN_trainer

_BATCH = 4


def dots(rng: np.random.Generator, size: int, count: int, *, alike: bool) -> Tensor:
    """Square dots side by side on grey. In a scene of 250 px they are 12 px wide, and 50 px apart.

    Each dot's hue is uniform, in real scenes and in fakes. Unlike hues differ by 60° or more.
    """
    apart, side = round(size / 5), round(size / 20.5)
    hues = rng.random((count, 1)) + [0, not alike] * rng.uniform(1 / 6, 5 / 6, (count, 1))
    colours = 2 * hsv_to_rgb(np.stack(np.broadcast_arrays(hues % 1, 1, 1), 2)) - 1
    scenes = np.zeros((count, 3, size, size), np.float32)
    for scene, pair in zip(scenes, colours, strict=True):
        left, top = rng.integers(side, [size - apart - 2 * side, size - 2 * side])
        for x, colour in zip((left, left + apart), pair, strict=True):
            scene[:, top : top + side, x : x + side] = colour[:, None, None]
    return torch.from_numpy(scenes)


@torch.no_grad()
def accuracy(critic: PatchD, size: int, count: int) -> float:
    """On `count` new scenes of each kind, by the mean logit over the whole scene.

    Most cells see no dot, so the threshold is the median score of other scenes.
    """

    def scores(seed: int, count: int, *, alike: bool) -> Tensor:
        rng = np.random.default_rng([seed, alike])
        batches = (dots(rng, size, 10, alike=alike) for _ in range(count // 10))
        return torch.cat([critic(scenes)[1].mean((1, 2, 3)) for scenes in batches])

    threshold = torch.cat([scores(1, count // 2, alike=each) for each in (True, False)]).median()
    right = [(scores(2, count, alike=each) > threshold) == each for each in (True, False)]
    return float(torch.cat(right).float().mean())


def train_on_dots(base_size: int, steps: int) -> FineGAN_trainer:
    settings = {
        "RECIPE": "finegan",
        "SEED": 0,
        "WORKERS": 0,
        "TREE": {"BASE_SIZE": base_size},
        "GAN": {"PATCH_SCALES": 2, "GF_DIM": 4, "DF_DIM": 8, "Z_DIM": 1, "R_NUM": 0},
        "TRAIN": {"BATCH_SIZE": 2, "DISCRIMINATOR_LR": 2e-3},
    }
    trainer = DryRun(configure(entries_of(settings, "the benchmark")), torch.device("cpu")).trainer
    assert isinstance(trainer, FineGAN_trainer)
    rng, no_boxes = np.random.default_rng(0), torch.zeros(_BATCH, 4)
    for _ in range(steps):
        real, fake = (dots(rng, trainer.cfg.scene_size, _BATCH, alike=a) for a in (True, False))
        with trainer.ctx.update("D0") as update:
            update.backward(trainer.background_losses(real, no_boxes, fake)["D_loss0"])
    return trainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    trainer = train_on_dots(128, parser.parse_args().steps)
    for critic in trainer.critics.values():
        right = accuracy(critic, trainer.cfg.scene_size, 200)
        print(f"Patches of {critic.field} px tell {right:.1%} of 400 scenes right")


if __name__ == "__main__":
    main()
