"""Training in several real processes, over gloo."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
import yaml

import ganstack
from ganstack.runtime.distributed.gradients import averaged
from ganstack.runtime.distributed.group import ProcessGroup
from ganstack.storage.run_folder import RunFolder
from tests.support.processes import run_ranks
from tests.support.runs import (
    EVERY_UPGRADE,
    ROOT,
    assert_same_state,
    every_recipe,
    last_checkpoint,
    tiny_config,
    tiny_run,
)

THREE_STEPS = {"TRAIN.MAX_STEPS": 3}
TWO_BATCHES = {"TRAIN.ACCUMULATE": 2}


def flags_for(folder, recipe="stackgan2", overrides=None):
    config = folder / "config.yml"
    settings = tiny_config(recipe, THREE_STEPS | (overrides or {}))
    config.write_text(yaml.safe_dump(settings))
    return ["--cfg", config, "--output_dir", folder / "run"]


def assert_same_updates(first, second, **tolerance):
    """The moments hold every gradient so far. Running statistics are each process's own."""
    first, second = last_checkpoint(first), last_checkpoint(second)
    for name, optimiser in first["optimisers"].items():
        assert optimiser["state"] or optimiser["param_groups"][0]["momentum"] == 0  # Plain SGD.
        other = second["optimisers"][name]["state"]
        torch.testing.assert_close(optimiser["state"], other, **tolerance)


@pytest.mark.parametrize("name", every_recipe("stackgan2", "turbo", "stylegan2"))
def test_every_recipe_on_two_ranks(name, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    whole.mkdir(), broken.mkdir()
    assert run_ranks(flags_for(whole, name), whole) == [0, 0]
    torch.testing.assert_close(*(torch.load(whole / f"{r}.pt") for r in "01"), rtol=0, atol=0)
    assert not (whole / "1.txt").read_text()

    # From the same prerequisite, whose running statistics are those of the leader's batches.
    alone = shutil.copytree(whole / "run", tmp_path / "alone")
    shutil.rmtree(alone / "Model")
    ganstack.train(resume=alone, overrides=TWO_BATCHES)
    assert_same_updates(whole / "run", alone, rtol=1e-3, atol=1e-5)

    flags = flags_for(broken, name, {"TRAIN.SNAPSHOT_INTERVAL": 1})
    assert run_ranks(flags, broken, killed=(1, 3)) == [1, -signal.SIGKILL]
    assert "Another process of this run has stopped" in (broken / "0.txt").read_text()
    assert list((broken / "run").rglob("checkpoint_*.pt"))
    assert run_ranks(
        ["--resume", broken / "run", "--set", "TRAIN.SNAPSHOT_INTERVAL=9"], broken
    ) == [0, 0]
    assert_same_state(broken / "run", whole / "run")


def test_the_upgrades_and_the_scores_agree_with_one_process(tmp_path):
    """70 samples are three chunks, so both ranks draw some."""
    settings = EVERY_UPGRADE | {"SCORE.SAMPLES": 70, "TRAIN.MAX_STEPS": 2}
    assert run_ranks(flags_for(tmp_path, overrides=settings), tmp_path) == [0, 0]
    runs = tmp_path / "run", tiny_run(tmp_path / "alone", overrides=settings | TWO_BATCHES)
    assert_same_updates(*runs, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(*(last_checkpoint(run)["networks"]["augment"] for run in runs))
    shared, alone = (json.loads(RunFolder(run).scores.read_text()) for run in runs)
    for score in ("kid", "diversity", "caption_diversity"):
        assert shared[score] == pytest.approx(alone[score], rel=1e-3)


def test_a_run_goes_on_with_another_number_of_devices(tmp_path):
    """Six batches are two epochs, so a third epoch is three steps for one device."""
    assert run_ranks(flags_for(tmp_path), tmp_path) == [0, 0]
    ganstack.train(resume=tmp_path / "run", overrides={"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 3})
    position = last_checkpoint(tmp_path / "run")["tallies"]["train"]
    assert (position["steps"], position["pictures"]) == (6, 36)


def test_a_run_that_is_past_its_lowered_limit_is_finished_on_fewer_devices(tmp_path):
    run = tiny_run(tmp_path, overrides={"TRAIN.ACCUMULATE": 4})
    fewer = {"TRAIN.ACCUMULATE": 1, "TRAIN.MAX_EPOCH": 1, "TRAIN.MAX_STEPS": 5}
    ganstack.train(resume=run, overrides=fewer)
    assert last_checkpoint(run)["tallies"]["train"]["steps"] == 2


def test_a_signal_to_one_rank_saves_and_stops_both(tmp_path):
    flags = flags_for(tmp_path, overrides={"TRAIN.MAX_STEPS": 50})
    assert run_ranks(flags, tmp_path, killed=(1, 3), number=signal.SIGTERM) == [143, 143]
    assert "Saved at step 3" in (tmp_path / "0.txt").read_text()


def test_a_lost_leader_stops_the_others(tmp_path):
    assert run_ranks(flags_for(tmp_path), tmp_path, killed=(0, 2)) == [-signal.SIGKILL, 1]
    assert "--resume" in (tmp_path / "1.txt").read_text()


def test_a_frozen_rank_is_not_waited_for(tmp_path, monkeypatch):
    """Its connections stay open, as those of a machine that has lost its power do."""
    monkeypatch.setenv("IMPATIENT", "1")
    assert run_ranks(flags_for(tmp_path), tmp_path, killed=(1, 2), number=signal.SIGSTOP)[0] == 1
    assert "Another process of this run has stopped" in (tmp_path / "0.txt").read_text()


def test_the_command_starts_its_own_processes_and_so_does_torchrun(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "1")  # As a scheduler sets it for a job on one machine.
    own, launched = tmp_path / "own", tmp_path / "launched"
    own.mkdir(), launched.mkdir()
    ganstack.train(flags_for(own)[1], output_dir=own / "run", gpu="-1,-1")
    assert last_checkpoint(own / "run")["tallies"]["train"]["pictures"] == 3 * 2 * 4
    assert not {"GLOO_SOCKET_IFNAME", "GANSTACK_MEETING", "RANK"} & os.environ.keys()
    assert os.environ["WORLD_SIZE"] == "1"

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, ROOT / "main.py", *flags_for(launched)]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Done: ") == 1
    assert_same_state(launched / "run", own / "run")


def test_late_layers_are_sent_before_the_early_ones_have_a_gradient(monkeypatch):
    monkeypatch.setattr("ganstack.runtime.distributed.gradients.BUCKET_BYTES", 1)
    first, last = network = torch.nn.Sequential(*(torch.nn.Linear(2, 2, bias=False) for _ in "ab"))
    sent = []

    class Twins(ProcessGroup):
        size = 2

        def start_sum(self, tensor):
            sent.append(first.weight.grad is None)
            tensor.mul_(2)

    with averaged(list(network.parameters()), Twins()):
        network(torch.ones(1, 2)).sum().backward()
    assert sent == [True, False]
    torch.testing.assert_close(last.weight.grad, first(torch.ones(2, 2)))
