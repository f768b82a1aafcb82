"""AttnGAN against the original's own outputs, through the fast layers."""

import pytest
import torch

from benchmarks.plain import attngan as plain
from benchmarks.plain.damsm import TextEncoder
from ganstack.data.loader import stream
from ganstack.inference.sampler import Prompt
from ganstack.recipes.damsm.model import encode_captions
from ganstack.recipes.loading import load_trained
from tests.support.attngan import (
    LinearEncoder,
    captions_in,
    golden_batch,
    original_state,
    with_vocabulary,
)
from tests.support.golden import Golden, record_gradients


@pytest.fixture(params=["attngan", "attngan_dcgan"])
def case(request, monkeypatch, tmp_path):
    golden = Golden(request.param)
    monkeypatch.chdir(with_vocabulary(golden, tmp_path))
    return golden


def make_trainer(case, *, tiled, weight=None):
    trainer = case.trainer({"GAN.TILED_MASK": tiled, "TRAIN.SMOOTH.LAMBDA": 0})
    weight = case.config().TRAIN.SMOOTH.LAMBDA if weight is None else weight
    trainer.ctx._cfg = trainer.cfg.replace(
        {"TRAIN.SMOOTH.LAMBDA": weight}
    )  # Now, with no Inception.
    trainer.image_encoder = LinearEncoder(case)
    return trainer


def check_drawing(case, mode, drawing):
    assert len(drawing.images) == len(case.names(f"{mode}.image"))
    for i, image in enumerate(drawing.images):
        case.check_image(f"{mode}.image{i}", image)
    longest = case["words"].shape[2]
    for i, maps in enumerate(drawing.attention):
        case.check_image(f"{mode}.attention{i}", maps[:, :longest])
        assert not maps[:, longest:].any()


@pytest.mark.parametrize(("tiled", "mode"), [(True, "eval"), (False, "alone")])
def test_a_checkpoint_draws_the_originals_pictures_from_text(case, tmp_path, tiled, mode):
    """With each row under its own mask, a batch gives what the original gives each row alone."""
    sampler = load_trained(tmp_path / "netG_epoch_50.pth", case.config({"GAN.TILED_MASK": tiled}))
    inputs = sampler.inputs([Prompt(text) for text in captions_in(case)], stream(0))
    inputs |= {"z": case["in.z"], "eps": case["in.eps"]}

    case.check_values("sentence", inputs["sentence"])
    case.check_values("words", inputs["words"][..., : case["words"].shape[2]])
    check_drawing(case, mode, sampler.drawing(inputs))
    case.check_image(max(case.names(f"{mode}.image")), sampler(inputs))


@torch.no_grad()
def test_networks_give_the_originals_outputs(case):
    trainer, batch = make_trainer(case, tiled=True), golden_batch(case)
    sentence = encode_captions(trainer.text_encoder, batch).sentence
    drawing = trainer.draw(trainer.netG, batch)
    case.check_values("mu", drawing.mu)
    case.check_values("logvar", drawing.logvar)
    check_drawing(case, "train", drawing)
    for i, D in enumerate(trainer.netsD):
        real = batch[f"real.{i}"]
        for kind, image in {"eval": real, "fake": drawing.images[i], "real": real}.items():
            features = D.train(kind != "eval").features(image)
            case.check_values(f"prob.d{i}.{kind}.cond", D.COND_DNET(features, sentence).sigmoid())
            if D.UNCOND_DNET is not None:
                case.check_values(f"prob.d{i}.{kind}.uncond", D.UNCOND_DNET(features).sigmoid())
        wrong = D.COND_DNET(features[:-1], sentence[1:])
        case.check_values(f"prob.d{i}.wrong.cond", wrong.sigmoid())


@pytest.mark.parametrize("prefix", ["", "equal."])
def test_a_step_gives_the_originals_losses_and_gradients(case, prefix):
    """Captions of equal length need no tiled mask."""
    trainer = make_trainer(case, tiled=not prefix)
    gradients = record_gradients(trainer.ctx)
    losses = trainer.step(golden_batch(case, "in.equal_tokens" if prefix else "in.tokens"))

    losses |= {tag.removeprefix("DAMSM/"): losses[tag] for tag in losses}
    losses["errG_total"] = losses["G_loss"]
    for name in case.names(f"{prefix}loss."):
        case.check_loss(name, losses[name.removeprefix(f"{prefix}loss.")])
    for name in case.names(f"{prefix}bce."):
        network, *term = name.removeprefix(f"{prefix}bce.").split(".")
        case.check_loss(name, losses[f"{network.upper()}/{'_'.join(term)}"])
    for name in ["G"] if prefix else gradients:
        case.check_gradients(name.lower(), gradients[name][name], prefix=prefix)
    assert [name for name, reached in gradients["G"].items() if reached] == ["G"]


@pytest.mark.parametrize("prefix", ["lambda0.", "equal.lambda0."])
def test_the_step_without_damsm(case, prefix):
    equal = prefix.startswith("equal")
    trainer = make_trainer(case, tiled=not equal, weight=0)
    gradients = record_gradients(trainer.ctx)
    losses = trainer.step(golden_batch(case, "in.equal_tokens" if equal else "in.tokens"))

    case.check_loss(f"{prefix}loss.errG_total", losses["G_loss"])
    for name in case.names(f"{prefix}grad.g."):
        case.check_loss(name, gradients["G"]["G"][name.removeprefix(f"{prefix}grad.g.")], 1e-2)


def test_the_benchmarks_plain_step_is_the_originals(case):
    cfg = case.config({"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0})
    state = original_state("text_encoder200.pth")
    trainer = plain.Trainer(
        cfg, TextEncoder(cfg, len(state["encoder.weight"])), LinearEncoder(case)
    )
    trainer.text_encoder.load_state_dict(state)
    trainer.netG.load_state_dict(original_state("netG_epoch_50.pth"))
    for i, D in enumerate(trainer.netsD):
        D.load_state_dict(original_state(f"netD{i}.pth"))

    for tag, loss in trainer.step(golden_batch(case)).items():
        case.check_loss(f"loss.{tag}", loss)
    case.check_gradients("g", {key: p.grad for key, p in trainer.netG.named_parameters()})
