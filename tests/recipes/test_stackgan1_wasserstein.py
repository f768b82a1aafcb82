"""The Wasserstein form, on red and blue squares."""

import pytest
import torch
from PIL import Image

from ganstack.config import entries_of
from ganstack.data.loader import stream
from ganstack.data.sources import open_dataset
from ganstack.inference.sampler import Prompt
from ganstack.recipes import configure
from ganstack.recipes.stackgan1.sampler import run_generator
from ganstack.recipes.stackgan1.trainer import make_trainer
from ganstack.training.average import batch_norms
from ganstack.training.context import Context
from ganstack.training.step import take_step
from tests.support.golden import record_gradients
from tests.support.runs import tiny_config


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    folder = tmp_path_factory.mktemp("squares")
    for number, colour in enumerate(["red", "blue"] * 8):
        (folder / colour).mkdir(exist_ok=True)
        Image.new("RGB", (20, 20), colour).save(folder / colour / f"{number}.png")
        (folder / colour / f"{number}.txt").write_text(f"a {colour} square")
    return open_dataset(folder)


def start(data, overrides=None):
    settings = {"TRAIN.WASSERSTEIN": True, "STAGE": 1, "IMSIZE": 16, "TRAIN.COEFF.KL": 0}
    settings |= {"TRAIN.BATCH_SIZE": 16, "TRAIN.LR_DECAY_EPOCH": 600} | (overrides or {})
    cfg = configure(entries_of(tiny_config("stackgan1", settings), "test"))
    torch.manual_seed(0)
    trainer = make_trainer(Context(cfg, data, torch.device("cpu")))
    trainer.load_originals()
    return trainer


def batch(trainer):
    return trainer.ctx.loader(trainer.fields, "test").batch(trainer.ctx.step)


def train(trainer, steps):
    return [take_step(trainer.ctx, trainer.phases()[0], batch(trainer)) for _ in range(steps)]


def test_the_generator_only_ever_meets_a_clipped_critic(squares):
    trainer, largest = start(squares), []

    def measure(*_):
        largest.append(max(p.abs().max().item() for p in trainer.netD.parameters()))

    measure()
    trainer.netD.register_forward_pre_hook(measure)
    train(trainer, 2)
    measure()
    assert largest == pytest.approx([0.01] * 4)
    assert {type(u.optimiser) for u in trainer.ctx.updates.values()} == {torch.optim.RMSprop}


def test_the_losses_of_stage_two_are_differences_of_mean_scores(squares):
    settings = {"STAGE": 2, "IMSIZE": 64, "TRAIN.WEIGHT_CLIP": 1, "TRAIN.COEFF.KL": 2}
    trainer = start(squares, settings | {"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0})
    inputs, D = batch(trainer), trainer.netD
    losses = trainer.step(inputs)
    [_, fakes], mu, _ = run_generator(trainer.netG, inputs)
    real, wrong, fake = D(inputs["real"], mu), D(inputs["real"], mu[inputs["other"]]), D(fakes, mu)
    gap = (fake["cond"] + wrong["cond"]) / 2 - real["cond"] + fake["uncond"] - real["uncond"]
    torch.testing.assert_close(losses["D_loss"], gap.mean())
    total = 2 * losses["KL_loss"] - (fake["cond"] + fake["uncond"]).mean()
    torch.testing.assert_close(losses["G/total"], total)


@pytest.mark.parametrize("pairs", ["captions", "next"])
def test_a_joint_norm_changes_only_the_batch_statistics(squares, pairs):
    settings = {"GAN.UNCOND_HEAD": True, "TRAIN.WRONG_PAIRS": pairs, "TRAIN.WEIGHT_CLIP": 1}
    trainers = [start(squares, settings | {"TRAIN.JOINT_NORM": joint}) for joint in (False, True)]
    inputs = batch(trainers[0])
    [fakes], mu, _ = run_generator(trainers[0].netG, inputs)
    for trainer in trainers:
        trainer.netD.eval()
    apart, together = (trainer.discriminate(inputs, fakes, mu) for trainer in trainers)
    assert list(together[0]) == ["cond", "uncond"]
    torch.testing.assert_close(together, apart, atol=1e-6, rtol=1e-4)

    # Statistics of their own hide from the critic that the fakes have too little contrast.
    gaps = []
    for trainer in trainers:
        for norm in batch_norms(trainer.netD.train()):
            norm.eps = 1e-12  # All that would otherwise depend on the scale.
        real, _, faint = trainer.discriminate(inputs, inputs["real"] / 2, mu)
        gaps.append((real["uncond"] - faint["uncond"]).abs().max())
    assert gaps[0] < gaps[1] / 100


def test_the_critic_comes_to_prefer_real_pairs_to_a_frozen_generators(squares):
    for losses in train(start(squares, {"TRAIN.GENERATOR_LR": 0}), 15)[-5:]:
        on_real, on_fake = -losses["D_loss_real"], losses["D_loss_fake"]
        assert on_real > on_fake


def test_without_kl_the_critic_alone_teaches_each_class_its_colour(squares):
    settings = {"TRAIN.GENERATOR_LR": 5e-3, "TRAIN.DISCRIMINATOR_LR": 2e-3, "GAN.DF_DIM": 4}
    trainer = start(squares, settings | {"GAN.CONDITION_DIM": 16})
    gradients = record_gradients(trainer.ctx)
    train(trainer, 120)
    assert all(gradient.any() for gradient in gradients["G"]["G"].values())
    sampler = trainer.trained()
    for colour, sign in (("red", 1), ("blue", -1)):
        red, _, blue = sampler.draw([Prompt(f"a {colour} square")] * 16, stream(0)).mean((2, 3)).T
        assert (sign * (red - blue) > 0).all()
