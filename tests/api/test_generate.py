"""`ganstack generate`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import ganstack
from ganstack.api.drawing.gallery import slug
from tests.support.models import EMBEDDING_SIZE, alike, opened, pixels
from tests.support.runs import ROOT

RED, BLUE = "a red bird with black wings", "a blue bird"


def test_the_folder_holds_the_pictures_in_name_order(command, run, model, tmp_path):
    prompts = [RED, BLUE, RED]
    command("generate", run, *prompts, "-n", 11, "--seed", 3, "--out", tmp_path)
    found = opened(tmp_path)
    assert pixels(found) == pixels(model.generate(prompts, n=11, seed=3))
    assert found[21].info == {"prompt": BLUE, "seed": "3", "index": "10", "truncation": "1.0"}
    assert (tmp_path / "0002_a-blue-bird_seed3_10.png").exists()


def test_flags_may_stand_anywhere(command, run, model, tmp_path):
    printed = command("--seed", 4, "--gpu", -1, "generate", run, "--out", tmp_path, RED, "-n", 2)
    assert pixels(opened(tmp_path)) == pixels(model.generate(RED, n=2, seed=4))
    assert printed.out == f"Wrote 2 pictures into {tmp_path}\n"
    assert "GPU 99 is absent" in command("--gpu", 99, "generate", run, RED, status=1).err


def test_a_second_call_replaces_nothing(command, run, tmp_path):
    (tmp_path / "2024_holiday.png").write_text("mine")
    command("generate", run, RED, "--out", tmp_path, "--sheet", "--animate")
    before = {path: path.read_bytes() for path in tmp_path.glob("*_*")}
    command("generate", run, RED, "--out", tmp_path, "--sheet", "--animate", "--truncation", 0.5)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(list(tmp_path.glob("0002_*"))) == 3 == len(before) - 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_prompts_as_notepad_saves_it(command, run, model, tmp_path, encoding):
    prompts = [RED, "a blue bird in a café"]
    (tmp_path / "p.txt").write_bytes(f"{RED} \r\n\r\n{prompts[1]}\r\n".encode(encoding))
    command("generate", run, "--prompts", tmp_path / "p.txt", "--out", tmp_path / "out")
    found = opened(tmp_path / "out")
    assert [picture.info["prompt"] for picture in found] == prompts
    assert pixels(found) == pixels(model.generate(prompts))


@given(st.text(max_size=80))
def test_any_prompt_makes_a_safe_name(text):
    name = slug(text)
    assert len(name.encode()) <= 60 and all(part.isalnum() or part == "-" for part in name)


def test_odd_prompts_stay_text_and_warn_once(command, run, tmp_path):
    prompts = ["../../up", "C:\\con <b>", "赤い鳥 🐦", "???", "red " * 400]
    printed = command("generate", run, *prompts, "--out", tmp_path / "out")
    assert printed.err.count("warning:") == 1 and list(tmp_path.iterdir()) == [tmp_path / "out"]
    assert [p.info["prompt"] for p in opened(tmp_path / "out")] == [p.strip() for p in prompts]


def test_stages_stand_side_by_side_with_the_picture_last(command, run, model, tmp_path):
    command("generate", run, RED, "--stages", "--out", tmp_path)
    (stages,) = opened(tmp_path, "*_stages.png")
    assert stages.size == (64, 32)
    assert pixels([stages.crop((32, 0, 64, 32))]) == pixels(model.generate(RED))


def test_a_long_sheet_is_split_into_pages(command, run, model, tmp_path):
    printed = command("generate", run, *[BLUE] * 32, RED, "--sheet", "--out", tmp_path)
    first, second = opened(tmp_path, "*sheet*")
    assert (first.height, second.height) == (4 + 32 * 68, 4 + 68)
    tile = second.crop((234, 4, 298, 68)).resize((32, 32), Image.Resampling.NEAREST)
    assert alike([tile], model.generate(RED)) and printed.out.count("Sheet: ") == 2


@pytest.mark.parametrize(
    ("flags", "text", "seed"),
    [((BLUE, "--animate"), BLUE, 0), (("--animate",), RED, 1), (("--to_seed", 9), RED, 9)],
)
def test_an_animation_goes_there_and_back(command, run, model, tmp_path, flags, text, seed):
    command("generate", run, RED, *flags, "--out", tmp_path)
    with Image.open(next(tmp_path.glob("*.gif"))) as gif:
        frames = pixels(frame.convert("RGB") for frame in ImageSequence.Iterator(gif))
    ends = [*model.generate(RED), *model.generate(text, seed=seed)]
    assert len(frames) == 48 and frames[1:] == frames[:0:-1]
    assert [frames[0], frames[24]] == pixels(end.quantize().convert("RGB") for end in ends)


def test_a_file_of_embeddings_takes_the_place_of_text(command, run_of, tmp_path):
    run, rows = run_of("precomputed"), np.random.default_rng(0).random((3, EMBEDDING_SIZE))
    np.save(tmp_path / "rows.npy", rows)
    command("generate", run, "--embeddings", tmp_path / "rows.npy", "--out", tmp_path / "out")
    assert pixels(opened(tmp_path / "out")) == pixels(ganstack.load(run).generate(rows))
    assert "--embeddings" in command("generate", run, RED, status=1).err


def test_an_unconditional_model_needs_no_prompt(command, run_of, tmp_path):
    printed = command("generate", run_of("unconditional"), "-n", 2, "--out", tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"0001_seed0_00.png", "0001_seed0_01.png", "manifest.jsonl"}
    assert "warning" not in printed.err


def test_an_original_file_draws_with_its_config(command, tmp_path):
    golden, out = ROOT / "tests" / "golden" / "stackgan2_uncond", ("--out", tmp_path)
    weights, config = golden / "netG_2000.pth", ("--cfg", golden / "cfg.yml")
    assert "--cfg" in command("generate", weights, *out, status=1).err
    wrong = command("generate", weights, *config, "--set", "GAN.Z_DIM=77", *out, status=1)
    assert "does not fit the config" in wrong.err
    command("generate", weights, *config, *out)
    assert [picture.size for picture in opened(tmp_path)] == [(256, 256)]


def test_a_config_beside_a_run_is_said_to_be_ignored(command, run, tmp_path):
    assert "ignored" in command("generate", run, RED, "--cfg", "demo", "--out", tmp_path).err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "Give it a prompt"),
        (("",), "is empty"),
        ((RED, "-n", 0), "n is 0"),
        ((RED, "--details"), "no attention maps or masks"),
        ((RED, "--parent", 1), "no parent code"),
        ((RED, RED, RED, "--animate"), "one prompt or two"),
        ((RED, "--to_seed", -2), "--to_seed is -2"),
        ((RED, "--size", 720), "Add --video"),
        ((RED, "--video", "--size", "big"), "1280x720"),
        ((RED, "--video", "--size", 9000), "16 to 8192"),
        ((RED, "--video", "--seeds", "1,-2"), "A seed is -2"),
        (("--like", "empty.txt"), "no PNG picture"),
        (("--prompts", "absent.txt"), "cannot read it"),
        (("--prompts", "empty.txt"), "holds no prompt"),
        ((RED, "--embeddings", "rows.npy"), "one or the other"),
        ((RED, "--out", "empty.txt"), "is a file"),
    ],
)
def test_bad_input_gets_one_line_and_no_files(command, run, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.txt").write_text("\n")
    last = command("generate", run, *flags, status=1).err.splitlines()[-1]
    assert last.startswith("error: ") and cause in last
    assert [path.name for path in tmp_path.iterdir()] == ["empty.txt"]
