"""Scores during training: the logs, the best model and the warning of a collapse."""

import json
import shutil
import socket

import pytest
import torch

import ganstack
from ganstack.errors import GanstackError
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler
from ganstack.recipes.stackgan2.trainer import condGANTrainer
from ganstack.storage.model_file import ModelFile
from ganstack.storage.run_folder import RunFolder
from ganstack.training.scores import scoring
from tests.support.runs import ROOT, assert_same_state, interrupt_every, metrics, tiny_run

EACH_STEP = {"DATA_DIR": "builtin:birds:40", "TRAIN.SNAPSHOT_INTERVAL": 1}


def rows(folder):
    return [json.loads(line) for line in RunFolder(folder).scores.read_text().splitlines()]


def logged(folder, tag):
    return {row["step"]: row[tag] for row in metrics(folder) if tag in row}


def step_of_best(folder):
    run = RunFolder(folder)
    best = run.best_model.read_bytes()
    return [step for step, path in run.models().items() if path.read_bytes() == best]


def spoil_from(monkeypatch, step, spoil):
    """From `step` on, `spoil` changes the generator that each snapshot publishes."""
    trained = condGANTrainer.trained

    def spoilt(self):
        sampler = trained(self)
        if self.ctx.step >= step:
            with torch.no_grad():
                spoil(sampler.generator)
        return sampler

    monkeypatch.setattr(condGANTrainer, "trained", spoilt)


def test_scoring_changes_no_weight_and_its_tags_name_the_network(classifier, tmp_path, monkeypatch):
    matcher = tiny_run(tmp_path / "matcher", "damsm")
    settings = {**EACH_STEP, "TRAIN.MAX_STEPS": 3}
    networks = {"SCORE.FEATURES": classifier, "SCORE.MATCHER": matcher}
    scored = tiny_run(tmp_path / "scored", overrides=settings | networks)
    monkeypatch.setattr(scoring.SampleScores, "take", lambda *_: None)
    unscored = tiny_run(tmp_path / "unscored", overrides=settings)

    assert_same_state(scored, unscored)
    published = [ModelFile.read(RunFolder(run).model(3)).state for run in (scored, unscored)]
    torch.testing.assert_close(*published, rtol=0, atol=0)
    for tag in ("FID", "KID", "Inception_mean", "NLPP_mean", "precision", "recall", "diversity"):
        assert list(logged(scored, f"{tag}/test_resnet_32px")) == [1, 2, 3]
    assert list(logged(scored, "R_precision_real/damsm")) == [1, 2, 3]
    assert rows(scored)[0]["protocol"]["real"]["split"] == "held-out"


def test_a_collapse_is_shown_and_the_best_model_outlives_it(tmp_path, monkeypatch, caplog):
    run = tiny_run(tmp_path / "run", overrides=EACH_STEP)
    kids = logged(run, "KID/pixels")
    assert step_of_best(run) == [best := min(kids, key=kids.get)]
    assert "collapsed" not in caplog.text

    def one_picture(generator):
        for weight in generator.parameters():
            weight.zero_()

    spoil_from(monkeypatch, 3, one_picture)
    ganstack.train(resume=run, overrides={"TRAIN.MAX_STEPS": 4})
    diversity = logged(run, "diversity/pixels")
    assert diversity[2] > 0.5
    assert diversity[3] == diversity[4] == 0
    assert "collapsed: at step 3" in caplog.text
    assert f"step {best}. The best snapshot is kept as {RunFolder(run).best_model}" in caplog.text
    assert step_of_best(run) == [best]


def test_the_lowest_kid_is_kept_across_resumes(tmp_path, monkeypatch):
    kids = iter([3.0, 1.0, 2.0, 0.5, 9.0])
    monkeypatch.setattr("ganstack.metrics.scorer.kid", lambda *_: (next(kids), 0.0))
    run = tiny_run(tmp_path / "run", overrides=EACH_STEP)
    for steps, changes, best in ((3, {}, 2), (4, {}, 4), (5, {"SCORE.FEATURES": "pixels@4"}, 5)):
        ganstack.train(resume=run, overrides={"TRAIN.MAX_STEPS": steps, **changes})
        assert step_of_best(run) == [best]


def test_scores_of_version_1_are_still_read(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    shutil.copy(ROOT / "tests" / "formats" / "scores_v1.jsonl", RunFolder(folder).scores)
    ganstack.train(resume=folder, overrides={"TRAIN.MAX_STEPS": 3})
    assert [row["step"] for row in rows(folder)] == [2, 3]
    assert RunFolder(folder).chosen_model().name == "model_3.safetensors"


def test_a_generator_that_ignores_its_noise_is_reported(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(
        StackGAN2Sampler,
        "forward",
        lambda self, inputs: self.stages({**inputs, **{n: 0 * inputs[n] for n in self.noise}})[-1],
    )
    run = tiny_run(tmp_path / "run", overrides={**EACH_STEP, "TRAIN.MAX_STEPS": 3})
    assert max(logged(run, "caption_diversity/pixels").values()) < 0.01
    assert caplog.text.count("ignores its noise") == 1


def test_without_inception_training_warns_once_and_goes_on(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GANSTACK_INCEPTION_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        settings = {"SCORE.FEATURES": "inception"}
        run = tiny_run(tmp_path / "run", "stackgan1", settings)  # Stage I is a run of its own.
    assert caplog.text.count("Inception-v3 cannot be downloaded") == 1
    assert list(logged(run, "diversity/pixels")) == [2]


def test_scores_keep_their_interval_and_do_not_delay_ctrl_c(tmp_path, monkeypatch):
    settings = {"TRAIN.SNAPSHOT_INTERVAL": 2, "SCORE.INTERVAL": 3, "TRAIN.MAX_STEPS": 7}
    interrupt_every(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        tiny_run(tmp_path / "run", overrides=settings)
    run = ganstack.train(resume=tmp_path / "run")
    assert list(RunFolder(run).models()) == [2, 4, 5, 6, 7]
    # Four steps of four pictures pay for sixteen samples.
    counts = {row["step"]: row["protocol"]["samples"]["count"] for row in rows(run)}
    assert counts == {4: 16, 7: 16}


def test_training_pictures_never_pass_for_held_out_ones(classifier, tmp_path, caplog):
    settings = {"SCORE.FEATURES": classifier, "SCORE.METRICS": "fid, is", "SCORE.SAMPLES": 6}
    run = tiny_run(tmp_path / "run", overrides=settings)  # Too few to hold any out.
    tags = [tag.partition("/")[0] for tag in metrics(run)[-1]]
    assert tags == [
        "step",
        "KID_train",
        "Inception_mean",
        "precision_train",
        "coverage_train",
        "diversity",
    ]
    assert "fid is left out" in caplog.text
    assert rows(run)[0]["protocol"]["real"]["split"] == "train"
    assert not RunFolder(run).best_model.exists()


@pytest.mark.parametrize(
    ("key", "value"), [("FEATURES", "absent.pth"), ("METRICS", "fdi"), ("SAMPLES", 1)]
)
def test_a_wrong_setting_stops_a_run_before_it_starts(key, value, tmp_path):
    with pytest.raises(GanstackError, match=str(value)):
        tiny_run(tmp_path / "run", overrides={f"SCORE.{key}": value})
    assert not (tmp_path / "run").exists()
