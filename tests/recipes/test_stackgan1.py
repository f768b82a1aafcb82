"""What is particular to the first StackGAN: its two stages, epochs and captions file."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import ganstack
from ganstack.config import entries_of, find_config, flatten, read_entries
from ganstack.data.loader import stream
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt
from ganstack.legacy.pth import Original
from ganstack.recipes import configure
from ganstack.recipes.loading import load_trained
from ganstack.recipes.stackgan1.sampler import run_generator
from ganstack.recipes.stackgan1.trainer import make_trainer
from ganstack.sheets import to_picture
from ganstack.storage.run_folder import RunFolder
from ganstack.training.context import Context
from tests.support.golden import GOLDEN, Golden
from tests.support.runs import (
    last_checkpoint,
    tiny_config,
    tiny_run,
    write_stackgan_layout,
)
from tests.support.torch7 import captions_file

STAGE_ONE = {"STAGE": 1, "IMSIZE": 16}
PROMPTS = [Prompt("a red bird with blue wings"), Prompt("green wings on a yellow bird")]

ORIGINAL_COCO_S2 = """\
CONFIG_NAME: 'stageII'
DATASET_NAME: 'coco'
EMBEDDING_TYPE: 'cnn-rnn'
GPU_ID: '0,1'
Z_DIM: 100
STAGE1_G: '../output/coco_stageI/Model/netG_epoch_120.pth'
DATA_DIR: '../data/coco'
WORKERS: 4
IMSIZE: 256
STAGE: 2
TRAIN:
    FLAG: True
    BATCH_SIZE: 40
    MAX_EPOCH: 100
    LR_DECAY_EPOCH: 20
    SNAPSHOT_INTERVAL: 5
    DISCRIMINATOR_LR: 0.0002
    GENERATOR_LR: 0.0002
    COEFF:
      KL: 2.0
GAN:
    CONDITION_DIM: 128
    DF_DIM: 96
    GF_DIM: 192
    R_NUM: 2
TEXT:
    DIMENSION: 1024
"""


def config(overrides=None):
    return configure(entries_of(tiny_config("stackgan1", overrides), "test"))


def names(folder, pattern):
    return {path.name for path in folder.glob(pattern)}


def stages(sampler, inputs=None):
    return sampler.stages(inputs or sampler.inputs(PROMPTS, stream(0)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Both stages, from one command."""
    return tiny_run(tmp_path_factory.mktemp("both") / "run", "stackgan1")


def test_an_originals_config_selects_the_recipe_and_equals_the_preset(tmp_path):
    (tmp_path / "coco_s2.yml").write_text(ORIGINAL_COCO_S2)
    theirs = flatten(configure(read_entries(tmp_path / "coco_s2.yml")))
    ours = flatten(configure(read_entries(find_config("stackgan1/coco_s2"))))
    assert theirs["RECIPE"] == "stackgan1"
    assert {key for key in ours if ours[key] != theirs[key]} == {"GPU_ID", "STAGE1_G", "DATA_DIR"}


def test_a_misplaced_key_does_not_pull_another_familys_config_here():
    with pytest.raises(GanstackError, match=r"Did you mean TRAIN\.NET_G"):
        configure(entries_of({"TREE.BRANCH_NUM": 3, "NET_G": "a.pth"}, "test"))


@pytest.mark.parametrize(("stage", "size"), [(1, 256), (2, 32)])
def test_a_size_must_suit_its_stage(stage, size):
    with pytest.raises(GanstackError, match=f"IMSIZE is {size}, but STAGE {stage} draws"):
        config({"STAGE": stage, "IMSIZE": size})


@pytest.mark.parametrize(("stage", "size"), [(1, 32), (2, 128)])
def test_the_sizes_in_between_train(stage, size):
    cfg = config({"STAGE": stage, "IMSIZE": size})
    trainer = make_trainer(Context(cfg, open_dataset(cfg.DATA_DIR), torch.device("cpu")))
    batch = trainer.ctx.loader(trainer.fields, "test").batch(0)
    assert trainer.step(batch)["D_loss"].isfinite()
    assert run_generator(trainer.netG, batch)[0][-1].shape == (4, 3, size, size)


