"""StackGAN++ against the original's own outputs, through the fast layers."""

import pytest
import torch

from ganstack.data.sources import open_dataset
from ganstack.recipes.loading import load_trained
from ganstack.recipes.stackgan2.sampler import run_generator
from tests.support.golden import Golden, record_gradients
from tests.support.runs import write_stackgan_layout

SIZES = (64, 128, 256)


@pytest.fixture(params=["stackgan2", "stackgan2_uncond"])
def case(request, monkeypatch):
    golden = Golden(request.param)
    monkeypatch.chdir(golden.folder)
    return golden


@pytest.fixture
def trainer(case, tmp_path):
    data = open_dataset(write_stackgan_layout(tmp_path, dimension=12))
    return case.trainer({"TRAIN.WRONG_PAIRS": "pictures"}, data)


@pytest.fixture
def batch(case):
    inputs = {name.removeprefix("in."): case[name] for name in case.names("in.")}
    for kind in inputs.keys() & {"real", "wrong"}:
        inputs |= {f"{kind}.{i}": case.pictures(f"in.{kind}", size) for i, size in enumerate(SIZES)}
    return inputs


def test_a_checkpoint_draws_the_originals_pictures(case, batch):
    sampler = load_trained(case.folder / "netG_2000.pth", case.config())
    for i, image in enumerate(sampler.stages(batch)):
        case.check_image(f"eval.image{i}", image)
    case.check_image("eval.image2", sampler(batch))


@torch.no_grad()
def test_networks_give_the_originals_outputs(case, trainer, batch):
    fakes, mu, logvar = run_generator(trainer.netG, batch)
    heads = ["uncond"] if mu is None else ["cond", "uncond"]
    if mu is not None:
        case.check_values("mu", mu)
        case.check_values("logvar", logvar)
    for i, D in enumerate(trainer.netsD):
        case.check_image(f"train.image{i}", fakes[i])
        images = {"eval": batch[f"real.{i}"], "real": batch[f"real.{i}"], "fake": fakes[i]}
        images |= {} if mu is None else {"wrong": batch[f"wrong.{i}"]}
        for kind, image in images.items():
            for head, logits in zip(heads, D.train(kind != "eval")(image, mu), strict=True):
                case.check_values(f"prob.d{i}.{kind}.{head}", logits.sigmoid())


def test_a_step_gives_the_originals_losses_and_gradients(case, trainer, batch):
    gradients = record_gradients(trainer.ctx)
    losses = trainer.step(batch)

    for name in case.names("loss."):
        case.check_loss(name, losses[name.removeprefix("loss.")])
    for name in case.names("bce."):
        _, network, *term = name.split(".")
        tag = f"{network.upper()}/{'_'.join(term)}"
        case.check_loss(name, losses[tag] if tag in losses else losses[f"G_loss{network[1]}"])
    for name in ("G", "D0", "D1", "D2"):
        case.check_gradients(name.lower(), gradients[name][name])
    assert not gradients["G"]["D2"], "G's update must not compute D's weight gradients"
