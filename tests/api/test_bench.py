"""`ganstack bench`: which model it times, and what it holds the speed against."""

import json

import pytest
import torch
from PIL import Image
from torch.nn import functional as F

import ganstack
from ganstack import GanstackError
from ganstack.api import bench
from ganstack.cli import main
from ganstack.recipes import dry_run
from ganstack.runtime import arithmetic
from tests.support.runs import as_flags, last_checkpoint, tiny_config


@pytest.fixture(autouse=True)
def known_peaks(monkeypatch):
    peaks = {torch.float32: 1e11, torch.bfloat16: 4e11}
    monkeypatch.setattr(arithmetic, "_peak", lambda dtype, device: peaks[dtype])


@pytest.fixture
def dry_runs(monkeypatch):
    made = []

    def keeping(*args):
        made.append(dry_run.DryRun(*args))
        return made[-1]

    monkeypatch.setattr(bench, "DryRun", keeping)
    return made


def shapes(state):
    return {name: tensor.shape for name, tensor in state.items()}


def test_bench_counts_a_steps_arithmetic_and_the_runs_length(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def figures(overrides):
        flags = as_flags(tiny_config(overrides={"TRAIN.MAX_STEPS": 0} | overrides))
        assert main(["bench", "--cfg", "birds_3stages", "--seconds", "0.01", "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    one, two = figures({}), figures({"TRAIN.ACCUMULATE": 2, "TRAIN.COEFF.R1": 1})
    assert one["run_seconds"] == pytest.approx(600 * 3 * one["seconds_per_step"])
    assert two["run_seconds"] == pytest.approx(600 * 3 / 2 * two["seconds_per_step"])
    assert two["flops"] * two["seconds_per_step"] > 2 * one["flops"] * one["seconds_per_step"] > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("recipe", "captions", "settings"),
    [
        ("stackgan2", False, {"GAN.B_CONDITION": "auto"}),
        ("stylegan2", False, {"GAN.CONDITION": "auto"}),
        ("damsm", True, {}),
    ],
)
def test_it_times_the_networks_that_the_data_gives(
    recipe, captions, settings, tmp_path, dry_runs, monkeypatch
):
    monkeypatch.setattr(dry_run, "_MINIATURE", 8)
    for number in range(60):
        path = tmp_path / "data" / f"class {min(number, 22)}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 20), (number, 0, 0)).save(path)
        if captions:
            path.with_suffix(".txt").write_text(f"a bird called {'ab' * (1 + number)}")
    config = tiny_config(recipe, settings | {"DATA_DIR": tmp_path / "data", "TRAIN.MAX_STEPS": 1})
    trained = last_checkpoint(ganstack.train(config, output_dir=tmp_path / "run"))["networks"]
    bench.bench(config, {}, None, 0.001)
    [timed] = dry_runs
    assert len(timed.ctx.split) < 45
    for name, network in timed.ctx.networks.items():
        assert shapes(network.state_dict()) == shapes(trained[name])


def test_data_that_is_named_but_unreadable_is_not_replaced(tmp_path):
    with pytest.raises(GanstackError, match="absent"):
        bench.bench(tiny_config(), {"DATA_DIR": tmp_path / "absent"}, None, 0.001)


def test_a_part_in_another_precision_counts_against_its_own_peak(monkeypatch):
    plain = bench.bench(tiny_config(), {}, None, 0.001)
    operations, narrow = plain["flops"] * plain["seconds_per_step"], torch.ones(200, 200).bfloat16()
    step = dry_run.DryRun.step
    monkeypatch.setattr(dry_run.DryRun, "step", lambda *args: (narrow @ narrow, step(*args)))
    mixed, more = bench.bench(tiny_config(), {}, None, 0.001), 2 * 200**3
    least_time = operations / 1e11 + more / 4e11
    assert mixed["matrix_product_flops"] == pytest.approx((operations + more) / least_time)


def test_the_gradients_of_a_grouped_convolution_cost_what_it_does():
    x, weight = torch.ones(2, 8, 5, 5, requires_grad=True), torch.ones(8, 1, 3, 3).requires_grad_()
    with arithmetic.Operations() as operations:
        F.conv2d(x, weight, groups=8).sum().backward()
    assert operations.counts == {torch.float32: 3 * 2 * (2 * 8 * 3 * 3) * 9}


def test_a_gpus_memory_includes_what_graphs_hold(monkeypatch):
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda device: 1)
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda device: 2)
    assert bench.peak_bytes(torch.device("cuda")) == 2
