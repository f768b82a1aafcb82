"""A stop, a snapshot or a crash must never change where training ends up."""

import logging
import pickle
import random
import re
import resource
import shutil
import signal
import subprocess
import time
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ganstack
from ganstack import GanstackError
from ganstack.storage import run_folder
from ganstack.storage.run_folder import RunFolder
from tests.support.processes import start_training
from tests.support.runs import (
    COMMAND,
    as_flags,
    assert_same_state,
    last_checkpoint,
    metrics,
    tiny_config,
    tiny_run,
    write_pictures,
    write_stackgan_layout,
)

TWENTY = {"TRAIN.MAX_STEPS": 20, "TRAIN.LOG_INTERVAL": 1}
ENDLESS = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 10**6}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("unbroken"), overrides=TWENTY)


def steps_of(folder):
    return last_checkpoint(folder)["tallies"]["train"]["steps"]


def losses(folder):
    return [row for row in metrics(folder) if "G_loss" in row]


@pytest.mark.parametrize("workers", [0, 2])
def test_ten_steps_and_ten_more_equal_twenty(unbroken, tmp_path, workers):
    tiny_run(tmp_path, overrides=TWENTY | {"TRAIN.MAX_STEPS": 10, "WORKERS": workers})
    ganstack.train(resume=tmp_path, overrides=TWENTY)
    assert steps_of(tmp_path) == 20
    assert_same_state(tmp_path, unbroken)
    assert losses(tmp_path) == losses(unbroken)


def test_snapshots_change_no_weight_and_old_checkpoints_are_pruned(unbroken, tmp_path):
    often = {"TRAIN.SNAPSHOT_INTERVAL": 6, "TRAIN.KEEP_CHECKPOINTS": 3}
    run = RunFolder(tiny_run(tmp_path, overrides=TWENTY | often))
    assert_same_state(tmp_path, unbroken)
    assert run.checkpoints() == [run.checkpoint(step) for step in (12, 18, 20)]
    assert list(run.models()) == [6, 12, 18, 20]


def test_another_seed_gives_other_weights(unbroken, tmp_path):
    tiny_run(tmp_path, overrides=TWENTY | {"SEED": 8})
    with pytest.raises(AssertionError, match="not equal"):
        assert_same_state(tmp_path, unbroken)


def test_steps_that_run_again_are_logged_once(unbroken, tmp_path):
    run = RunFolder(tiny_run(tmp_path, overrides=TWENTY | {"TRAIN.SNAPSHOT_INTERVAL": 15}))
    run.checkpoint(20).unlink()
    with run.metrics.open("a") as file:
        file.write('{"step": 21, "G_lo')
    ganstack.train(resume=tmp_path)
    assert losses(tmp_path) == losses(unbroken)
    events = EventAccumulator(str(run.log)).Reload()
    assert [event.step for event in events.Scalars("G_loss")] == list(range(1, 21))


def test_a_finished_run_names_the_key_that_extends_it(unbroken, tmp_path, caplog):
    run = RunFolder(shutil.copytree(unbroken, tmp_path / "moved"))
    run.model(20).unlink()  # As after a kill between the checkpoint and the model.
    with caplog.at_level(logging.INFO):
        ganstack.train(resume=run.path)
    assert "raise TRAIN.MAX_STEPS (now 20)" in caplog.text
    assert list(run.models()) == [20]


def test_minutes_are_summed_over_resumes(tmp_path):
    tiny_run(tmp_path)
    spent = last_checkpoint(tmp_path)["tallies"]["train"]["seconds"] / 60
    ganstack.train(resume=tmp_path, overrides=ENDLESS | {"TRAIN.MAX_MINUTES": spent * 0.999})
    assert steps_of(tmp_path) == 2
    ganstack.train(resume=tmp_path, overrides={"TRAIN.MAX_MINUTES": spent * 1.000001})
    assert steps_of(tmp_path) == 3