def test_stage_two_sketches_exactly_as_the_stage_one_that_it_stood_on(run):
    first, second = load_trained(run / "stage1"), load_trained(run)
    inputs = second.inputs(PROMPTS, stream(0))
    [alone] = stages(first, inputs | {"eps": inputs["eps_stage1"]})
    torch.testing.assert_close(stages(second, inputs)[0], alone, atol=1e-4, rtol=0)
    assert "lr_fake_samples_epoch_001.png" in names(run / "Image", "*")


def test_the_model_takes_raw_embeddings_in_both_stages(run):
    cfg = config({"NET_G": run})
    trainer = make_trainer(Context(cfg, open_dataset("builtin:birds:24"), torch.device("cpu")))
    trainer.load_originals()
    batch = trainer.ctx.loader(trainer.fields, "test").batch(0)
    raw = batch | {"embedding": trainer.sentences.raw(batch["embedding"])}
    in_training = run_generator(trainer.netG.eval(), batch)[0]
    torch.testing.assert_close(stages(load_trained(run), raw), in_training, atol=1e-4, rtol=0)


def test_the_pth_file_draws_what_the_model_file_draws(run):
    bare = load_trained(run / "Model" / "netG_epoch_1.pth", config())
    torch.testing.assert_close(stages(bare), stages(load_trained(run)), atol=0, rtol=0)


@pytest.mark.parametrize("form", ["", "Model/netG_epoch_1.pth", "Model/model_2.safetensors"])
def test_stage_one_may_be_named_in_any_form_and_is_not_needed_again(run, tmp_path, form):
    first = shutil.copytree(run / "stage1", tmp_path / "first")
    second = tiny_run(
        tmp_path / "second", "stackgan1", {"STAGE1_G": first / form, "TRAIN.MAX_STEPS": 1}
    )
    shutil.rmtree(first)
    ganstack.train(resume=second, overrides={"TRAIN.MAX_STEPS": 2})
    assert not (second / "stage1").exists()
    resumed, whole = (dict(load_trained(each).named_parameters()) for each in (second, run))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


def test_an_originals_stage_one_is_carried_bit_for_bit(tmp_path):
    file = GOLDEN / "stackgan1_stage1" / "netG_epoch_10.pth"
    settings = {"STAGE1_G": file, "IMSIZE": 256, "Z_DIM": 5, "GAN.CONDITION_DIM": 3}
    settings |= {"GAN.GF_DIM": 6, "TEXT.ENCODER": "auto", "TRAIN.MAX_STEPS": 1}
    with pytest.raises(GanstackError, match="trained on precomputed embeddings"):
        tiny_run(tmp_path / "run", "stackgan1", settings)

    settings["DATA_DIR"] = write_stackgan_layout(tmp_path / "data", dimension=12)
    run = tiny_run(tmp_path / "run", "stackgan1", settings)
    written = Original.read(run / "Model" / "netG_epoch_1.pth").state
    for key, value in Original.read(file).state.items():
        assert torch.equal(written[f"STAGE1_G.{key}"], value), key


@pytest.mark.parametrize(
    ("key", "path", "cause"),
    [
        ("STAGE1_G", "nowhere", "train that stage first"),
        ("STAGE1_G", ".", "is a STAGE 2 generator"),
        ("STAGE1_G", GOLDEN / "stackgan1_stage1/netG_epoch_10.pth", "IMSIZE 64.* at 16 px"),
        ("STAGE1_G", GOLDEN / "stackgan2/netG_2000.pth", "not a generator of the first StackGAN"),
        ("NET_G", "stage1", "is a STAGE 1 generator"),
        ("NET_G", "Model/netD_epoch_last.pth", "not a generator"),
    ],
)
def test_the_wrong_generator_is_named_before_a_folder_is_made(run, tmp_path, key, path, cause):
    with pytest.raises(GanstackError, match=cause):
        tiny_run(tmp_path / "run", "stackgan1", {key: run / path})
    assert not (tmp_path / "run").exists()


