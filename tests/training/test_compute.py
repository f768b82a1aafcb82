"""What a GPU will do with a step, exercised on the CPU."""

import logging

import pytest
import torch
from torch.utils._pytree import tree_map

import ganstack
from ganstack import GanstackError
from ganstack.recipes import MODULES
from ganstack.training.updates import Update, adam
from tests.support.operations import READS_BACK, Recorder
from tests.support.runs import (
    assert_same_state,
    dry_run,
    every_recipe,
    last_checkpoint,
    take_steps,
    tiny_run,
    upgrades_of,
)

FADING = "finegan_progressive", {"TRAIN.START_DEPTH": 1}
DEAR = ("finegan_progressive", "vhe", "s2igan", "infogan", "inverter")
"""Variants, whose parents are in CI."""
CASES = [
    pytest.param(name, settings, marks=[pytest.mark.slow] * (name in DEAR))
    for name, settings in (*((name, {}) for name in MODULES), FADING)
]


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_a_step_in_bfloat16_reads_nothing_back_and_repeats_its_operations(name, settings):
    run = dry_run(name, {"TRAIN.PRECISION": "bfloat16"} | upgrades_of(name) | settings)
    assert run.trainer.replayable
    take_steps(run, 1)
    run.ctx.graphs = recorder = Recorder()
    losses = take_steps(run, 4)[-1]
    assert all(value.isfinite() and value.dtype == torch.float32 for value in losses.values())
    assert max(map(len, recorder.by_kind.values())) > 1
    for first, *others in recorder.by_kind.values():
        assert not READS_BACK & {function.overloadpacket for function, _ in first}
        assert all(other == first for other in others)


@pytest.mark.parametrize("name", every_recipe("stackgan2", "turbo"))
def test_passes_compile_whole_and_once_and_give_the_same_losses(name, monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    expected = take_steps(dry_run(name), 1)
    monkeypatch.setattr(
        torch, "compile", lambda f, **k: compile_(f, backend=backend, fullgraph=True, **k)
    )
    run = dry_run(name, {"TRAIN.COMPILE": True})
    torch.testing.assert_close(take_steps(run, 1), expected, rtol=2e-2, atol=2e-3)
    assert len(graphs) > 1
    with torch.compiler.set_stance("fail_on_recompile"):
        take_steps(run, 2)
    assert run.ctx.compiler.on


@pytest.mark.slow
def test_without_a_compiler_it_still_trains(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("torch._inductor.config.cpp.cxx", (str(tmp_path / "no-compiler"),))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    with caplog.at_level(logging.WARNING):
        tiny_run(tmp_path / "asked", overrides={"TRAIN.COMPILE": True})
    assert "cannot compile" in caplog.text
    assert_same_state(tmp_path / "asked", tiny_run(tmp_path / "plain"))


def kept_for_backward(run):
    """The most bytes of activations that autograd holds at once during a step."""
    live, most = {}, [0]

    class Kept:
        def __init__(self, tensor):
            self.tensor = tensor
            if not tensor.is_leaf:
                live[id(self)] = tensor.nbytes
                most[0] = max(most[0], sum(live.values()))

        def __del__(self):
            live.pop(id(self), None)

    with torch.autograd.graph.saved_tensors_hooks(lambda t: Kept(t), lambda kept: kept.tensor):
        take_steps(run, 1)
    return most[0]


@pytest.mark.parametrize("name", MODULES)
def test_recomputing_changes_no_loss_and_no_running_statistic(name):
    plain, lean = (dry_run(name, {"TRAIN.RECOMPUTE": on}) for on in (False, True))
    torch.testing.assert_close(take_steps(lean, 2), take_steps(plain, 2), rtol=1e-2, atol=1e-3)
    for key, network in plain.ctx.networks.items():
        buffers = (dict(each.named_buffers()) for each in (network, lean.ctx.networks[key]))
        torch.testing.assert_close(*buffers, rtol=1e-2, atol=1e-3)


def test_recomputing_and_accumulating_both_hold_less():
    whole = kept_for_backward(dry_run(overrides={"TRAIN.BATCH_SIZE": 16}))
    lean = {"TRAIN.BATCH_SIZE": 16, "TRAIN.RECOMPUTE": True}
    assert kept_for_backward(dry_run(overrides=lean)) < 0.6 * whole
    assert kept_for_backward(dry_run(overrides={"TRAIN.ACCUMULATE": 4})) < 0.4 * whole


def test_loss_scaling_saves_small_gradients_and_backs_off_from_overflow():
    def gradient_of(factor, scaled):
        weight = torch.nn.Parameter(torch.ones(1))
        update = Update([weight], 0, adam, scaled=scaled)
        for _ in range(12):
            with update.scope([]):
                update.backward(weight.half().float().sum() * factor)
            assert update.skipped == 0
        moments = update.optimiser.state[weight]
        return float(moments["exp_avg"] / (1 - 0.5 ** moments["step"]))

    assert gradient_of(1e-8, scaled=False) == 0
    assert gradient_of(1e-8, scaled=True) == pytest.approx(1e-8, rel=1e-2)
    assert gradient_of(1000, scaled=True) == pytest.approx(1000, rel=1e-2)


def test_float16_resumes_with_its_scales(tmp_path):
    half = {"TRAIN.PRECISION": "float16", "TRAIN.MAX_STEPS": 1}
    ganstack.train(
        resume=tiny_run(tmp_path / "a", overrides=half), overrides={"TRAIN.MAX_STEPS": 2}
    )
    tiny_run(tmp_path / "b", overrides=half | {"TRAIN.MAX_STEPS": 2})
    assert_same_state(tmp_path / "a", tmp_path / "b")
    assert (
        len({float(last_checkpoint(tmp_path / n)["optimisers"]["G"]["scale"]) for n in "ab"}) == 1
    )


def test_moments_saved_in_a_gpus_layout_meet_the_right_weights(tmp_path):
    for name in "ab":
        tiny_run(tmp_path / name)
    state = last_checkpoint(tmp_path / "a")
    last = torch.channels_last
    state["optimisers"] = tree_map(
        lambda t: t.contiguous(memory_format=last) if torch.is_tensor(t) and t.ndim == 4 else t,
        state["optimisers"],
    )
    torch.save(state, tmp_path / "a" / "Model" / "checkpoint_2.pt")
    for name in "ab":
        ganstack.train(resume=tmp_path / name, overrides={"TRAIN.MAX_STEPS": 3})
    assert_same_state(tmp_path / "a", tmp_path / "b")


def test_a_run_gives_the_librarys_switches_back(tmp_path):
    tiny_run(tmp_path, overrides={"TRAIN.DETERMINISTIC": True})
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"TRAIN.COMPILE": "maybe"}, "takes true, false or auto"),
        ({"TRAIN.COMPILE": "On", "TRAIN.RECOMPUTE": True}, "do not combine"),
        ({"TRAIN.PRECISION": "half"}, "bfloat16 or float16"),
        ({"GPU_ID": "0,-1"}, "GPU ids such as"),
    ],
)
def test_bad_settings_are_refused_before_any_folder_is_made(settings, message, tmp_path):
    with pytest.raises(GanstackError, match=message):
        tiny_run(tmp_path / "run", overrides=settings)
    assert not (tmp_path / "run").exists()
