"""Both stages of StackGAN against the original's own outputs, through the fast layers."""

import pytest
import torch

from benchmarks.plain import stackgan1 as plain
from ganstack.data.sources import open_dataset
from ganstack.legacy.pth import load_original
from ganstack.recipes.loading import load_trained
from ganstack.recipes.stackgan1.sampler import run_generator
from tests.support.golden import Golden, record_gradients
from tests.support.runs import write_stackgan_layout


@pytest.fixture(params=["stackgan1_stage1", "stackgan1_stage2"])
def case(request, monkeypatch):
    golden = Golden(request.param)
    monkeypatch.chdir(golden.folder)
    return golden


@pytest.fixture
def trainer(case, tmp_path):
    data = open_dataset(write_stackgan_layout(tmp_path, dimension=12))
    trainer = case.trainer({"TRAIN.WRONG_PAIRS": "next"}, data)
    if trainer.cfg.STAGE == 2:
        trainer.netG.STAGE1_G.train()  # As the original leaves it.
    return trainer


@pytest.fixture
def batch(case):
    inputs = {name.removeprefix("in."): case[name] for name in case.names("in.")}
    return inputs | {"real": case.pictures("in.real", case.config().IMSIZE)}


def test_a_checkpoint_draws_the_originals_pictures(case, batch):
    sampler = load_trained(case.folder / "netG_epoch_10.pth", case.config())
    for name, image in zip(sorted(case.names("eval.image")), sampler.stages(batch), strict=True):
        case.check_image(name, image)


@torch.no_grad()
def test_networks_give_the_originals_outputs(case, trainer, batch):
    fakes, mu, logvar = run_generator(trainer.netG, batch)
    case.check_values("mu", mu)
    case.check_values("logvar", logvar)
    for name, image in zip(sorted(case.names("train.image")), fakes, strict=True):
        case.check_image(name, image)

    D, real = trainer.netD, batch["real"]
    scores = {"eval": D.eval()(real, mu), "real": D.train()(real, mu), "fake": D(fakes[-1], mu)}
    [scores["wrong"]] = D.scores([D.encode_img(real)[:-1]], [mu[1:]])
    for name in case.names("prob."):
        *_, kind, head = name.split(".")
        case.check_values(name, scores[kind][head].sigmoid())


def test_a_step_gives_the_originals_losses_and_gradients(case, trainer, batch):
    gradients = record_gradients(trainer.ctx)
    losses = trainer.step(batch)
    losses |= {"errG_total": losses["G/total"], "D/wrong_cond": losses["D_loss_wrong"]}

    for name in case.names("loss."):
        case.check_loss(name, losses[name.removeprefix("loss.")])
    for name in case.names("bce."):
        _, network, *term = name.split(".")
        case.check_loss(name, losses[f"{network[0].upper()}/{'_'.join(term)}"])
    tolerance = 1e-2 if trainer.cfg.STAGE == 1 else 3e-2
    case.check_gradients("d0", gradients["D"]["D"], tolerance)
    case.check_gradients("g", gradients["G"]["G"], tolerance)
    assert len(gradients["G"]["G"]) == len(case.names("gradnorm.g."))
    assert not gradients["G"]["D"], "G's update must not compute D's weight gradients"


def test_the_benchmarks_plain_form_gives_the_originals_losses(case, batch):
    trainer = plain.Trainer(case.config({"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0}))
    load_original(trainer.netG, case.folder / "netG_epoch_10.pth")
    load_original(trainer.netD, case.folder / "netD_epoch_last.pth")
    for tag, loss in trainer.step(batch).items():
        case.check_loss(f"loss.{tag}", loss)
