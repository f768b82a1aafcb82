"""Tuning on few pictures: what is carried over, what may change, and when it stops."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import ganstack
from ganstack import GanstackError
from ganstack.config import entries_of
from ganstack.data.sources import open_dataset
from ganstack.inference.sampler import Prompt
from ganstack.nn.singular import factorise, merged
from ganstack.recipes import configure
from ganstack.recipes.dry_run import DryRun
from ganstack.recipes.loading import load_trained
from ganstack.recipes.stylegan2.networks import Discriminator
from ganstack.recipes.stylegan2.tuning import fine_levels
from ganstack.recipes.turbo.codes import blended
from ganstack.storage.run_folder import RunFolder
from ganstack.training.scores.copies import are_copies
from tests.support import squares
from tests.support.runs import (
    ROOT,
    assert_same_state,
    interrupt_every,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_config,
    tiny_run,
)

CODES = {"CODES.LEAST_PICTURES": 2, "CODES.CONTENT": 4, "CODES.LAYOUT": 6, "CODES.PRIOR_DIM": 16}
FAMILIES = {"stylegan2": {}, "turbo": CODES}


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    return {
        name: tiny_run(tmp_path_factory.mktemp(name), name, FAMILIES[name]) for name in FAMILIES
    }


def tuning(starts, name, keys=None, data="builtin:birds:12"):
    entries = entries_of(tiny_config(name, {"TRAIN.NET_G": starts[name]} | (keys or {})), "test")
    return DryRun(configure(entries), torch.device("cpu"), open_dataset(str(data)))


def plain_weights(run):
    """As the networks use them, by names such as `G.stem.weight`."""
    return {
        f"{owner}.{layer}.{name}": tensor.detach().clone()
        for owner in "GD"
        for layer, module in run.ctx.networks[owner].named_modules()
        for name in {"weight", *dict(module.named_parameters(recurse=False))}
        if torch.is_tensor(tensor := getattr(module, name, None))
        and "parametrizations" not in layer
    }


def changed_by_steps(run):
    before = plain_weights(run)
    take_steps(run, 2)
    after = plain_weights(run)
    return before, after, {name for name in before if not torch.equal(before[name], after[name])}


def test_a_factorised_layer_keeps_its_function_and_scales_numpys_singular_values():
    torch.manual_seed(0)
    layer, x = nn.Conv2d(4, 5, 3), torch.randn(2, 4, 6, 6)
    expected, weight = layer(x), layer.weight.detach().numpy().reshape(5, -1).copy()
    factorise(layer)
    torch.testing.assert_close(layer(x), expected)
    layer.parametrizations.weight.original.data = multipliers = torch.linspace(2, 0.5, 5)
    left, values, right = np.linalg.svd(weight, full_matrices=False)
    wanted = torch.from_numpy(left * values * multipliers.numpy() @ right).view(5, 4, 3, 3)
    torch.testing.assert_close(merged(layer)(x), F.conv2d(x, wanted, layer.bias))
    assert layer.state_dict().keys() == {"weight", "bias"}


@pytest.mark.parametrize("name", FAMILIES)
def test_only_singular_values_change_and_the_discriminator_starts_as_it_was(starts, name):
    unfactorised = plain_weights(tuning(starts, name))
    before, after, changed = changed_by_steps(tuning(starts, name, {"TUNE.SINGULAR": "g, D"}))
    torch.testing.assert_close(before, unfactorised, atol=1e-4, rtol=1e-4)
    assert {each[0] for each in changed} == {"G", "D"}
    for each in changed:
        assert each.endswith(".weight") and before[each].ndim > 1
        left, _, right = torch.linalg.svd(before[each].flatten(1), full_matrices=False)
        middle = left.T @ after[each].flatten(1) @ right.T
        assert (middle - middle.diag().diag()).abs().max() < 1e-4 * middle.abs().max()


@pytest.mark.parametrize(
    ("name", "keys", "still"),
    [
        ("stylegan2", {"TUNE.FREEZE": "mapping"}, ("G.mapping.",)),
        ("stylegan2", {"TUNE.FREEZE_D": True}, ("D.trunk.",)),
        ("turbo", {"TUNE.FREEZE": "G.stem; blocks.0"}, ("G.stem.", "G.blocks.0.")),
    ],
)
def test_frozen_parts_stay_and_the_other_weights_learn(starts, name, keys, still):
    before, _, changed = changed_by_steps(tuning(starts, name, keys))
    held = {each for each in before if each.startswith(still)}
    assert held and not held & changed
    assert {each for each in before.keys() - held if each.endswith(".weight")} <= changed


@pytest.mark.parametrize(("size", "trained"), [(32, 2), (64, 2), (128, 2), (256, 3), (1024, 3)])
def test_freeze_d_leaves_the_coarsest_levels(size, trained):
    D = Discriminator(size, 1, 1)
    assert fine_levels(D) == [f"d.trunk.{n}" for n in range(len(D.trunk) + 1 - trained)]


@pytest.mark.parametrize("name", FAMILIES)
def test_the_discriminator_comes_with_a_run_unless_it_is_refused(starts, name):
    stored = last_checkpoint(starts[name])
    carried = tuning(starts, name, data="builtin:birds:20").ctx
    torch.testing.assert_close(carried.networks["D"].state_dict(), stored["networks"]["D"])
    torch.testing.assert_close(
        *(m["sentences"]["mean"] for m in (carried.memory, stored["memory"]))
    )
    fresh = tuning(starts, name, {"TUNE.KEEP_D": False, "SEED": 8}).ctx.networks["D"]
    with pytest.raises(AssertionError):
        torch.testing.assert_close(fresh.state_dict(), stored["networks"]["D"])


def test_a_partial_restore_keeps_each_block_at_the_size_that_it_learnt(starts):
    keys = {"IMSIZE": 32, "GAN.GF_DIM": 2, "GAN.DF_DIM": 2, "GAN.CONDITION": "none"}
    grown = tuning(starts, "stylegan2", keys | {"TUNE.PARTIAL": True}).ctx
    G, D = (grown.networks[name].state_dict() for name in "GD")
    old_g = load_trained(starts["stylegan2"]).generator.state_dict()
    old_d = last_checkpoint(starts["stylegan2"])["networks"]["D"]
    assert grown.cfg.IMSIZE == 32 and "synthesis.layers.6.weight" in G.keys() - old_g.keys()
    assert all(torch.equal(G[name], old_g[name]) for name in old_g if "synthesis" in name)
    assert torch.equal(D["trunk.2.second.weight"], old_d["trunk.1.second.weight"])
    assert torch.equal(D["out.weight"], old_d["out.weight"])
    assert tuning(starts, "stylegan2", {"IMSIZE": 32}).ctx.cfg.IMSIZE == 16


def test_turbo_takes_the_layers_that_fit_a_wider_generator(starts):
    wider = tuning(starts, "turbo", CODES | {"TUNE.PARTIAL": True, "GAN.GF_DIM": 4})
    old, new = load_trained(starts["turbo"]).generator, wider.trainer.G
    assert torch.equal(new.stem.weight, old.stem.weight)
    assert new.blocks[-1].conv.weight.shape != old.blocks[-1].conv.weight.shape
    take_steps(wider, 1)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_factorised_run_resumes_exactly_and_writes_a_plain_model(
    starts, name, tmp_path, monkeypatch
):
    keys = {"TRAIN.NET_G": starts[name], "TUNE.SINGULAR": "G, D", "TRAIN.MAX_STEPS": 3}
    whole = tiny_run(tmp_path / "whole", name, keys)
    interrupt_every(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        tiny_run(tmp_path / "parts", name, keys)
    with pytest.raises(GanstackError, match="keeps the parts that it trains"):
        ganstack.train(resume=tmp_path / "parts", overrides={"TUNE.SINGULAR": "G"})
    assert_same_state(whole, ganstack.train(resume=tmp_path / "parts"))
    assert load_trained(whole).state_dict().keys() == load_trained(starts[name]).state_dict().keys()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"TUNE.FREEZE": "map"}, "no part 'map'. They have G.mapping, G.synthesis, D.trunk"),
        ({"TUNE.FREEZE": "D"}, "nothing of D to train"),
        ({"TUNE.SINGULAR": "G", "TRAIN.NET_G": ""}, "TRAIN.NET_G names none"),
    ],
)
def test_keys_that_cannot_work_are_refused(starts, keys, cause):
    with pytest.raises(GanstackError, match=cause):
        tuning(starts, "stylegan2", keys)


def test_without_captions_turbo_draws_what_its_prior_drew_without_text(starts, tmp_path):
    data = squares.write_squares(tmp_path / "data", "blue", [9], [9, 20])
    tuned, noise = tuning(starts, "turbo", data=data).trainer.trained(), torch.randn(3, 10)
    old = load_trained(starts["turbo"])
    unguided = old.prior.sample(noise, torch.randn(3, old.cfg.TEXT.DIMENSION), 0)
    torch.testing.assert_close(tuned.prior.sample(noise, None, 1), unguided)
    assert tuned.takes == "nothing" and len(tuned.draw([Prompt()], np.random.default_rng(0))) == 1


def test_noisy_copies_are_found_and_neither_new_nor_blurred_samples_are():
    generator = torch.Generator().manual_seed(0)
    real, new, noise = torch.randn(3, 20, 100, generator=generator)
    assert are_copies(real + 0.3 * noise, real).all()
    assert not are_copies(torch.cat([new, real.mean(0, keepdim=True)]), real).any()


def test_a_run_ends_at_the_first_snapshot_with_too_many_copies(tmp_path, monkeypatch):
    shares = iter([0.1, 0.3, 0.3])
    monkeypatch.setattr("ganstack.training.loop.copied_share", lambda trainer: next(shares))
    keys = {"TUNE.MAX_COPIES": 0.25, "TRAIN.SNAPSHOT_INTERVAL": 1, "TRAIN.MAX_STEPS": 3}
    run = tiny_run(tmp_path, "stylegan2", keys)
    ganstack.train(resume=run)
    assert list(RunFolder(run).models()) == [1, 2]
    ganstack.train(resume=run, overrides={"TUNE.MAX_COPIES": 0.5})
    assert list(RunFolder(run).models()) == [1, 2, 3]


def tuned_on_squares(folder, keys):
    """Ten blue squares, all on the left."""
    data = squares.write_squares(folder / "data", "blue", range(7, 13), range(7, 26))
    start = {"DATA_DIR": data, "TRAIN.NET_G": squares.RUN}
    return ganstack.train(squares.SHARED | start | keys, output_dir=folder / "run")


@pytest.mark.parametrize(
    ("steps", "least_blue"), [(80, 0.7), pytest.param(280, 0.8, marks=pytest.mark.slow)]
)
def test_singular_values_learn_the_colour_and_keep_places_that_copying_cannot_give(
    steps, least_blue, tmp_path
):
    """A quarter are blue at first. The keys were chosen on other squares: red ones, at the top."""
    keys = {"TUNE.SINGULAR": "synthesis, D", "TUNE.FREEZE": "layers.0, layers.1"}
    keys |= {"TRAIN.GENERATOR_LR": 0.04, "TRAIN.DISCRIMINATOR_LR": 0.02, "TRAIN.MAX_STEPS": steps}
    run = tuned_on_squares(tmp_path, keys | {"TUNE.MAX_COPIES": 0.25})
    colours, x, _ = squares.drawn_squares(run)
    assert (colours == "blue").mean() >= least_blue and ((colours != "") & (x > 0.5)).mean() >= 0.25
    [copies] = [row["copies"] for row in metrics(run) if "copies" in row]
    assert copies < 0.25


@pytest.mark.slow
def test_plain_tuning_forgets_the_right_and_is_stopped_once_it_copies(tmp_path):
    keys = {"TRAIN.GENERATOR_LR": 0.01, "TRAIN.DISCRIMINATOR_LR": 0.01, "TRAIN.MAX_STEPS": 600}
    run = tuned_on_squares(
        tmp_path, keys | {"TUNE.MAX_COPIES": 0.25, "TRAIN.SNAPSHOT_INTERVAL": 40}
    )
    shares = [row["copies"] for row in metrics(run) if "copies" in row]
    _, x, _ = squares.drawn_squares(run)
    assert max(RunFolder(run).models()) < 600 and max(shares[:-1]) <= 0.25 < shares[-1]
    assert (x > 0.5).mean() < 0.25


def test_blends_keep_the_mean_and_covariance_of_codes_and_part_from_their_own():
    torch.manual_seed(0)
    codes = torch.randn(2000, 3) @ torch.randn(3, 3) + 5
    mixed = blended(codes, 0.6)
    torch.testing.assert_close(mixed.mean(0), codes.mean(0), atol=0.1, rtol=0)
    torch.testing.assert_close(mixed.T.cov(), codes.T.cov(), atol=0.3, rtol=0.1)
    assert np.corrcoef(mixed[:, 0], codes[:, 0])[0, 1] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(("preset", "name"), [("tune", "turbo"), ("tune_stylegan2", "stylegan2")])
def test_each_preset_tunes_its_kind_and_points_to_the_other(starts, preset, name, tmp_path):
    keys = {"TRAIN.NET_G": starts[name], "TRAIN.MAX_STEPS": 1, "IMSIZE": 32, "CUDA": False}
    keys |= {"SCORE.FEATURES": "pixels", "TRAIN.BATCH_SIZE": 4}
    if name == "turbo":
        keys |= {
            "BACKBONE.PRETRAINED": False,
            "BACKBONE.SECOND.NETWORK": "",
            "TRAIN.EMA.BATCHES": 1,
        }
    tune = partial(ganstack.train, preset, data_dir="builtin:birds:10", output_dir=tmp_path / "run")
    with pytest.raises(GanstackError, match="or a config for"):
        tune(overrides=keys | {"TRAIN.NET_G": starts[({*starts} - {name}).pop()]})
    assert [row["copies"] for row in metrics(tune(overrides=keys)) if "copies" in row] == [0]


def test_a_factorised_runs_discriminator_is_carried_and_a_new_one_learns_freely(starts, tmp_path):
    keys = {"TUNE.SINGULAR": "G, D"}
    first = tiny_run(tmp_path, "stylegan2", keys | {"TRAIN.NET_G": starts["stylegan2"]})
    resumed = tuning(starts, "stylegan2", keys).ctx.networks["D"]
    resumed.load_state_dict(last_checkpoint(first)["networks"]["D"])
    carried = tuning(starts, "stylegan2", {"TRAIN.NET_G": first}).ctx.networks["D"]
    torch.testing.assert_close(carried.state_dict(), merged(resumed).state_dict())
    new = tuning(starts, "stylegan2", keys | {"TUNE.KEEP_D": False}).ctx.networks["D"]
    assert new.state_dict().keys() == carried.state_dict().keys()
    assert all(weight.requires_grad for weight in new.parameters())


def test_infogan_takes_its_codes_from_the_model():
    model = ROOT / "tests" / "formats" / "infogan_v1.safetensors"
    run = tuning({"infogan": model}, "infogan", {"CODES.CONTINUOUS": 5})
    assert run.ctx.cfg.CODES == load_trained(model).cfg.CODES
    take_steps(run, 1)


def test_moments_of_other_weights_are_refused(starts, tmp_path):
    run, state = (
        RunFolder(shutil.copytree(starts["turbo"], tmp_path / "run")),
        last_checkpoint(starts["turbo"]),
    )
    moments = state["optimisers"]["D"]["state"]
    moments[0], moments[1] = moments[1], moments[0]
    torch.save(state, run.checkpoints()[-1])
    with pytest.raises(GanstackError, match="its update D trained other weights"):
        ganstack.train(resume=run.path, overrides={"TRAIN.MAX_STEPS": 3})
