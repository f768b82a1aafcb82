"""Training StyleGAN2: the lazy updates, the options, the lengths and the conditions."""

import numpy as np
import pytest
import torch
from PIL import Image

import ganstack
from benchmarks.plain import stylegan2 as plain
from ganstack import GanstackError
from ganstack.inference.sampler import Prompt
from ganstack.recipes.loading import load_trained
from ganstack.storage.run_folder import RunFolder
from ganstack.training.losses.adversarial import REAL_SIGN, AdversarialLoss
from tests.support.runs import (
    ROOT,
    assert_same_state,
    dry_run,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_run,
)

PLAIN = {"TRAIN.AUGMENT.POLICY": "", "TRAIN.COEFF.MISMATCH": 0}


def first_batch(run):
    return run.ctx.loader(run.phase.fields, "train").batch(0)


def test_a_step_moves_the_discriminator_as_the_plain_step_does():
    """The noise inputs start without effect, so both sides judge the same fakes."""
    run = dry_run("stylegan2", PLAIN | {"TEXT.ENCODER": "auto"})
    ours, peer, batch = run.trainer, plain.Trainer(run.ctx.cfg), first_batch(run)
    peer.G.load_state_dict(dict(ours.G.named_parameters()))
    peer.D.load_state_dict(ours.D.state_dict())
    run.step([batch])
    peer.step(*(batch[name] for name in ("real", "z", "cut", "embedding")))
    moments = run.ctx.updates["D"].optimiser.state
    for name, weight in ours.D.named_parameters():
        other = peer.D.get_parameter(name)
        expected = peer.optimiserD.state[other]["exp_avg_sq"]
        torch.testing.assert_close(moments[weight]["exp_avg_sq"], expected, rtol=0.02, atol=1e-9)
        assert (weight - other).abs().median() < 1e-5


@pytest.mark.parametrize(("interval", "share", "updates"), [(4, 0.8, 7), (1, 1, 5)])
def test_lazy_penalties_are_updates_of_their_own(interval, share, updates):
    intervals = {"TRAIN.PENALTY_INTERVAL": interval, "TRAIN.PATH_LENGTH_INTERVAL": interval}
    run = dry_run("stylegan2", PLAIN | intervals)
    losses = take_steps(run, 5)
    for name, tag in (("D", "D/r1"), ("G", "G/path_penalty")):
        assert [n for n, each in enumerate(losses) if tag in each] == [*range(0, 5, interval)]
        optimiser = run.ctx.updates[name].optimiser
        [group] = optimiser.param_groups
        assert (group["lr"], *group["betas"]) == pytest.approx((0.002 * share, 0, 0.99**share))
        assert optimiser.state[group["params"][0]]["step"] == updates


@pytest.mark.parametrize(
    ("settings", "tags"),
    [
        ({"LOSS": "wasserstein", "COEFF.GP": 10, "SPECTRAL_NORM": True}, {"D/gp"}),
        ({"LOSS": "minimax", "COEFF.R2": 1, "COEFF.MATCHING": 1}, {"D/r2", "D/matching"}),
        (
            {"LOSS": "relativistic", "COEFF.DIVERSITY": 1, "COEFF.RECONSTRUCTION": 1},
            {"G_sameness", "G_reconstruction"},
        ),
    ],
)
def test_each_option_trains_every_weight(settings, tags):
    run = dry_run("stylegan2", {f"TRAIN.{key}": value for key, value in settings.items()})
    weights = {n: p for each in "GD" for n, p in run.ctx.networks[each].named_parameters(each)}
    before = {name: weight.clone() for name, weight in weights.items()}
    [losses] = take_steps(run, 1)
    assert tags <= losses.keys()
    assert all(value.isfinite() for value in losses.values())
    # A relativistic game cannot see a constant.
    assert {name for name in weights if torch.equal(weights[name], before[name])} <= {"D.out.bias"}


def test_styles_mix_at_a_uniform_cut_with_the_given_chance():
    run = dry_run("stylegan2", {"TRAIN.STYLE_MIXING": 0.5})
    cuts = run.phase.fields["cut"].read(np.zeros(5000), np.random.default_rng(0))[""]
    np.testing.assert_allclose(np.bincount(cuts) / 5000, [0, *[0.1] * 5, 0.5], atol=0.02)
    styles = run.trainer.styles(first_batch(run) | {"cut": torch.tensor([1, 3, 5, 6])})
    assert (styles == styles[:, :1]).all(2).sum(1).tolist() == [1, 3, 5, 6]


