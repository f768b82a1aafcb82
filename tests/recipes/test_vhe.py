"""VHE-GAN, from its data to its files."""

import pickle

import numpy as np
import pytest
import torch

import ganstack
from ganstack import GanstackError
from ganstack.config import entries_of, read_entries
from ganstack.data.loader import stream
from ganstack.inference.sampler import Prompt
from ganstack.legacy.pth import Original
from ganstack.recipes import configure
from ganstack.recipes.loading import load_trained
from tests.metrics.conftest import classifier  # noqa: F401
from tests.support.golden import record_gradients
from tests.support.runs import (
    dry_run,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_run,
    write_stackgan_layout,
)
from tests.support.shapes import colours_of, share_equal, unseen_shapes, write_shapes

WORDS = {
    "red": ["red", "ruby", "cherry", "scarlet"],
    "green": ["green", "jade", "lime", "olive"],
    "blue": ["blue", "navy", "sky", "azure"],
}
ONE_LAYER = {f"TEXT.DIMENSION_THETA{n}": 0 for n in (1, 2, 3)}
ONE_LAYER |= {"TEXT.Theta1_DIMENSION": 6, "TREE.BRANCH_NUM": 1}


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("raster"), "vhe")


def test_three_colours_with_four_words_each_are_learnt_both_ways(tmp_path):
    data = write_shapes(
        tmp_path / "data", WORDS, lambda c, _, rng: " ".join(rng.choice(WORDS[c], 8))
    )
    settings = {"DATA_DIR": data, "TRAIN.BATCH_SIZE": 16, "TRAIN.MAX_STEPS": 150, "GAN.DF_DIM": 4}
    settings |= {f"TRAIN.{name}_LR": 3e-3 for name in ("GENERATOR", "DISCRIMINATOR", "ENCODER")}
    settings |= {"GAN.GF_DIM": 8, "GAN.INIT": "normal", "TRAIN.EMA.RAMP": 0.05}
    model = load_trained(tiny_run(tmp_path / "run", "vhe", ONE_LAYER | settings))

    [phi] = model.encoder.topics.phis
    assert phi.shape == (12, 6) and (phi >= 0).all()
    torch.testing.assert_close(phi.sum(0), torch.ones(6))
    colours = [*WORDS] * 20
    with torch.no_grad():
        top = model.caption(unseen_shapes(colours), 1)
    assert np.mean([word in WORDS[c] for word, c in zip(top, colours, strict=True)]) > 0.9
    prompts = [Prompt(" ".join(WORDS[colour][2:])) for colour in colours]
    assert share_equal(colours_of(model.draw(prompts, stream(0)), [*WORDS]), colours) > 0.9


def test_the_raster_scan_has_nine_pictures_each_with_a_critic_and_a_tag():
    run = dry_run("vhe", {"TREE.BRANCH_NUM": 5, "GAN.GF_DIM": 4, "TRAIN.BATCH_SIZE": 2})
    [losses] = take_steps(run, 1)
    assert {f"{side}_loss{n}" for side in "GD" for n in range(9)} <= losses.keys()
    bound = losses["En_likelihood"] + sum(losses[f"En_kl{n}"] for n in (1, 2, 3))
    torch.testing.assert_close(losses["En_lowerbound"], bound)
    assert all(losses[f"En_kl{n}"] < 0 for n in (1, 2, 3)) and "KL_loss" not in losses
    model = run.trainer.trained()
    stages = model.stages(model.inputs([Prompt("a red bird")], stream(0)))
    assert [each.shape[-1] for each in stages] == [16, 32, 64, 32, 64, 128, 64, 128, 256]


@pytest.mark.parametrize("layers", [ONE_LAYER, {}], ids=["one layer", "three"])
def test_the_generators_losses_reach_the_encoder_unless_that_is_switched_off(layers):
    def gradient(joint, weight):
        run = dry_run("vhe", layers | {"TRAIN.JOINT": joint, "TRAIN.COEFF.UNCOND_LOSS": weight})
        gradients = record_gradients(run.ctx)
        take_steps(run, 1)
        return gradients["topic_encoder"]["topic_encoder"]["heads.0.weight"]

    assert torch.equal(gradient(False, 1), gradient(False, 5))
    assert not torch.equal(gradient(True, 1), gradient(True, 5))


def test_with_one_layer_previews_show_the_mean_that_training_draws_from():
    trainer = dry_run("vhe", ONE_LAYER).trainer
    model = trainer.trained()
    batch = trainer.ctx.preview_batch(trainer.fields, 64)
    [posterior] = model.encoder(batch["real"])
    shown = []
    model.generator.register_forward_pre_hook(lambda _, given: shown.append(given[0][0]))
    trainer.previews(model)
    assert any(torch.equal(codes, posterior.mean().log1p()) for codes in shown)
    trainer.encoder.eval()
    assert torch.equal(trainer.encode(batch)[1]["topics1"], posterior.mean().log1p())


