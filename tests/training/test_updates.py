"""Gradient norms, clipping, and the ratio of the two players' updates."""

import re
from collections import defaultdict
from math import hypot

import pytest
import torch
from torch import nn

import ganstack
from ganstack.recipes import MODULES, recipe_named
from ganstack.training.updates import Update
from tests.support.operations import READS_BACK, Recorder
from tests.support.runs import (
    assert_same_state,
    dry_run,
    metrics,
    take_steps,
    tiny_run,
    upgrades_of,
)

NO_PENALTIES = {"TRAIN.COEFF.R1": 0, "TRAIN.COEFF.PATH_LENGTH": 0}


def norms_at_each_step_of_an_optimiser(run):
    found = defaultdict(list)
    for name, update in run.ctx.updates.items():

        def measure(*_, name=name, update=update):
            gradients = [p.grad.flatten() for p in update.parameters if p.grad is not None]
            found[name].append(hypot(*torch.cat(gradients).tolist()))

        update.optimiser.register_step_pre_hook(measure)
    return found


def adam_counts(run):
    return {
        name: max(int(state["step"]) for state in update.optimiser.state.values())
        for name, update in run.ctx.updates.items()
        if isinstance(update.optimiser, torch.optim.Adam)
    }


@pytest.mark.parametrize("batches", [1, 2])
def test_the_logged_norms_are_those_of_what_the_optimisers_get(batches):
    run = dry_run("stylegan2", {"TRAIN.LOG_GRADIENTS": True, "TRAIN.ACCUMULATE": batches})
    found = norms_at_each_step_of_an_optimiser(run)
    with_penalties, without = take_steps(run, 2)
    for name in "GD":
        tag = f"Grad_norm/{name}"
        logged = with_penalties[tag], with_penalties[f"{tag}_2"], without[tag]
        assert list(map(float, logged)) == pytest.approx(found[name], rel=1e-5)
        assert f"{tag}_2" not in without


def test_the_key_bounds_every_update_and_the_log_has_the_norm_from_before():
    run = dry_run(overrides={"TRAIN.LOG_GRADIENTS": True, "TRAIN.GRAD_CLIP": 0.001})
    found = norms_at_each_step_of_an_optimiser(run)
    [losses] = take_steps(run, 1)
    for name in run.ctx.updates:
        assert found[name] == pytest.approx([0.001], rel=1e-3)
        assert losses[f"Grad_norm/{name}"] > 0.01


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(("bound", "moved"), [(0, [3, 4]), (1, [0.6, 0.8]), (6, [3, 4])])
def test_clipping_shortens_only_a_long_gradient_whatever_the_loss_scale(bound, moved, scaled):
    weight = nn.Parameter(torch.zeros(2))
    update = Update([weight], 1, torch.optim.SGD, scaled=scaled, max_norm=bound)
    update.norms = []
    with update.scope([]):
        update.backward(-weight @ torch.tensor([3.0, 4.0]))
    assert weight.tolist() == pytest.approx(moved, rel=1e-5)
    assert update.norms == [5]


@pytest.mark.parametrize("name", [name for name in MODULES if upgrades_of(name)])
def test_at_one_to_three_adam_counts_n_and_3n(name):
    styled = NO_PENALTIES.keys() <= {key.name for key in recipe_named(name).settings.declared()}
    run = dry_run(name, {"TRAIN.D_ITER": 3} | (NO_PENALTIES if styled else {}))
    assert not any("Grad_norm" in tag for tag in take_steps(run, 3)[-1])
    counts = adam_counts(run)
    assert counts == {each: 3 if re.fullmatch(r"D\d?|MD|latent", each) else 1 for each in counts}
    assert {*counts.values()} == {1, 3}


@pytest.mark.parametrize(
    ("generator", "discriminator", "turns"),
    [(1, 3, "D D DG"), (2, 3, "D DG DG"), (3, 1, "DG G G"), (2, 4, "D DG D DG"), (2, 2, "DG DG")],
)
def test_the_players_take_turns_and_the_average_follows_the_generator(
    generator, discriminator, turns
):
    settings = {"TRAIN.G_ITER": generator, "TRAIN.D_ITER": discriminator, "TRAIN.EMA.RAMP": 1}
    run = dry_run("stylegan2", settings | NO_PENALTIES)
    trainer, updates = run.trainer, 0
    weights = [next(each.parameters()) for each in (trainer.D, trainer.G, trainer.average.network)]
    for turn in turns.split():
        before = [weight.detach().clone() for weight in weights]
        take_steps(run, 1)
        moved = [not torch.equal(*pair) for pair in zip(before, weights, strict=True)]
        assert moved == ["D" in turn, "G" in turn, "G" in turn]
        updates += "G" in turn
    # The ramp's half-life is as many of the generator's updates as there have been.
    torch.testing.assert_close(weights[2], before[2].lerp(weights[1], 1 - 0.5 ** (1 / updates)))


def test_lazy_penalties_keep_their_share_of_each_players_updates():
    """Both come every second time. The generator rests in all even steps."""
    run = dry_run("stylegan2", {"TRAIN.D_ITER": 2})
    take_steps(run, 4)
    assert adam_counts(run) == {"D": 4 + 2, "G": 2 + 1}


def test_steps_of_one_kind_still_repeat_their_operations_and_read_nothing_back():
    run = dry_run(
        overrides={"TRAIN.D_ITER": 2, "TRAIN.GRAD_CLIP": 0.1, "TRAIN.LOG_GRADIENTS": True}
        | {"TRAIN.PRECISION": "bfloat16"}
    )
    take_steps(run, 2)
    run.ctx.graphs = recorder = Recorder()
    take_steps(run, 4)
    assert len(recorder.by_kind) == 2
    for first, second in recorder.by_kind.values():
        assert first == second
        assert not READS_BACK & {function.overloadpacket for function, _ in first}


def test_a_run_resumes_exactly_within_a_round(tmp_path):
    settings = {"TRAIN.D_ITER": 3, "TRAIN.GRAD_CLIP": 0.1, "TRAIN.LOG_GRADIENTS": True}
    settings |= {"TRAIN.ACCUMULATE": 2, "TRAIN.LOG_INTERVAL": 1}
    whole = tiny_run(tmp_path / "whole", "stylegan2", settings | {"TRAIN.MAX_STEPS": 4})
    broken = tiny_run(tmp_path / "broken", "stylegan2", settings | {"TRAIN.MAX_STEPS": 1})
    assert_same_state(ganstack.train(resume=broken, overrides={"TRAIN.MAX_STEPS": 4}), whole)
    assert [row["step"] for row in metrics(broken) if "Grad_norm/G" in row] == [3]
