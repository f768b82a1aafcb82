"""The GPU campaign, rehearsed offline on the CPU at a tiny size."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from PIL import Image

import ganstack
from benchmarks import gpu
from benchmarks.campaign import bundle, report, run
from benchmarks.campaign.tasks import MODEL, Plan, Task
from benchmarks.table import TRAINING
from ganstack.data.images.decode import decode
from ganstack.data.sources import open_dataset
from tests.support.runs import ROOT, as_flags, tiny_config, write_stackgan_layout

NETWORK = "tests/tiny"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands for a download of NETWORK."""
    import timm

    snapshot = tmp_path / "hub" / "models--tests--tiny" / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    torch.manual_seed(0)
    model = timm.create_model("test_resnet")
    timm.models._hub.save_config_for_hf(model, snapshot / "config.json")
    safetensors.torch.save_file(model.state_dict(), snapshot / "model.safetensors")
    monkeypatch.setattr(bundle, "snapshot_download", lambda name, **_: {NETWORK: snapshot}[name])


@pytest.mark.slow
def test_the_campaign_rehearses_from_parts_that_arrive_late(tmp_path, hub, capsys):
    data, parts, out = (
        write_stackgan_layout(tmp_path / "data"),
        tmp_path / "parts",
        tmp_path / "out",
    )
    settings = tiny_config("turbo", {"IMSIZE": 16, "TRAIN.MAX_STEPS": 0})
    del settings["DATA_DIR"]
    (preset := tmp_path / "tiny.yml").write_text("RECIPE: turbo")
    flags = [str(data), f"--out={parts}", f"--preset={preset}", *as_flags(settings)]
    flags += [f"--inception={NETWORK}@32", "--features=pixels", "--samples=8", "--part_mb=0.1"]
    bundle.main([*flags, "--only", "fid", "kid", "grid", "--packages"])
    assert max(part.stat().st_size for part in parts.iterdir()) == 100_000

    late = parts / "data.000"
    content = late.read_bytes()
    late.write_bytes(content[:-1])
    flags = [f"--bundle={parts}", f"--work={tmp_path / 'work'}", f"--out={out}", "--rehearse"]
    flags.append("--minutes=0.001")
    # Without site-packages: it must start on a machine that lacks what ganstack needs.
    command = [sys.executable, "-S", "-m", "benchmarks.campaign.run", *flags, "--only=turbo"]
    first = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "train: waits for data.000" in first and "Not finished" in first

    late.write_bytes(content)
    assert not run.main(flags), capsys.readouterr().out
    assert "Finished" in capsys.readouterr().out
    text = (out / "report.md").read_text()
    rows = json.loads((out / "quality.json").read_text())["rows"]
    assert f"with {rows[MODEL]['fid']:.1f} against {rows[TRAINING]['fid']:.1f}" in text
    assert "birds_3stages: not measured" in text and "A rehearsal" in text
    assert ganstack.load(out / MODEL, gpu=-1).generate("a red bird")[0].size == (16, 16)
    with Image.open(out / "sheet.jpg") as sheet:
        assert sheet.format == "JPEG"
    before, after = (open_dataset(each).splits["test"] for each in (data, tmp_path / "work/data"))
    assert [r.captions for r in after.records] == [r.captions for r in before.records]
    assert {min(decode(record.picture).size) for record in after.records} == {16}


def piece(work, tasks, seconds=60):
    campaign = run.Campaign(Plan({}, "", [], [], {}, [], [], []), work, work)
    campaign.run_piece(tasks, seconds)
    return list(campaign.states.values())


def script(name, code, after="", **options):
    return Task(name, "", ["-c", code], after=after, **options)


def test_a_failure_holds_up_only_what_comes_after_it_and_nothing_runs_twice(tmp_path):
    tasks = [
        script("broken", "raise SystemExit(3)"),
        script("dependent", "", after="broken"),
        script("other", "open('once', 'x')"),
    ]
    for _ in range(2):
        assert piece(tmp_path, tasks) == [run.FAILED, run.TO_DO, run.DONE]


@pytest.fixture
def time_runs_out(monkeypatch):
    """A piece ends as soon as its task has made the file `ready`."""
    wait = subprocess.Popen.wait

    def waiting(process, timeout=None):
        while timeout != run._SECONDS_TO_SAVE and process.poll() is None:
            if Path("ready").exists():
                Path("ready").unlink()
                raise subprocess.TimeoutExpired(process.args, timeout)
            os.sched_yield()
        return wait(process, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", waiting)


@pytest.mark.parametrize(("resumes", "state"), [(True, run.STOPPED), (False, run.FAILED)])
def test_a_task_that_outlasts_a_piece_may_save(
    resumes, state, tmp_path, time_runs_out, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    code = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
open('ready', 'w')
signal.sigwait([signal.SIGTERM])
print('saved', file=open('saves', 'a'), flush=True)"""
    tasks = [script("long", code, resumes=resumes), script("next", "")]
    assert piece(tmp_path, tasks) == [run.STOPPED, run.TO_DO]
    assert piece(tmp_path, tasks) == [state, run.TO_DO]
    assert Path("saves").read_text().split() == ["saved", "saved"]


@pytest.mark.parametrize(
    ("plain", "verdict"), [(4.1, "met, with 4.10"), (3.9, "missed, with 3.90")]
)
def test_the_aim_for_the_step_is_read_from_the_benchmark(plain, verdict, monkeypatch, capsys):
    for name in ("empty_cache", "memory_allocated", "memory_reserved", "reset_peak_memory_stats"):
        monkeypatch.setattr(torch.cuda, name, lambda: 0)
    for name in ("max_memory_allocated", "max_memory_reserved"):
        monkeypatch.setattr(torch.cuda, name, lambda: 0)
    monkeypatch.setattr(gpu, "ours", lambda cfg, _: 0.5 if cfg.TRAIN.COMPILE is True else 1)
    monkeypatch.setattr(gpu, "plain", lambda _: plain)
    monkeypatch.setattr(gpu, "time_per_call", lambda seconds, *_: seconds)
    gpu.compare("birds_3stages", ["compiled", "default"], {}, profile=False)
    assert report.step_verdict(capsys.readouterr().out) == f"{verdict} times"


@pytest.mark.parametrize(
    ("fid", "minutes", "verdict"), [(47, 15, "met"), (49, 15, "missed"), (47, 16, "missed")]
)
def test_the_aim_for_fid_counts_the_minutes(fid, minutes, verdict):
    rows = {MODEL: {"fid": fid, "budget_minutes": minutes}, TRAINING: {"fid": 48}}
    assert report.fid_verdict(rows).startswith(verdict)
