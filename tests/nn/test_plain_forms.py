"""The benchmarks' plain StackGAN++ is the original, and its networks are the size of ours."""

import pytest
import torch

from benchmarks.plain.stackgan2 import Trainer
from ganstack.config import find_config, read_entries
from ganstack.recipes import configure
from ganstack.recipes.stackgan2.networks import discriminator
from ganstack.recipes.stackgan2.sampler import make_generator
from tests.support.golden import Golden


@pytest.mark.parametrize("name", ["stackgan2", "stackgan2_uncond"])
def test_the_plain_step_gives_the_originals_losses_and_gradients(name):
    case = Golden(name)
    trainer = Trainer(case.config({"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0}))
    files = ["netG_2000.pth", "netD0.pth", "netD1.pth", "netD2.pth"]
    for network, file in zip([trainer.netG, *trainer.netsD], files, strict=True):
        state = torch.load(case.folder / file, "cpu", weights_only=True)
        network.load_state_dict({key.removeprefix("module."): state[key] for key in state})
    batch = {key.removeprefix("in."): case[key] for key in case.names("in.")}
    for kind in batch.keys() & {"real", "wrong"}:
        batch |= {f"{kind}.{i}": case.pictures(f"in.{kind}", 64 << i) for i in range(3)}

    losses = trainer.step(batch)

    for tag in ("D_loss0", "D_loss1", "D_loss2", "G_loss"):
        case.check_loss(f"loss.{tag}", losses[tag])
    case.check_gradients("g", {key: p.grad for key, p in trainer.netG.named_parameters()})


def test_at_small_sizes_the_plain_networks_take_our_weights():
    cfg = configure(read_entries(find_config("demo")))
    plain = Trainer(cfg)
    plain.netG.load_state_dict(make_generator(cfg).state_dict())
    for size, network in zip(plain.sizes, plain.netsD, strict=True):
        ours = discriminator(size, cfg.GAN.DF_DIM, cfg.GAN.EMBEDDING_DIM)
        network.load_state_dict(ours.state_dict())
        image, code = torch.randn(2, 3, size, size), torch.randn(2, cfg.GAN.EMBEDDING_DIM)
        torch.testing.assert_close([x.sigmoid() for x in ours(image, code)], network(image, code))
