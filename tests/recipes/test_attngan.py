"""AttnGAN as a user meets it: configs, pretraining, files, evaluation and messages."""

import logging
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import ganstack
from ganstack.config import entries_of, find_config, presets, read_entries
from ganstack.data.loader import stream
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt
from ganstack.recipes import configure
from ganstack.recipes.damsm.attention_pictures import attention_strip
from ganstack.recipes.loading import load_trained
from ganstack.training import loop
from ganstack.training.snapshots import model_file
from tests.support.attngan import captions_in, with_vocabulary, write_vocabulary
from tests.support.golden import Golden
from tests.support.runs import (
    ROOT,
    assert_same_state,
    interrupt_every,
    metrics,
    tiny_config,
    tiny_run,
    write_stackgan_layout,
)

PROMPTS = [Prompt("a red bird with blue wings"), Prompt("green"), Prompt("?")]
ONE_EPOCH = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 1}

ORIGINAL_GAN = """\
CONFIG_NAME: 'attn2'
DATASET_NAME: 'birds'
DATA_DIR: '../data/birds'
GPU_ID: 3
WORKERS: 1
B_VALIDATION: False
TREE:
    BRANCH_NUM: 3
TRAIN:
    FLAG: False
    NET_G: '../models/bird_AttnGAN2.pth'
    B_NET_D: False
    BATCH_SIZE: 100
    NET_E: '../DAMSMencoders/bird/text_encoder200.pth'
GAN:
    DF_DIM: 64
    GF_DIM: 32
    Z_DIM: 100
    R_NUM: 2
TEXT:
    EMBEDDING_DIM: 256
    CAPTIONS_PER_IMAGE: 10
    WORDS_NUM: 25
"""
ORIGINAL_DAMSM = """\
CONFIG_NAME: 'DAMSM'
DATASET_NAME: 'coco'
DATA_DIR: '../data/coco'
GPU_ID: 0
WORKERS: 1
TREE:
    BRANCH_NUM: 1
    BASE_SIZE: 299
TRAIN:
    FLAG: True
    NET_E: ''
    BATCH_SIZE: 48
    MAX_EPOCH: 600
    SNAPSHOT_INTERVAL: 5
    ENCODER_LR: 0.002
    RNN_GRAD_CLIP: 0.25
    SMOOTH:
        GAMMA1: 4.0
        GAMMA2: 5.0
        GAMMA3: 10.0
TEXT:
    EMBEDDING_DIM: 256
    CAPTIONS_PER_IMAGE: 5
    WORDS_NUM: 15
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("attngan") / "run", "attngan", ONE_EPOCH)


def evaluate(run, out, data, **changes):
    changes |= {"TRAIN.FLAG": False, "TRAIN.NET_G": run, "DATA_DIR": data}
    return tiny_run(out, "attngan", changes)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("text", "preset"), [(ORIGINAL_GAN, "eval_bird"), (ORIGINAL_DAMSM, "DAMSM/coco")]
)
def test_an_original_config_means_what_its_preset_does(tmp_path, text, preset):
    (tmp_path / "cfg.yml").write_text(text)
    paths = entries_of(dict.fromkeys(["DATA_DIR", "GPU_ID", "TRAIN.NET_E"], ""), "test")
    paths |= entries_of({"TRAIN.NET_G": ""} if "NET_G" in text else {}, "test")
    files = tmp_path / "cfg.yml", find_config(f"attngan/{preset}")
    original, ours = (configure(read_entries(file) | paths) for file in files)
    assert original == ours


def test_each_preset_selects_its_recipe():
    found = {name: path for name, path in presets().items() if name.startswith("attngan/")}
    assert len(found) == 8
    for name, path in found.items():
        assert ("damsm" if "DAMSM" in name else "attngan") == configure(read_entries(path)).RECIPE


def test_one_command_pretrains_and_then_leaves_the_encoders_alone(run):
    assert files_in(run) >= {
        *(f"damsm/Model/{kind}_encoder0.pth" for kind in ("text", "image")),
        *(f"Model/{name}.pth" for name in ("netG_epoch_1", "netD0", "netD1", "text_encoder")),
        *(f"Image/{name}.png" for name in ("G_average_1_0", "D_average_1")),
    }
    pretrained = load_trained(run / "damsm")
    last = torch.load(run / "Model" / "checkpoint_3.pt", weights_only=True)["networks"]
    for name in ("text_encoder", "image_encoder"):
        expected = pretrained.get_submodule(name).state_dict()
        torch.testing.assert_close(last[name], expected, rtol=0, atol=0)


def test_ctrl_c_in_pretraining_names_the_whole_run(run, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch, caplog.at_level(logging.INFO):
        interrupt_every(patch, 1)
        with pytest.raises(KeyboardInterrupt):
            tiny_run(tmp_path, "attngan", ONE_EPOCH)
    assert caplog.messages[-1].endswith(f"--resume {tmp_path}")
    assert_same_state(ganstack.train(resume=tmp_path), run)


def test_running_out_of_memory_in_pretraining_names_its_batch(tmp_path, monkeypatch):
    def exhaust(*args):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch:
        patch.setattr(loop, "take_step", exhaust)
        with pytest.raises(GanstackError, match=r"Lower PRETRAIN\.BATCH_SIZE"):
            tiny_run(tmp_path, "attngan", ONE_EPOCH)
    ganstack.train(resume=tmp_path, overrides={"PRETRAIN.BATCH_SIZE": 3})
    assert load_trained(tmp_path / "damsm").cfg.TRAIN.BATCH_SIZE == 3


def test_net_e_takes_a_pth_file_and_its_sizes(run, tmp_path):
    changes = {"TRAIN.NET_E": run / "damsm/Model/text_encoder0.pth", "TEXT.EMBEDDING_DIM": 256}
    first = metrics(tiny_run(tmp_path, "attngan", changes | {"TRAIN.MAX_STEPS": 1}))[0]
    assert first == metrics(run)[0]


def test_net_e_takes_a_run_which_a_resume_no_longer_needs(run, tmp_path):
    encoders = shutil.copytree(run / "damsm", tmp_path / "encoders")
    folder = tiny_run(tmp_path / "run", "attngan", {"TRAIN.NET_E": encoders})
    shutil.rmtree(encoders)
    assert_same_state(ganstack.train(resume=folder, overrides=ONE_EPOCH), run)


def test_our_pth_file_draws_what_the_model_does(run):
    cfg = configure(read_entries(run / "config.yml"))
    samplers = load_trained(run / "Model" / "netG_epoch_1.pth", cfg), load_trained(run)
    torch.testing.assert_close(*(sampler.draw(PROMPTS, stream(0)) for sampler in samplers))


def test_an_originals_three_files_join_into_a_model_that_needs_none(tmp_path, monkeypatch):
    case = Golden("attngan_dcgan")
    folder, data = with_vocabulary(case, tmp_path / "files"), tmp_path / "data"
    monkeypatch.chdir(folder)
    cfg, generator = case.config({"DATA_DIR": data}), folder / "netG_epoch_50.pth"
    data.mkdir()
    (folder / "captions.pickle").rename(data / "captions.pickle")
    model_file(load_trained(generator, cfg)).write(tmp_path / "m.safetensors")

    write_vocabulary(data, ["other", "words"])
    with pytest.raises(GanstackError, match="has 3 words, but"):
        load_trained(generator, cfg)
    (data / "captions.pickle").unlink()
    with pytest.raises(GanstackError, match=r"needs the very captions\.pickle"):
        load_trained(generator, cfg)

    sampler = load_trained(tmp_path / "m.safetensors")
    inputs = sampler.inputs([Prompt(text) for text in captions_in(case)], stream(0))
    case.check_image("alone.image0", sampler(inputs | {"z": case["in.z"], "eps": case["in.eps"]}))


def test_stored_models_of_version_1_still_give_what_they_did():
    formats = ROOT / "tests" / "formats"
    expected = load_file(formats / "attngan_v1_outputs.safetensors")
    sampler, damsm = (load_trained(formats / f"{n}_v1.safetensors") for n in ("attngan", "damsm"))
    inputs = sampler.inputs(PROMPTS[:1], stream(0)) | {"z": expected["z"], "eps": expected["eps"]}
    actual = {
        "picture": sampler(inputs),
        "picture_vector": damsm.embed_pictures(expected["picture"]),
        "text_vector": damsm.embed_texts([PROMPTS[0].text]),
    }
    torch.testing.assert_close(actual, {name: expected[name] for name in actual}, atol=2e-4, rtol=0)


def test_inputs_have_one_shape_and_blend_smoothly(run):
    sampler = load_trained(run)
    short, long = (sampler.inputs([Prompt(text)], stream(0)) for text in ("red", "a bird " * 50))
    nearly_short = {name: short[name].lerp(long[name], 1e-7) for name in short}
    torch.testing.assert_close(sampler(nearly_short), sampler(short), atol=1e-3, rtol=0)
    assert "limit of 64 words" in sampler.review([Prompt("a bird " * 50)])[0]


def test_details_show_each_known_word(run):
    sampler, prompt = load_trained(run), Prompt("A mauve, RED bird")
    details = sampler.details(prompt, sampler.inputs([prompt], stream(0)))
    assert [(word, picture.size) for word, picture in details] == [
        (word, (32, 32)) for word in ("a", "red", "bird")
    ]
    assert sampler.details(PROMPTS[2], sampler.inputs(PROMPTS[2:], stream(0))) == []


def test_a_strip_puts_the_most_attended_word_first_and_lights_its_place():
    maps = torch.zeros(6, 8, 8)
    maps[4, :, :5], maps[1, :, 5:] = 1, 1
    strip = np.asarray(attention_strip(torch.zeros(3, 8, 8), maps, list("abcdef")).convert("L"))
    assert strip.shape == (306, 5 * 258)
    assert (strip[180, [10, 245, 258 + 10, 258 + 245]] > 128).tolist() == [True, False, False, True]


def test_validation_draws_every_test_picture_whatever_the_batch(run, tmp_path):
    data = write_stackgan_layout(tmp_path / "data")
    before = files_in(data)
    folder = evaluate(run, tmp_path / "out", data, B_VALIDATION=True, **{"TRAIN.BATCH_SIZE": 2})
    assert folder == tmp_path / "out" / "valid" / "single"
    assert files_in(folder) == {f"{n:03d}.Kind/test_{n}_s-1.png" for n in range(3)}
    with Image.open(folder / "001.Kind/test_1_s-1.png") as picture:
        assert picture.text["caption"].startswith("a blue bird, take")
    assert files_in(data) == before


def test_examples_need_only_their_text_files(run, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "example_filenames.txt").write_bytes(b"\xef\xbb\xbfone\r\n\r\nmore\\two.txt\r\n")
    (tmp_path / "one.txt").write_text("red\n\n...\na blue bird with red wings\nxyzzy\n")
    (tmp_path / "more" / "two.txt").write_text("a green bird", encoding="utf-16")
    out = evaluate(run, tmp_path / "out", tmp_path)
    stems = ["one/0_s_0", "one/0_s_1", "one/0_s_2", "two/0_s_0"]
    assert files_in(out) == {f"{stem}_{end}.png" for stem in stems for end in ("g0", "g1", "a0")}
    with Image.open(out / "one/0_s_1_a0.png") as strip:
        assert (strip.size, strip.text["caption"]) == ((5 * 258, 306), "a blue bird with red wings")

    (tmp_path / "one.txt").write_text("red\n")
    alone = evaluate(run, tmp_path / "alone", tmp_path)
    first, second = (np.array(Image.open(f / "one/0_s_0_g1.png"), int) for f in (out, alone))
    assert abs(first - second).max() <= 1

    (tmp_path / "one.txt").unlink()
    with pytest.raises(GanstackError, match=r"line 1: there is no .*one\.txt"):
        evaluate(run, tmp_path / "none", tmp_path)


def test_files_that_do_not_belong_together_are_refused(run, tmp_path):
    generator = shutil.copy(run / "Model" / "netG_epoch_1.pth", tmp_path)
    cases = [
        ({"TRAIN.NET_G": generator}, "new encoders would not suit"),
        ({"TRAIN.NET_G": generator, "TRAIN.FLAG": False}, "needs the text encoder"),
        ({"TRAIN.NET_G": generator, "TRAIN.NET_E": run / "damsm"}, r"netD0\.pth is missing"),
        ({"TRAIN.NET_E": run}, "model has no image encoder"),
        ({"TRAIN.NET_E": run / "Model" / "text_encoder.pth"}, "its image encoder is missing"),
        ({"TRAIN.NET_E": generator}, "expected a text encoder"),
    ]
    for changes, message in cases:
        with pytest.raises(GanstackError, match=message):
            ganstack.train(tiny_config("attngan", changes), output_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
