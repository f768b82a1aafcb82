"""Time a StackGAN++ preset's generator on the CPU, beside the original's.

python -m benchmarks.sampling birds_3stages
"""

import torch

from benchmarks.plain.stackgan2 import Generator
from benchmarks.race import Job, main
from ganstack.config import Config
from ganstack.nn.fold import fold_batch_norms
from ganstack.recipes.stackgan2.sampler import make_generator
from ganstack.runtime.allocator import keep_large_blocks


def ours(cfg: Config) -> Job:
    keep_large_blocks()
    generator, inputs = fold_batch_norms(make_generator(cfg)), _inputs(cfg)
    return torch.no_grad()(lambda: generator(*inputs, last_only=True))


def plain(cfg: Config) -> Job:
    generator, inputs = Generator(cfg).eval(), _inputs(cfg)
    return torch.no_grad()(lambda: generator(*inputs))


def _inputs(cfg: Config) -> list[torch.Tensor | None]:
    z, *text = (
        torch.randn(cfg.TRAIN.BATCH_SIZE, size)
        for size in (cfg.GAN.Z_DIM, cfg.TEXT.DIMENSION, cfg.GAN.EMBEDDING_DIM)
    )
    return [z, *(text if cfg.GAN.B_CONDITION else [None, None])]


if __name__ == "__main__":
    main(__doc__.splitlines()[0], ours, plain)
