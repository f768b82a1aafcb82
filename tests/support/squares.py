"""A small StyleGAN2 run that has learnt all the built-in squares, and a judge of its pictures.

`python -m tests.support.squares` trains it again.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import ganstack
from ganstack.data.squares import COLOURS, Square
from ganstack.inference.sampler import Prompt
from ganstack.recipes.loading import load_trained
from ganstack.storage.run_folder import RunFolder

RUN = Path(__file__).parents[1] / "stored" / "squares"
SHARED = {
    "RECIPE": "stylegan2",
    "SEED": 1,
    "WORKERS": 0,
    "CUDA": False,
    "DATA.FLIP": False,
    "GAN.MAPPING_RATE": 0.3,
    "TRAIN.BATCH_SIZE": 16,
    "TRAIN.STYLE_MIXING": 0,
    "TRAIN.COEFF.PATH_LENGTH": 0,
    "TRAIN.COEFF.R1": 0.1,
    "TRAIN.EMA.RAMP": 0.04,
    "SCORE.FEATURES": "pixels",
    "SCORE.SAMPLES": 8,
}


def write_squares(folder, colour, xs, ys, count=10, seed=0):
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    for number in range(count):
        x, y, size = (int(rng.choice(each)) for each in (xs, ys, (8, 10, 12)))
        Square(x, y, size, colour).picture().save(folder / f"{number}.png")
    return folder


@torch.no_grad()
def drawn_squares(model, count=256):
    """Each sample's colour and the x and y of its centre from 0 to 1. A blank has no colour."""
    levels = (load_trained(model).draw([Prompt()] * count, np.random.default_rng(0)) + 1) * 127.5
    lit = (levels.amax(1) > 110).float()
    area = lit.sum((1, 2)).clamp(min=1)
    means = (levels * lit[:, None]).sum((2, 3)) / area[:, None]
    nearest = torch.cdist(means, torch.tensor([*COLOURS.values()]).float()).argmin(1)
    colours = np.where((area >= 4) & (area <= 81), np.array([*COLOURS])[nearest], "")
    places = (torch.arange(16) + 0.5) / 16
    return colours, *((lit.sum(axis) @ places / area).numpy() for axis in (1, 2))


if __name__ == "__main__":
    keys = {"DATA_DIR": "builtin:squares", "IMSIZE": 16, "TRAIN.MAX_STEPS": 2000}
    keys |= {"GAN.GF_DIM": 12, "GAN.DF_DIM": 8, "GAN.MAX_DIM": 20, "GAN.MAPPING_LAYERS": 2}
    keys |= {"GAN.Z_DIM": 8, "GAN.W_DIM": 32, "TRAIN.GENERATOR_LR": 0.02}
    keys |= {"TRAIN.DISCRIMINATOR_LR": 0.01, "TRAIN.COEFF.RECONSTRUCTION": 300}
    with TemporaryDirectory() as folder:
        run = RunFolder(ganstack.train(SHARED | keys, output_dir=Path(folder, "run")))
        (kept := RunFolder(RUN)).weights.mkdir(parents=True, exist_ok=True)
        shutil.copy(run.config, kept.config)
        shutil.copy(run.latest_model(), kept.weights)
        # Tuning reads only the discriminator.
        state = torch.load(run.checkpoints()[-1], weights_only=True)
        state |= {"networks": {"D": state["networks"]["D"]}, "averages": {}, "optimisers": {}}
        torch.save(state, kept.weights / run.checkpoints()[-1].name)