def test_snapshots_and_rates_go_by_epochs(tmp_path):
    settings = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 5, "TRAIN.SNAPSHOT_INTERVAL": 2}
    settings |= {"TRAIN.LR_DECAY_EPOCH": 2, "TRAIN.KEEP_CHECKPOINTS": 0, "TRAIN.GENERATOR_LR": 8e-4}
    run = tiny_run(tmp_path / "run", "stackgan1", STAGE_ONE | settings)
    assert names(run / "Model", "net*") == {
        "netD_epoch_last.pth",
        *(f"netG_epoch_{epoch}.pth" for epoch in (2, 4, 5)),
    }
    assert names(run / "Image", "*fake*") == {f"fake_samples_epoch_00{e}.png" for e in (2, 4, 5)}
    saved = [torch.load(path)["optimisers"] for path in RunFolder(run).checkpoints()]
    rates = [tuple(state[name]["param_groups"][0]["lr"] for name in "GD") for state in saved]
    assert rates == [(8e-4, 2e-4), (4e-4, 1e-4), (2e-4, 5e-5)]


def test_averaging_costs_nothing_until_it_is_switched_on(run, tmp_path):
    copy = shutil.copytree(run / "stage1", tmp_path / "run")
    before = last_checkpoint(copy)
    assert not before["averages"]
    ganstack.train(resume=copy, overrides={"TRAIN.MAX_STEPS": 3, "TRAIN.EMA.DECAY": 0.5})
    after, key = last_checkpoint(copy), "img.0.weight"
    halfway = (before["networks"]["G"][key] + after["networks"]["G"][key]) / 2
    torch.testing.assert_close(after["averages"]["G"][key], halfway)


def with_captions_file(folder, rows, captions):
    (folder / "test").mkdir(parents=True)
    (folder / "test" / "val_captions.t7").write_bytes(captions_file(rows, captions))
    return folder


def test_every_caption_of_the_torch7_file_is_drawn_beside_the_generator(tmp_path):
    case, rows = Golden("stackgan1_stage1"), stream(0).standard_normal((6, 12), np.float32)
    (tmp_path / "old.pth.d").mkdir()
    file = shutil.copy(case.folder / "netG_epoch_10.pth", tmp_path / "old.pth.d")
    data = with_captions_file(tmp_path / "coco", rows, [f"caption\n{n} " for n in range(6)])
    overrides = {"TRAIN.FLAG": False, "NET_G": file, "CUDA": False}
    folder = ganstack.train(case.folder / "cfg.yml", data_dir=data, seed=3, overrides=overrides)

    assert folder == tmp_path / "old.pth.d" / "netG_epoch_10"
    assert names(folder, "*.png") == {f"{n}.png" for n in range(6)}
    assert (folder / "captions.txt").read_text().splitlines() == [f"caption {n}" for n in range(6)]
    sampler = load_trained(case.folder / "netG_epoch_10.pth", case.config())
    last = sampler.draw([Prompt(embedding=row) for row in rows[4:]], stream(3, 4))[-1]
    np.testing.assert_array_equal(Image.open(folder / "5.png"), to_picture(last))


def test_a_model_with_its_own_encoder_reads_the_files_text_or_else_the_test_split(run, tmp_path):
    texts = [prompt.text for prompt in PROMPTS]
    split = list(open_dataset("builtin:birds:12").splits["test"].records[0].captions)
    file = with_captions_file(tmp_path / "coco", np.zeros((2, 1024)), texts)
    for data, captions in ((file, texts), ("builtin:birds:12", split)):
        settings = {"TRAIN.FLAG": False, "NET_G": run, "DATA_DIR": data}
        folder = tiny_run(tmp_path / str(len(captions)), "stackgan1", settings)
        assert (folder / "captions.txt").read_text().splitlines() == captions
        assert len(names(folder, "*.png")) == len(captions)