def test_a_run_resumes_from_anywhere_with_its_own_vocabulary(tmp_path, monkeypatch):
    data = write_stackgan_layout(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    tiny_run("run", overrides={"DATA_DIR": "data"})
    vocabulary = last_checkpoint("run")["memory"]["sentences"]["encoder"]
    for path in (data / "text").rglob("*.txt"):
        path.write_text("altogether different words in a longer caption\n")
    monkeypatch.chdir(data)
    ganstack.train(resume="../run", overrides={"TRAIN.MAX_STEPS": 3})
    assert steps_of("../run") == 3
    assert last_checkpoint("../run")["memory"]["sentences"]["encoder"] == vocabulary


def test_a_run_on_precomputed_embeddings_cannot_change_to_an_encoder(tmp_path):
    data = write_stackgan_layout(tmp_path / "data", dimension=5)
    run = tiny_run(tmp_path / "run", overrides={"DATA_DIR": data, "TEXT.ENCODER": "auto"})
    with pytest.raises(GanstackError, match="cannot change its encoder"):
        ganstack.train(resume=run, overrides={"TEXT.ENCODER": "words"})


def test_a_change_that_does_not_fit_leaves_the_run_as_it_was(unbroken):
    before = RunFolder(unbroken).config.read_text()
    with pytest.raises(GanstackError, match=r"checkpoint_20\.pt does not fit the config"):
        ganstack.train(resume=unbroken, overrides={"GAN.GF_DIM": 8})
    assert RunFolder(unbroken).config.read_text() == before


def test_an_existing_run_is_never_overwritten(unbroken, tmp_path):
    with pytest.raises(GanstackError, match=r"already holds a run.*--resume"):
        tiny_run(unbroken)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(GanstackError, match="not an empty folder"):
        tiny_run(tmp_path)


def test_a_full_disk_leaves_the_previous_checkpoint_whole(unbroken, tmp_path):
    run = RunFolder(tiny_run(tmp_path, overrides=TWENTY | {"TRAIN.MAX_STEPS": 10}))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (run.checkpoint(10).stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(GanstackError, match=r"checkpoint_20\.pt: cannot write it"):
            ganstack.train(resume=tmp_path, overrides=TWENTY)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.checkpoints() == [run.checkpoint(10)]
    assert not list(tmp_path.rglob("*.partial"))
    ganstack.train(resume=tmp_path)
    assert_same_state(tmp_path, unbroken)


def start_until(arguments, text):
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    seen = []
    for line in process.stdout:
        if text in line:
            return process
        seen.append(line)
    pytest.fail("".join(seen))


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_saves_and_exits(tmp_path, number):
    flags = as_flags(tiny_config(overrides=ENDLESS))
    with start_until(
        ["--cfg", "birds_3stages", "--output_dir", tmp_path, *flags], "step 1 "
    ) as process:
        try:
            with pytest.raises(GanstackError, match="another process"):
                ganstack.train(resume=tmp_path)
        finally:
            process.send_signal(number)
        output = process.stdout.read()
    assert process.returncode == 128 + number
    assert f"Saved at step {steps_of(tmp_path)}. Continue with --resume" in output
    assert "Traceback" not in output


@pytest.mark.slow
def test_ten_kills_at_random_moments_change_nothing(tmp_path):
    """With a snapshot at every step, most of the kills land inside one."""
    killed, rng = tmp_path / "killed", random.Random(0)
    tiny_run(killed, overrides={"TRAIN.MAX_STEPS": 1, "TRAIN.SNAPSHOT_INTERVAL": 1})
    for _ in range(10):
        process = start_training(["--resume", killed, *as_flags(ENDLESS)])
        time.sleep(rng.uniform(0, 0.6))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    end = {"TRAIN.MAX_STEPS": steps_of(killed) + 1}
    ganstack.train(resume=killed, overrides=end)
    assert not list(killed.rglob("*.partial"))
    assert_same_state(killed, tiny_run(tmp_path / "unbroken", overrides=end))


def test_a_run_killed_before_its_first_checkpoint_starts_again(unbroken, tmp_path):
    shutil.copy(RunFolder(unbroken).config, tmp_path)
    ganstack.train(resume=tmp_path)
    assert_same_state(tmp_path, unbroken)


@pytest.mark.parametrize("change", ["", "captions", "picture files", "pictures", "embeddings"])
def test_a_resumed_run_says_what_has_changed_in_its_data(change, tmp_path, caplog):
    if change == "embeddings":
        data, encoder = write_stackgan_layout(tmp_path / "data", dimension=5), "auto"
    else:
        data, encoder = write_pictures(tmp_path / "data", range(6)), "words"
    run = tiny_run(tmp_path / "run", overrides={"DATA_DIR": data, "TEXT.ENCODER": encoder})
    data = shutil.copytree(data, tmp_path / "moved", copy_function=shutil.copy)
    if change == "captions":
        (data / "3.txt").write_text("some noise of picture 3")
    elif change == "embeddings":
        other = pickle.dumps(list(np.ones((6, 2, 5), np.float32)), protocol=2)
        (data / "train" / "char-CNN-RNN-embeddings.pickle").write_bytes(other)
    elif change:
        write_pictures(data, [3 if change == "picture files" else 6], seed=1)
    ganstack.train(resume=run, data_dir=data, overrides={"TRAIN.MAX_STEPS": 3})
    said = re.findall(r"The training (.*) in .* have changed", caplog.text)
    assert said == ([change] if change else [])


def test_two_runs_of_one_second_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_folder, "datetime", SimpleNamespace(now=lambda: date(2026, 1, 31)))
    with RunFolder.fresh(None, "birds") as first, RunFolder.fresh(None, "birds") as second:
        assert first.path != second.path