def test_every_file_that_holds_the_encoder_holds_its_topics(raster):
    stored = last_checkpoint(raster)["networks"]["topic_encoder"]
    assert stored["topics.steps"] == 2
    for path in (raster, raster / "Model" / "netG0.pth"):
        model = ganstack.load(path, raster / "config.yml" if path.suffix else None)
        assert model.generate("a red bird") == ganstack.load(raster).generate("a red bird")
    for layer, phi in enumerate(load_trained(raster).encoder.topics.phis):
        assert torch.equal(phi, stored[f"topics.layers.{layer}.phi"])
    assert np.load(raster / "Model" / "count.npy") == 2
    assert {"En_loss", "En_lowerbound", "En_kl3"} <= metrics(raster)[0].keys()


def test_a_new_run_takes_the_topics_along_with_the_encoder_and_refuses_one_without(
    raster, tmp_path
):
    encoder = raster / "Model" / "netEn.pth"
    run = tiny_run(tmp_path / "run", "vhe", {"TRAIN.NET_MLP_EN": encoder})
    own = load_trained(run / "Model" / "netG0.pth", configure(read_entries(run / "config.yml")))
    assert own.encoder.topics.steps == load_trained(run).encoder.topics.steps == 4
    torch.save(dict(Original.read(encoder).state), tmp_path / "theirs.pth")
    with pytest.raises(GanstackError, match="holds no topics"):
        tiny_run(tmp_path / "other", "vhe", {"TRAIN.NET_MLP_EN": tmp_path / "theirs.pth"})


def with_bags(folder, bag):
    """Picture n of a split has the colour n % 3, and `bag(n)` for its counts."""
    write_stackgan_layout(folder)
    for split, count in (("train", 6), ("test", 3)):
        rows = np.array([bag(n) for n in range(count)])
        (folder / split / "char_textbows.pickle").write_bytes(pickle.dumps(rows, protocol=2))
    return ONE_LAYER | {"DATA_DIR": folder, "TEXT.ENCODER": "auto"}


def test_a_pickles_columns_get_the_words_whose_counts_they_have(tmp_path):
    settings = with_bags(tmp_path / "data", lambda n: [*(2 * np.eye(3)[n % 3, ::-1]), 5 * (n == 1)])
    run = tiny_run(tmp_path / "run", "vhe", settings)
    assert load_trained(run).terms == ["green", "blue", "red", "#3"]
    assert ganstack.load(run).takes == "text"
    assert {"netIMG_2_2.pth", "netG_2_2.pth"} <= {path.name for path in (run / "Model").iterdir()}


def test_a_pickle_of_other_words_makes_a_model_that_takes_counts(tmp_path):
    run = tiny_run(tmp_path / "run", "vhe", with_bags(tmp_path / "data", lambda n: np.eye(6)[n]))
    model = ganstack.load(run)
    assert model.takes == "embedding"
    assert model.generate(np.eye(6, dtype=np.float32)[:1])[0].size == (16, 16)


@pytest.mark.parametrize(
    ("bag", "message"),
    [([0.5, 1], "fractions or negative"), ([-1, 3], "fractions or negative"), ([0, 0], "from 1")],
)
def test_a_pickle_without_counts_is_refused(tmp_path, bag, message):
    with pytest.raises(GanstackError, match=message):
        tiny_run(tmp_path / "run", "vhe", with_bags(tmp_path / "data", lambda _: bag))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"TEXT.DIMENSION_THETA2": 0}, "one of them is 0"),
        ({"TREE.BRANCH_NUM": 2}, "Raise it to 3"),
        ({"GAN.Z_DIM": 0, "TRAIN.COEFF.RECONSTRUCTION": 1}, "works on the noise"),
    ],
)
def test_a_wrong_setting_is_named(mistake, message):
    with pytest.raises(GanstackError, match=message):
        dry_run("vhe", mistake)


def test_a_named_backbone_outranks_the_switch_for_a_small_one():
    settings = {"RECIPE": "vhe", "TRAIN.INCEPTION": False, "IMAGE.ENCODER": "resnet18"}
    assert configure(entries_of(settings, "test")).IMAGE.ENCODER == "resnet18"


@pytest.mark.parametrize("wanted", [True, False])
def test_the_top_level_inception_key_switches_only_the_inception_score(
    wanted,
    classifier,  # noqa: F811
    tmp_path,
):
    assert configure(entries_of({"RECIPE": "vhe", "INCEPTION": wanted}, "test")).IMAGE == (
        configure(entries_of({"RECIPE": "vhe"}, "test")).IMAGE
    )
    settings = {"INCEPTION": wanted, "SCORE.FEATURES": classifier, "SCORE.SAMPLES": 16}
    run = tiny_run(tmp_path, "vhe", settings | {"DATA_DIR": "builtin:birds:40"})
    tags = {tag.partition("/")[0] for row in metrics(run) for tag in row}
    assert "KID" in tags and ("Inception_mean" in tags) == wanted
