"""Updates that are not finite, and the moving average."""

from itertools import count

import pytest
import torch
from torch import nn

import ganstack
from ganstack import GanstackError
from ganstack.recipes.stackgan2 import trainer
from ganstack.storage.run_folder import RunFolder
from ganstack.training.average import Average
from ganstack.training.updates import Update, adam
from tests.support.runs import last_checkpoint, metrics, tiny_run


def poison_kl(monkeypatch, steps):
    real, step = trainer.kl_to_normal, count(1)
    monkeypatch.setattr(
        trainer, "kl_to_normal", lambda *a: real(*a) * (torch.nan if next(step) in steps else 1)
    )


@pytest.mark.parametrize("method", [adam, torch.optim.RMSprop])
@pytest.mark.parametrize("spoil", [lambda w: w.sum() + torch.inf, lambda w: (w * 0).sqrt().sum()])
def test_a_bad_loss_or_gradient_is_as_if_the_update_never_was(method, spoil):
    def weights_after(losses):
        weight = nn.Parameter(torch.tensor([1.0, -2.0]))
        update = Update([weight], 0.1, method)
        for loss in losses:
            with update.scope([]):
                update.backward(loss(weight))
        assert update.skipped == 0
        return weight.tolist()

    assert weights_after([torch.norm, spoil, torch.norm]) == weights_after([torch.norm] * 2)


def test_training_goes_on_after_a_passing_nan(tmp_path, monkeypatch):
    poison_kl(monkeypatch, {2, 3})
    tiny_run(tmp_path, overrides={"TRAIN.MAX_STEPS": 5, "TRAIN.LOG_INTERVAL": 1})
    assert [row["step"] for row in metrics(tmp_path) if row.get("G_loss", 0) is None] == [2, 3]
    optimisers = last_checkpoint(tmp_path)["optimisers"]
    assert [optimisers[name]["state"][0]["step"] for name in ("G", "D0")] == [3, 5]


def test_a_lasting_nan_stops_the_run_and_keeps_the_last_good_state(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        poison_kl(patch, range(6, 1000))
        settings = {"TRAIN.MAX_STEPS": 500, "TRAIN.SNAPSHOT_INTERVAL": 4, "TRAIN.MAX_SKIPPED": 5}
        message = r"KL_loss has not been finite since step 6.* step 10\..*checkpoint_4\.pt"
        with pytest.raises(GanstackError, match=message):
            tiny_run(tmp_path, overrides=settings)
    run = RunFolder(tmp_path)
    assert run.checkpoints() == [run.checkpoint(4)]
    ganstack.train(resume=tmp_path, overrides={"TRAIN.MAX_STEPS": 6})
    assert list(run.models()) == [4, 6]


@pytest.mark.parametrize(("ramp", "kept"), [(0, 0.999**2), (1, 0.5 * 0.5**0.5)])
def test_the_average_follows_its_closed_form(ramp, kept):
    live = nn.Linear(1, 1, bias=False)
    nn.init.ones_(live.weight)
    average = Average(live, lambda: 0.999, ramp)
    nn.init.zeros_(live.weight)
    average.update(1)
    average.update(2)
    assert average.network.weight.item() == pytest.approx(kept)


def test_the_averages_statistics_are_those_of_its_own_weights():
    live = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    average = Average(live, lambda: 0.999, 0)
    nn.init.constant_(live[0].bias, 100)
    batches = torch.randn(4, 50, 3, generator=torch.Generator().manual_seed(0))
    calibrated = average.calibrated(batches, lambda network, batch: network(batch))
    inputs = average.network[0](batches)
    torch.testing.assert_close(calibrated[1].running_mean, inputs.mean((0, 1)))
    torch.testing.assert_close(calibrated[1].running_var, inputs.var(1).mean(0))
    assert not calibrated.training
    assert average.network[1].num_batches_tracked == live[1].num_batches_tracked == 0
