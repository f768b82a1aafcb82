"""FineGAN's reconstruction loss, and the groups that give real pictures their codes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.cluster.vq import vq
from torch.nn.functional import normalize

import ganstack
from benchmarks.drawn_judge import bird_mask
from ganstack import GanstackError
from ganstack.data.drawn import drawn_birds
from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import Loader, stream
from ganstack.data.pictures import Pictures, centre_crops
from ganstack.inference.sampler import Prompt
from ganstack.metrics.agreement import matched_accuracy
from ganstack.recipes.finegan.grouping import centres_of, traits, traits_of
from ganstack.recipes.finegan.networks import Layer, Painting
from ganstack.recipes.finegan.redrawing import centred, without_subject
from ganstack.sheets import to_picture
from ganstack.training.snapshots import Snapshots
from tests.support.runs import (
    assert_same_state,
    dry_run,
    interrupt_every,
    last_checkpoint,
    take_steps,
    tiny_run,
)

ON = {"TRAIN.COEFF.RECONSTRUCTION": 100, "TIED_CODES": False}


def scene(ground=(200, 200, 200), colour=(255, 0, 0), corner=(4, 6), *, upended=False):
    """A triangle in a box of 16 px."""
    pixels, (x, y) = np.full((32, 32, 3), ground, np.uint8), corner
    triangle = np.tri(16, dtype=bool)
    pixels[y : y + 16, x : x + 16][triangle[::-1] if upended else triangle] = colour
    return pixels, np.array([x, y, x + 16, y + 16], float)


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        ({"ground": (90, 120, 90)}, {"background"}),
        ({"upended": True}, {"parent"}),
        ({"colour": (0, 0, 255)}, {"child"}),
        ({"corner": (16, 0)}, set()),
    ],
)
def test_each_trait_follows_one_thing(change, moved):
    one, other = traits(*scene()), traits(*scene(**change))
    assert {name for name in one if not np.allclose(one[name], other[name], atol=0.01)} == moved


@pytest.mark.parametrize("box", [(-5, -5, 40, 40), (31.9, 31.9, 32, 32), (-9, 3, -2, 3), (40,) * 4])
def test_any_box_gives_finite_traits(box):
    assert all(
        np.isfinite(each).all() for each in traits(scene()[0], np.array(box, float)).values()
    )


def test_the_child_groups_of_drawn_birds_are_their_colours():
    split, [store] = prepare(drawn_birds(60).splits["train"], [View(32)], PictureOptions())
    table = traits_of(store)
    groups, _ = vq(table["child"], np.array(centres_of(table, {"child": 6})["child"]))
    assert matched_accuracy(groups, np.array([record.label for record in split.records])) > 0.9


def test_pictures_that_are_all_alike_still_get_groups():
    centres = centres_of({"child": np.ones((6, 3))}, {"child": 6})["child"]
    np.testing.assert_allclose(centres, np.ones((6, 3)), atol=0.01)


def test_only_the_stated_share_redraws_and_the_encoder_learns():
    run = dry_run("finegan", ON)
    with run.batches() as batches:
        [batch] = next(batches)
    described = run.trainer.describe(batch)
    for name in ("background", "parent", "child"):
        assert torch.equal(described[f"latent.{name}"][:2], batch[f"group.{name}"][:2])
        assert torch.equal(described[f"latent.{name}"][2:], batch[f"latent.{name}"][2:])
    assert (described["latent.z"] == batch["latent.z"]).all(1).tolist() == [0, 0, 1, 1]

    assert all(batch[f"group.{name}"].sum(1).eq(1).all() for name in run.ctx.cfg.code_counts)

    before = [parameter.clone() for parameter in run.ctx.networks["E"].parameters()]
    [losses] = take_steps(run, 1)
    terms = ("G_loss0", "G_loss2", "Information_loss_1", "Information_loss_2", "G_reconstruction")
    torch.testing.assert_close(losses["G_loss"], sum(losses[tag] for tag in terms))
    assert not any(map(torch.equal, before, run.ctx.networks["E"].parameters()))


def test_the_background_answers_only_for_the_scene_and_the_layers_for_the_subject():
    trainer = dry_run("finegan", ON | {"TRAIN.RECONSTRUCTED_SHARE": 1}).trainer
    real, box = torch.full((1, 3, 32, 32), 0.5), torch.tensor([[9.0, 9, 20, 20]])
    real[..., 9:20, 9:20] = -1
    ground, mask = torch.zeros_like(real, requires_grad=True), torch.zeros(1, 1, 32, 32)
    layer = Layer(torch.full_like(real, -1), mask.requires_grad_())
    batch = {"real": real, "real.box": box, "nats": torch.zeros(())}
    trainer.more_terms(Painting(ground, layer, layer), batch)["G_reconstruction"].backward()
    torch.testing.assert_close(ground.grad, torch.full_like(real, 100 * -0.5 / real.numel()))
    assert torch.equal(mask.grad < 0, real[:, :1] < 0)


def test_a_box_is_filled_from_its_nearest_surroundings_or_with_grey():
    pictures = torch.linspace(-1, 1, 32)[:, None].expand(2, 3, 32, 32)
    filled = without_subject(pictures, torch.tensor([[13.0, 9, 18, 22], [0, 0, 32, 32]]))
    torch.testing.assert_close(filled[0], pictures[0], atol=0.15, rtol=0)
    assert (filled[1] == 0).all()


def test_a_centred_crop_keeps_its_box_on_the_subject():
    _, [store] = prepare(drawn_birds(12).splits["train"], [View(32)], PictureOptions())
    field = Pictures(centred(store), boxes=True)
    batch = Loader({"real": field}, 12, 12, 0, torch.device("cpu")).batch(0)
    boxes = batch["real.box"]
    assert ((boxes[:, :2] + boxes[:, 2:]) / 2 - 16).abs().median() < 0.5
    for picture, box in zip(batch["real"], boxes, strict=True):
        rows, columns = bird_mask(to_picture(picture)).nonzero()
        found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert ((found - box.numpy()) * [1, 1, -1, -1] > -1).all()


def test_it_resumes_exactly_at_two_scales(tmp_path, monkeypatch):
    monkeypatch.setattr(Snapshots, "publish", lambda *_, **__: None)  # Checkpoints are enough.
    settings = ON | {"GAN.PATCH_SCALES": 2, "TREE.BASE_SIZE": 32, "TRAIN.HARDNEG_MAX_ITER": 2}
    whole = tiny_run(tmp_path / "whole", "finegan", settings)
    interrupt_every(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        tiny_run(broken := tmp_path / "broken", "finegan", settings)
    ganstack.train(resume=broken)
    assert_same_state(whole, broken)
    assert "E" in last_checkpoint(broken)["networks"]


def test_clustering_frames_pictures_as_training_did_and_leaves_out_an_untied_parent():
    sampler = dry_run("finegan", ON).trainer.trained()
    _, [store] = prepare(drawn_birds(12).splits["train"], [View(32)], PictureOptions())
    features = sampler.classify(store, 0, 0).features
    hidden = sampler.classifiers["child"].code_features(
        centre_crops(centred(store), range(12)) / 127.5 - 1
    )
    np.testing.assert_allclose(features, normalize(hidden.mean((2, 3))), atol=1e-5)
    unboxed = sampler.classify(replace(store, boxes=store.boxes * np.nan), 0, 0).features
    assert np.isfinite(unboxed).all() and not np.allclose(unboxed, features)


def test_an_untied_model_draws_each_open_code_apart():
    sampler = dry_run("finegan", {"TIED_CODES": False}).trainer.trained()
    inputs = sampler.inputs([Prompt(codes={"child": 4, "parent": 0})] * 60, stream(0))
    drawn = {name: set(inputs[name].argmax(1).tolist()) for name in sampler.codes}
    assert drawn == {"background": set(range(6)), "parent": {0}, "child": {4}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"TIED_CODES": True}, "TIED_CODES=false"),
        ({"FINE_GRAINED_CATEGORIES": 50}, "each of the 50 child codes, and there are 16"),
    ],
)
def test_what_cannot_be_grouped_is_refused(change, message):
    with pytest.raises(GanstackError, match=message):
        dry_run("finegan", ON | change)
