"""The relation classifier, the two consistency losses and the matching layer."""

import math
import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.legacy.pth import Original
from ganstack.losses.terms import consistency
from ganstack.recipes.loading import load_trained
from ganstack.recipes.s2igan.matching import read_matcher
from ganstack.recipes.s2igan.networks import RelationClassifier
from ganstack.training.average import batch_norms
from tests.support.runs import (
    dry_run,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_run,
    write_stackgan_layout,
)
from tests.support.shapes import COLOURS, unseen_shapes, write_shapes

LOSSES = {
    "TRAIN.COEFF.MD_LOSS": "G_relation",
    "TRAIN.COEFF.CONTENTCONSIST_LOSS": "G_content",
    "TRAIN.COEFF.SEMANTICONSIST_LOSS": "G_semantic",
}
NONE = dict.fromkeys(LOSSES, 0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four epochs of three steps."""
    settings = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 4}
    settings |= {"TRAIN.SAVE_EPOCH": 2, "TRAIN.SNAPSHOT_EPOCH": 3}
    return tiny_run(tmp_path_factory.mktemp("s2igan"), "s2igan", settings)


def test_consistency_has_its_closed_form_and_spares_the_same_class():
    a, b = 3 * torch.eye(3), torch.eye(3)
    one_rival, two_rivals = (math.log(1 + n * math.exp(-2)) for n in (1, 2))
    assert float(consistency(a, b, torch.arange(3), 2)) == pytest.approx(2 * two_rivals)
    mixed = consistency(a, b, torch.tensor([0, 0, 1]), 2)
    assert float(mixed) == pytest.approx(2 * (2 * one_rival + two_rivals) / 3)
    assert consistency(torch.randn(5, 4), torch.randn(5, 4), torch.zeros(5), 10) == 0


def test_the_classifier_tells_the_three_relations_of_unseen_pictures(tmp_path):
    settings = NONE | {"TRAIN.COEFF.MD_LOSS": 1, "DATA_DIR": write_shapes(tmp_path / "d", COLOURS)}
    settings |= {"TREE.BRANCH_NUM": 1, "TRAIN.BATCH_SIZE": 32, "TRAIN.DISCRIMINATOR_LR": 1e-2}
    settings |= {"TRAIN.MAX_STEPS": 200, "PRETRAIN.MAX_EPOCH": 15, "PRETRAIN.BATCH_SIZE": 32}
    settings |= {"TRAIN.SAVE_EPOCH": 600, "TRAIN.SNAPSHOT_EPOCH": 600, "TRAIN.ENCODER_LR": 0}
    run = tiny_run(tmp_path / "run", "s2igan", settings)
    cfg = load_trained(run).cfg
    matcher, classifier = (
        read_matcher(cfg, run / "matching"),
        RelationClassifier(cfg.TEXT.DIMENSION),
    )
    classifier.load_state_dict(Original.read(run / "Model" / "netMD.pth").state)

    colours = [*COLOURS] * 25
    real, sibling = (matcher.eval()(unseen_shapes(colours, seed)) for seed in (1, 2))
    answers = classifier.eval().of(real, real, sibling, sibling.roll(1, 0))
    right = [(logits.argmax(1) == n).float().mean() for n, logits in enumerate(answers)]
    assert sum(right) / 3 > 0.8


def test_all_relations_share_one_batch_norm():
    run, sizes = dry_run("s2igan"), []
    [norm] = batch_norms(run.trainer.netMD)
    norm.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    take_steps(run, 1)
    assert sizes == [4 * 4] * 2


@pytest.mark.parametrize(("key", "tag"), LOSSES.items())
def test_each_loss_alone_gives_the_generator_a_gradient_and_the_matcher_none(key, tag):
    run = dry_run("s2igan", NONE | {key: 1, "TRAIN.BATCH_SIZE": 8})
    trainer = run.trainer
    batch = run.ctx.preview_batch(trainer.fields, 8)
    seen, fakes = trainer.see(batch, trainer.draw(batch).fakes)
    terms = trainer.supervision(batch | seen, fakes)
    assert [*terms] == [tag]
    terms[tag].backward()
    assert next(trainer.netG.h_net1.parameters()).grad.any()
    assert all(parameter.grad is None for parameter in trainer.matcher.parameters())
    assert ("MD_loss" in take_steps(run, 1)[0]) == (tag == "G_relation")


def test_with_all_three_off_it_needs_no_matching_layer(tmp_path):
    run = tiny_run(tmp_path, "s2igan", NONE)
    assert not (run / "matching").exists()
    assert last_checkpoint(run)["networks"].keys() == {"G", "D0", "D1"}
    with pytest.raises(GanstackError, match=r"need a model in .*matching"):
        ganstack.train(resume=run, overrides={"TRAIN.COEFF.MD_LOSS": 1, "TRAIN.MAX_STEPS": 3})


def test_the_matching_layer_is_trained_first_and_then_held_still(run, tmp_path):
    first = last_checkpoint(run / "matching")
    assert first["optimisers"]["matcher"]["state"][0]["step"] == 2
    again = tiny_run(tmp_path, "s2igan", {"TRAIN.NET_E": run / "matching"})
    assert not (again / "matching").exists()
    for later in (run, again):
        held = last_checkpoint(later)["networks"]["matcher"]
        torch.testing.assert_close(held, first["networks"]["matcher"], rtol=0, atol=0)
    with pytest.raises(GanstackError, match="matching layer of an s2igan run"):
        ganstack.load(run / "matching")
    with pytest.raises(GanstackError, match="is no matching layer"):
        tiny_run(tmp_path / "other", "s2igan", {"TRAIN.NET_E": run})


def test_speech_embeddings_and_the_originals_linear_layer_are_read(tmp_path):
    data = write_stackgan_layout(tmp_path / "data", dimension=10)
    for file in data.glob("*/char-CNN-RNN-embeddings.pickle"):
        file.rename(file.with_name("speech-embeddings.pickle"))
    layer = {"module.fc.weight": torch.randn(10, 96), "module.fc.bias": torch.randn(10)}
    torch.save(layer, tmp_path / "best_image_model.pth")
    settings = {"DATA_DIR": data, "EMBEDDING_TYPE": "speech", "SPEECH.DIMENSION": 10}
    settings |= {"TEXT.ENCODER": "auto", "TRAIN.NET_E": tmp_path / "best_image_model.pth"}
    run = tiny_run(tmp_path / "run", "s2igan", settings)
    held = last_checkpoint(run)["networks"]["matcher"]
    assert torch.equal(held["layer.weight"], layer["module.fc.weight"])
    vectors = pickle.loads((data / "test" / "speech-embeddings.pickle").read_bytes())
    assert len(ganstack.load(run).generate(np.stack(vectors)[:, 0])) == 3

    (data / "train" / "speech-embeddings.pickle").unlink()
    with pytest.raises(GanstackError, match=r"no train/speech-embeddings\.pickle"):
        tiny_run(tmp_path / "captions", "s2igan", settings)


def test_data_without_classes_is_told_which_loss_needs_them(tmp_path):
    for shade in range(4):
        Image.new("RGB", (40, 40), (60 * shade, 0, 90)).save(tmp_path / f"{shade}.png")
        (tmp_path / f"{shade}.txt").write_text(f"shade number {shade}")
    with pytest.raises(GanstackError, match=r"MD_LOSS\) need two classes.*work without"):
        tiny_run(tmp_path / "run", "s2igan", {"DATA_DIR": tmp_path})
    run = tiny_run(tmp_path / "run", "s2igan", {"DATA_DIR": tmp_path, "TRAIN.COEFF.MD_LOSS": 0})
    assert metrics(run)[0]["G_content"] > 0


def test_files_and_tags_are_the_originals(run):
    assert {path.name for path in (run / "Model").glob("net[GM]*")} == {
        *("netG_2.pth", "netG_4.pth", "netMD.pth")
    }
    assert (run / "Image" / "count_000000009_fake_samples0.png").exists()
    first = metrics(run)[0]
    assert first["D_loss"] == pytest.approx(first["D_loss0"] + first["D_loss1"] + first["MD_loss"])


def test_evaluation_takes_every_snapshot_of_a_run_however_early(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")

    def evaluate(weights, examples):
        settings = {"TRAIN.FLAG": False, "TRAIN.NET_G": weights, "TEST.B_EXAMPLE": examples}
        return ganstack.train(copy / "config.yml", overrides=settings)

    folder = evaluate(copy / "Model" / "netG_2.pth", True)
    assert folder == copy / "TestImage"
    places = {path.relative_to(folder).parts[:3] for path in folder.rglob("*_32.png")}
    assert places == {("epoch2", "super", "valid")}
    shutil.rmtree(folder)
    evaluate(copy, False)
    early, late = (sorted((folder / f"epoch{n}").rglob("*_sentence0.png")) for n in (2, 4))
    assert len(early) == len(late) > 0
    assert early[0].read_bytes() != late[0].read_bytes()


def test_a_run_that_ends_on_an_epoch_for_grids_still_writes_its_weights(tmp_path):
    assert (tiny_run(tmp_path, "s2igan", {"TRAIN.MAX_STEPS": 6}) / "Model" / "netG_2.pth").exists()


def test_the_matching_phase_learns(tmp_path):
    settings = {"DATA_DIR": write_shapes(tmp_path / "d", COLOURS), "TREE.BRANCH_NUM": 1}
    settings |= {"PRETRAIN.BATCH_SIZE": 32, "PRETRAIN.MAX_EPOCH": 20, "TRAIN.MAX_EPOCH": 1}
    settings |= {"TRAIN.MAX_STEPS": 0, "TRAIN.BATCH_SIZE": 64, "TRAIN.LOG_INTERVAL": 40}
    settings |= {"TRAIN.SAVE_EPOCH": 600, "TRAIN.SNAPSHOT_EPOCH": 600}
    first, last = metrics(tiny_run(tmp_path / "run", "s2igan", settings) / "matching")
    assert last["matching_loss"] < first["matching_loss"] / 10
