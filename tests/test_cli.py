"""The originals' command."""

import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ganstack.cli import main, parser
from ganstack.data.sources import open_dataset
from ganstack.data.splits import hold_out
from ganstack.metrics import scorer
from ganstack.training import loop
from tests.support.golden import GOLDEN
from tests.support.runs import (
    as_flags,
    interrupt_every,
    last_checkpoint,
    metrics,
    tiny_config,
    write_stackgan_layout,
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiny(*flags, **overrides):
    return main(["--cfg", "birds_3stages", *as_flags(tiny_config(overrides=overrides)), *flags])


def test_a_run_leaves_the_originals_folders_and_tags(capsys):
    """The run picks its seed, so all that follows must hold for any."""
    assert tiny(SEED=-1) == 0
    [run] = Path("output").iterdir()
    assert re.fullmatch(r"birds_3stages_\d{4}(_\d\d){5}", run.name)
    assert yaml.safe_load((run / "config.yml").read_text())["SEED"] > 0
    for name in ("netG_2.pth", "netD0.pth", "netD1.pth"):
        assert (run / "Model" / name).is_file()
    for name in ("real_samples.png", "count_000000002_fake_samples1.png"):
        assert (run / "Image" / name).is_file()

    tags = {"D_loss", "D_loss0", "D_loss1", "G_loss", "G_loss1", "KL_loss", "G_like_cov2"}
    events = EventAccumulator(str(run / "Log")).Reload()
    assert tags <= set(events.Tags()["scalars"])
    assert {"real_img", "fake_img0", "fake_img1", "samples"} <= set(events.Tags()["images"])
    [shown] = events.Tensors("samples_captions/text_summary")[0].tensor_proto.string_val
    records = open_dataset("builtin:birds:12").splits["train"].records
    assert shown.decode().splitlines()[0].strip() in {text for r in records for text in r.captions}
    for tag in tags:
        logged = [(row["step"], pytest.approx(row[tag])) for row in metrics(run) if tag in row]
        assert [(event.step, event.value) for event in events.Scalars(tag)] == logged

    printed = capsys.readouterr()
    assert "Device: CPU" in printed.err
    assert re.search(r"step 2 .* images/s, .* left", printed.out)
    assert Path(printed.out.split()[-1]) == run / "Image" / "sheet_000000002.png"


def test_an_absent_gpu_in_a_config_is_only_a_warning(capsys):
    assert tiny(CUDA=True, GPU_ID=99) == 0
    assert "warning: GPU_ID names GPU 99" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gpu", "99"], "GPU 99 is absent"),
        (["--set", "TRAIN.MAX_STEP=3"], "Did you mean TRAIN.MAX_STEPS"),
        (["--set", "TRAIN.BATCH_SIZE=1"], "batch norm needs 2"),
        (["--data_dir", "data/birds"], "--cfg demo"),
        (["--set", "TRAIN.FLAG=false"], "TRAIN.NET_G names nothing"),
        (["--set", "TRAIN.NET_G=absent.pth"], "absent.pth"),
        (["--set", f"TRAIN.NET_G={GOLDEN}/stackgan2/netG_2000.pth"], "does not fit the config"),
        (["--set", "VISDOM_HOST=no such/thing"], "VISDOM_HOST"),
    ],
)
def test_bad_input_gets_one_line_before_anything_is_written(capsys, flags, message):
    assert tiny(*flags) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("error: ")
    assert message in last
    assert not list(Path("output").glob("*"))


def test_a_cut_picture_is_named_and_can_be_skipped(tmp_path, capsys):
    data = write_stackgan_layout(tmp_path / "data", train=4)
    cut = next(data.rglob("train_1.jpg"))
    cut.write_bytes(cut.read_bytes()[:-400])
    assert tiny("--data_dir", "data") == 1
    assert "train_1.jpg" in capsys.readouterr().err
    assert tiny("--data_dir", "data", "--set", "DATA.SKIP_BAD=true") == 0
    assert "reduced from 4 to the 3 pictures" in capsys.readouterr().err


def test_every_seed_holds_out_the_same_pictures_and_they_are_checked(tmp_path, capsys):
    for number in range(200):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(f"{number}.png")
    held = hold_out(open_dataset(tmp_path), 0)[1].records[0].key
    Path(f"{held}.png").write_bytes(b"")
    flags = ("--data_dir", ".", "--set", "GAN.B_CONDITION=false", "--set", "DATA.SKIP_BAD=true")
    assert tiny(*flags[:4]) == 1
    assert f"{held}.png" in capsys.readouterr().err
    runs = [tmp_path.with_name(f"{tmp_path.name}_{seed}") for seed in (1, 2)]
    for seed, run in enumerate(runs):
        assert tiny(*flags, "--output_dir", str(run), SEED=seed) == 0
    assert len({last_checkpoint(run)["memory"]["pictures"] for run in runs}) == 1


def test_pictures_without_captions(tmp_path, capsys):
    pictures = str(write_stackgan_layout(tmp_path / "data") / "CUB_200_2011" / "images")
    assert tiny("--data_dir", pictures) == 1
    assert "the captions are missing" in capsys.readouterr().err
    assert tiny("--data_dir", pictures, "--set", "GAN.B_CONDITION=auto", "--output_dir", "run") == 0
    assert "trains unconditionally" in capsys.readouterr().err
    assert not [key for key in torch.load("run/Model/netG_2.pth") if "ca_net" in key]


def test_ctrl_c_saves_though_it_has_closed_the_pipe(monkeypatch):
    class ClosedPipe(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    interrupt_every(monkeypatch, 1)
    monkeypatch.setattr(sys, "stdout", ClosedPipe())
    monkeypatch.setattr(sys, "stderr", ClosedPipe())
    assert tiny("--output_dir", "run") == 130
    assert Path("run/Model/checkpoint_1.pt").is_file()


def test_captions_in_any_script_pass_through_a_windows_pipe(tmp_path, monkeypatch):
    data = write_stackgan_layout(tmp_path / "data")
    next(data.rglob("train_1.txt")).write_text("красная " * 99, encoding="utf-8")
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", pipe)
    assert main(["data", "info", "data"]) == 0
    assert "красная".encode("unicode_escape") in pipe.buffer.getvalue()


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, MemoryError])
def test_running_out_of_memory_names_what_to_lower(monkeypatch, capsys, error):
    def exhaust(*args):
        raise error

    monkeypatch.setattr(loop, "take_step", exhaust)
    monkeypatch.setattr(scorer, "look", exhaust)
    assert tiny("--output_dir", "run") == 1
    assert "TRAIN.BATCH_SIZE" in capsys.readouterr().err
    assert main(["--resume", "run"]) == 1
    assert "TRAIN.BATCH_SIZE" in capsys.readouterr().err
    birds = "builtin:birds:20"
    assert main(["score", birds, "--real", birds, "--features", "pixels"]) == 1
    assert "Lower --samples" in capsys.readouterr().err


def test_bench_keeps_the_flags_that_stand_before_it():
    flags = ["--cfg", "small", "--gpu", "-1", "--data_dir", "mine", "--set", "SEED=1"]
    before, after = (parser().parse_args(line) for line in ([*flags, "bench"], ["bench", *flags]))
    assert before == after and before.cfg == "small"


def test_help_imports_nothing_slow():
    script = "import sys, ganstack.cli as c; c.parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ganstack.cli.train" in loaded
    assert not {"torch", "numpy", "PIL"} & set(loaded)
