"""The caller's functions in `ganstack.train`."""

import numpy as np
import pytest
import torch

import ganstack
from ganstack import GanstackError
from ganstack.storage.run_folder import RunFolder
from ganstack.training.sinks import run_files
from tests.support.runs import assert_same_state, metrics, tiny_config

NINE_STEPS = tiny_config(overrides={"TRAIN.MAX_STEPS": 9, "TRAIN.LOG_INTERVAL": 1})
PROMPT = "a red bird"


def stop_at(number):
    return lambda step: step.stop() if step.number == number else None


def redness(step):
    return np.asarray(step.model.generate(PROMPT)[0])[..., 0].mean()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return ganstack.train(NINE_STEPS, output_dir=tmp_path_factory.mktemp("whole"))


def test_one_stops_a_run_at_step_7_which_resumes_exactly(whole, tmp_path):
    seen = []
    watching = {"metrics": {"redness": (redness, 3)}}
    callbacks = [stop_at(7), seen.append, lambda _: torch.rand(5)]
    ganstack.train(NINE_STEPS, output_dir=tmp_path, callbacks=callbacks, **watching)
    run = RunFolder(tmp_path)
    assert run.checkpoints() == [run.checkpoint(7)] and list(run.models()) == [7]

    ganstack.train(resume=tmp_path, callbacks=seen.append, **watching)
    assert_same_state(tmp_path, whole)
    assert [(step.number, step.fraction) for step in seen] == [(n, n / 9) for n in range(1, 10)]
    logged = [row for row in metrics(whole) if "G_loss" in row]
    assert [{"step": step.number, **step.losses} for step in seen] == logged
    measured = [(step.number, step.metrics["redness"]) for step in seen if step.metrics]
    assert [number for number, _ in measured] == [3, 6, 9]
    assert run_files(run).scores["Metrics/redness"] == measured

    run.model(9).unlink()  # As after a kill within the snapshot.
    lines = run.metrics.read_text()
    ganstack.train(resume=tmp_path)
    assert run.metrics.read_text() == lines
    with pytest.raises(GanstackError, match="model of step 1 is gone"):
        _ = seen[0].model


def test_the_model_of_a_step_is_that_of_its_snapshot_and_stays_so(tmp_path):
    models = []
    config = tiny_config("turbo", {"TRAIN.SNAPSHOT_INTERVAL": 1})
    run = ganstack.train(
        config, output_dir=tmp_path / "run", callbacks=lambda step: models.append(step.model)
    )
    [exported] = models[0].export(tmp_path / "first.safetensors")
    saved = [ganstack.load(path) for path in (*RunFolder(run).models().values(), exported)]
    found, expected = (
        [torch.cat([*model.stream(PROMPT)]) for model in each]
        for each in ([*models, models[0]], saved)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert not torch.equal(found[0], found[1])


@pytest.mark.parametrize(
    ("watching", "kind", "message"),
    [
        ({"callbacks": lambda step: 1 / (step.number - 2)}, ZeroDivisionError, "saved at step 2"),
        ({"metrics": {"odd": (lambda step: None, 2)}}, GanstackError, "metric odd gave None"),
    ],
)
def test_an_error_in_one_loses_no_step(watching, kind, message, tmp_path):
    with pytest.raises(kind, match=message):
        ganstack.train(NINE_STEPS, output_dir=tmp_path, **watching)
    assert RunFolder(tmp_path).checkpoint(2).exists()


def test_a_stop_in_a_run_that_comes_first_stops_the_whole(tmp_path):
    seen = []
    watching = {"metrics": {"number": (lambda step: step.number, 1)}}
    config = tiny_config("attngan")
    ganstack.train(config, output_dir=tmp_path, callbacks=[seen.append, stop_at(1)], **watching)
    assert not RunFolder(tmp_path).checkpoints()
    ganstack.train(resume=tmp_path, callbacks=seen.append, **watching)
    assert [(step.phase, step.number, step.metrics) for step in seen] == [
        ("damsm", 1, {}),
        ("damsm", 2, {}),
        ("train", 1, {"number": 1}),
        ("train", 2, {"number": 2}),
    ]


@pytest.mark.slow
def test_a_stop_reaches_every_process(tmp_path):
    ganstack.train(NINE_STEPS, output_dir=tmp_path, gpu="-1,-1", callbacks=stop_at(2))
    assert list(RunFolder(tmp_path).models()) == [2]


@pytest.mark.parametrize(
    ("watching", "message"),
    [
        ({"callbacks": "print"}, "takes a function"),
        ({"callbacks": [print, None]}, "takes a function"),
        ({"metrics": [("redness", redness, 3)]}, "Write it as"),
        ({"metrics": {"redness": redness}}, "Write it as"),
        ({"metrics": {"redness": (3, redness)}}, "Write it as"),
        ({"metrics": {"": (redness, 3)}}, "Write it as"),
        ({"metrics": {"redness": (redness, 0)}}, "interval of the metric redness is 0"),
    ],
)
def test_bad_ones_are_refused_before_anything_is_written(watching, message, tmp_path):
    with pytest.raises(GanstackError, match=message):
        ganstack.train(NINE_STEPS, output_dir=tmp_path / "run", **watching)
    assert not (tmp_path / "run").exists()