def test_lengths_count_pictures_and_resuming_restores_the_running_state(tmp_path, monkeypatch):
    lengths = {"TRAIN.MAX_STEPS": 0, "TRAIN.KIMG": 0.019, "TRAIN.SNAPSHOT_KIMG": 0.01}
    # An untrained discriminator's signs are luck, and the strength has to leave 0.
    monkeypatch.setattr(AdversarialLoss, "watch", lambda *_: {REAL_SIGN: torch.ones(())})
    whole = tiny_run(tmp_path / "whole", "stylegan2", lengths)
    assert list(RunFolder(whole).models()) == [3, 5]
    parts = tiny_run(tmp_path / "parts", "stylegan2", lengths | {"TRAIN.KIMG": 0.008})
    state = last_checkpoint(parts)["networks"]
    assert state["augment"]["strength"] > 0
    assert state["path_length"]["mean"] == pytest.approx(0.01 * metrics(parts)[0]["G/path_length"])
    ganstack.train(resume=parts, overrides={"TRAIN.KIMG": 0.019})
    assert_same_state(parts, whole)


def test_the_model_takes_raw_embeddings_and_knows_its_mean_style():
    run = dry_run("stylegan2")
    batch, model = first_batch(run), run.trainer.trained()
    raw = run.phase.fields["embedding"].raw(batch["embedding"])
    expected = run.trainer.G.mapping(batch["z"][:, 0], batch["embedding"])
    torch.testing.assert_close(
        model.generator.mapping(batch["z"][:, 0], raw), expected, atol=1e-3, rtol=0
    )
    generator = dry_run("stylegan2", {"GAN.CONDITION": "none"}).trainer.trained().generator
    mean = generator.mapping(torch.randn(20_000, 6)).mean(0)
    torch.testing.assert_close(generator.w_mean, mean, atol=0.08, rtol=0)


def test_a_run_goes_on_from_a_model_under_another_mapping_rate(tmp_path):
    first = ROOT / "tests" / "formats" / "stylegan2_v1.safetensors"
    settings = {"TRAIN.NET_G": first, "TRAIN.GENERATOR_LR": 0, "GAN.MAPPING_RATE": 0.5}
    second = tiny_run(tmp_path, "stylegan2", settings | {"SEED": 8, "TRAIN.MAX_STEPS": 1})
    a, b = (np.array(ganstack.load(x).generate("a red bird")[0], int) for x in (first, second))
    assert np.ptp(a) > 20
    assert np.abs(a - b).max() <= 1


def test_pictures_without_classes_or_captions_are_refused_or_need_none(tmp_path):
    (data := tmp_path / "data").mkdir()
    for shade in range(4):
        Image.new("RGB", (16, 16), (60 * shade, 0, 0)).save(data / f"{shade}.png")
    for condition, cause in (("class", "4 pictures have none"), ("text", "captions are missing")):
        with pytest.raises(GanstackError, match=cause):
            tiny_run(tmp_path / "run", "stylegan2", {"DATA_DIR": data, "GAN.CONDITION": condition})
    run = tiny_run(tmp_path / "run", "stylegan2", {"DATA_DIR": data, "GAN.CONDITION": "auto"})
    model = ganstack.load(run)
    assert (model.takes, model.codes) == ("nothing", {})


def test_it_learns_which_half_of_the_picture_each_class_lights(tmp_path):
    """No constant picture, and no generator that ignores its class, can do this."""
    rng = np.random.default_rng(0)
    for name, rows in (("top", slice(8)), ("bottom", slice(8, 16))):
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(8):
            levels = rng.integers(40, size=(16, 16, 3), dtype=np.uint8)
            levels[rows] += 200
            Image.fromarray(levels).save(tmp_path / "data" / name / f"{number}.png")
    settings = {"DATA_DIR": tmp_path / "data", "GAN.CONDITION": "class", "TRAIN.MAX_STEPS": 80}
    settings |= {"TRAIN.BATCH_SIZE": 8, "TRAIN.AUGMENT.POLICY": "", "TRAIN.EMA.HALF_LIFE": 0.04}
    settings |= {"TRAIN.COEFF.PATH_LENGTH": 0, "TRAIN.COEFF.R1": 0, "GAN.MAPPING_RATE": 1}
    settings |= {"TRAIN.GENERATOR_LR": 0.02, "TRAIN.DISCRIMINATOR_LR": 0.02}
    sampler = load_trained(tiny_run(tmp_path / "run", "stylegan2", settings))
    for number, name in enumerate(sampler.code_names["class"]):
        images = sampler.draw([Prompt(codes={"class": number})] * 16, rng)
        contrast = images[:, :, :8].mean((1, 2, 3)) - images[:, :, 8:].mean((1, 2, 3))
        assert (contrast * (1 if name == "top" else -1)).min() > 0.5  # The pictures have 1.57.
