"""Starting a run from an exported model, on other pictures."""

import pytest
import torch

import ganstack
from ganstack import GanstackError
from ganstack.recipes import recipe_named
from ganstack.recipes.loading import load_trained
from ganstack.storage.run_folder import RunFolder
from tests.support.runs import ROOT, tiny_run, write_stackgan_layout
from tests.support.shapes import write_shapes


@pytest.mark.parametrize("name", ["stackgan2", "stylegan2", "turbo"])
def test_a_fresh_run_takes_the_weights_and_the_encoder_of_a_model(name, tmp_path):
    model = tmp_path / "model.safetensors"
    RunFolder(tiny_run(tmp_path / "first", name)).latest_model().rename(model)
    before = load_trained(model)

    data = write_stackgan_layout(tmp_path / "data")
    still = {"TRAIN.GENERATOR_LR": 0, "TRAIN.MAX_STEPS": 1, "SEED": 8}
    run = tiny_run(tmp_path / "second", name, still | {"TRAIN.NET_G": model, "DATA_DIR": data})
    after = load_trained(run)
    assert list(RunFolder(run).models()) == [1]
    assert after.assets == before.assets
    weights = (dict(each.named_parameters()) for each in (after, before))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=1e-4)

    model.unlink()
    ganstack.train(resume=run, overrides={"TRAIN.MAX_STEPS": 2})
    assert list(RunFolder(run).models()) == [1, 2]


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [
        ("turbo", "stylegan2_v1.safetensors", "is a stylegan2 model. Give a turbo one"),
        ("stackgan2", "absent.safetensors", "no such model or run folder"),
        ("turbo", "run_v1/Model/netG_2.pth", "cannot start from"),
    ],
)
def test_another_kind_of_file_is_refused_before_a_folder_is_made(name, file, cause, tmp_path):
    with pytest.raises(GanstackError, match=cause):
        tiny_run(tmp_path / "run", name, {"TRAIN.NET_G": ROOT / "tests" / "formats" / file})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["stackgan2", "damsm", "vhe", "cycle"])
def test_weights_that_know_other_words_say_so_once(name, tmp_path, caplog):
    start = {recipe_named(name).weights_key: tiny_run(tmp_path / "birds", name)}
    assert "know only" not in caplog.text
    data = write_shapes(tmp_path / "data", ["red"], lambda *_: "bird красный")
    tiny_run(tmp_path / "tuned", name, start | {"DATA_DIR": data})
    ganstack.train(resume=tmp_path / "tuned", overrides={"TRAIN.MAX_STEPS": 3})
    assert caplog.text.count("know only 50% of the words") == 1
