"""Which pictures and which network pick the best snapshot, and what a run folder then means."""

import json
import logging
import shutil

import pytest
import torch

import ganstack
from ganstack.cli import main
from ganstack.config import entries_of
from ganstack.data.drawn import DrawnPicture, drawn_birds
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from ganstack.metrics.networks.network import pixels
from ganstack.monitor.events import Broadcast
from ganstack.recipes import configure
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler
from ganstack.storage.run_folder import RunFolder
from ganstack.training.context import Context
from ganstack.training.scores import networks
from tests.support.runs import last_checkpoint, tiny_run, write_pictures

EACH_STEP = {"TRAIN.SNAPSHOT_INTERVAL": 1, "TRAIN.MAX_STEPS": 3}


def rows(run):
    return [json.loads(line) for line in RunFolder(run).scores.read_text().splitlines()]


def real_of(model, data, **options):
    result = ganstack.score(model, data, features="pixels", metrics="kid", gpu=-1, **options)
    return tuple(result["protocol"]["real"][fact] for fact in ("split", "count"))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("photos"), range(40))


@pytest.fixture(scope="module")
def judged(photos, classifier, tmp_path_factory):
    """A run on real data whose second snapshot of three is the best."""
    kids = iter([3.0, 1.0, 2.0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ganstack.metrics.scorer.kid", lambda *_: (next(kids), 0.0))
        patch.setattr("ganstack.metrics.scorer.diversity", lambda *_: 1.0)
        patch.setattr(networks, "DINO", classifier.partition("@")[0])
        settings = {"DATA_DIR": photos, "SCORE.FEATURES": "auto", **EACH_STEP}
        return tiny_run(tmp_path_factory.mktemp("judged") / "run", overrides=settings)


@pytest.mark.parametrize("recipe", ["stackgan2", "damsm", "inverter"])
def test_training_reads_no_test_picture_and_shows_no_test_caption(recipe, tmp_path, monkeypatch):
    splits, read, shown = drawn_birds(40).splits, set(), set()
    draw, previews = DrawnPicture.read, Broadcast.previews
    monkeypatch.setattr(DrawnPicture, "read", lambda self: read.add(self) or draw(self))

    def note(self, step, given):
        shown.update(caption for preview in given for caption in preview.captions)
        previews(self, step, given)

    monkeypatch.setattr(Broadcast, "previews", note)
    tiny_run(tmp_path, recipe, {"DATA_DIR": "builtin:birds:40"})
    assert read and read.isdisjoint(record.picture for record in splits["test"].records)
    assert shown <= {caption for record in splits["train"].records for caption in record.captions}


def test_real_data_is_judged_by_a_pretrained_network_on_held_out_pictures(judged):
    protocol = rows(judged)[0]["protocol"]
    assert protocol["features"]["label"] == "test_resnet_112px"
    assert (protocol["real"]["split"], protocol["real"]["count"]) == ("held-out", 5)
    assert RunFolder(judged).best_model.read_bytes() == RunFolder(judged).model(2).read_bytes()


@pytest.mark.parametrize("features", ["auto", "inception", "pixels"])
def test_thumbnails_of_real_data_call_no_snapshot_best(photos, features, tmp_path, caplog):
    run = tiny_run(tmp_path, overrides={"DATA_DIR": photos, "SCORE.FEATURES": features})
    assert [row["best"] for row in rows(run)] == [False]
    assert not RunFolder(run).best_model.exists()
    assert "No snapshot will be called best" in caplog.text


def test_a_relative_of_the_backbone_calls_no_snapshot_best(photos, classifier, tmp_path, caplog):
    run = tiny_run(tmp_path, "turbo", {"DATA_DIR": photos, "SCORE.FEATURES": classifier})
    assert not RunFolder(run).best_model.exists()
    assert "is a relative of test_resnet" in caplog.text


@pytest.mark.parametrize(
    ("size", "backbone", "expected"),
    [
        (64, "timm/resnet18.a1_in1k", "facebook/dinov2-small@112"),
        (256, "", "inception"),
        (256, "inception_v3", "facebook/dinov2-small"),
        (64, "vit_small_patch14_dinov2.lvd142m", "inception"),
        (64, "local-dir:{}", "inception"),
    ],
)
def test_the_default_judge_is_a_stranger_to_the_run(
    size, backbone, expected, tmp_path, monkeypatch
):
    def open_network(name, device):
        kind = "dinov2" if "dino" in name else "inception"
        return type(blank := pixels(device))(**vars(blank) | {"name": name, "architecture": kind})

    monkeypatch.undo()
    (tmp_path / "config.json").write_text('{"architecture": "vit_base_patch14_dinov2"}')
    own = {"RECIPE": "turbo", "BACKBONE.NETWORK": backbone.format(tmp_path)} if backbone else {}
    cfg = configure(entries_of({"DATA_DIR": "photos", **own}, "test"))
    ctx = Context(cfg, open_dataset("builtin:birds:4"), torch.device("cpu"))
    ctx.picture_size = size
    assert networks.ScoringNetworks(open_network).features(ctx).name == expected


def test_a_run_folder_means_its_best_and_the_command_says_so(judged, tmp_path, capsys):
    out = tmp_path / "a.safetensors"
    assert main(["export", str(judged), "--out", str(out)]) == 0
    assert "using the snapshot of step 2, its best" in capsys.readouterr().err
    run = RunFolder(shutil.copytree(judged, tmp_path / "run"))
    second, third = (ganstack.load(run.model(step)).generate("noise") for step in (2, 3))
    assert second[0].tobytes() != third[0].tobytes()
    run.model(2).unlink()  # Its copy stays.
    for path in (judged, out, run.path):
        assert ganstack.load(path).generate("noise")[0].tobytes() == second[0].tobytes()


def test_without_a_best_a_run_folder_means_its_last_sound_snapshot(tmp_path, monkeypatch):
    run = RunFolder(tiny_run(tmp_path, overrides={"TRAIN.SNAPSHOT_INTERVAL": 1}))
    assert run.chosen_model() == run.model(2)
    monkeypatch.setattr(
        StackGAN2Sampler, "forward", lambda self, inputs: torch.zeros_like(self.stages(inputs)[-1])
    )
    ganstack.train(resume=run.path, overrides={"TRAIN.MAX_STEPS": 3})
    assert run.chosen_model() == run.model(2)


def test_a_run_that_goes_back_forgets_a_best_that_came_later(judged, classifier, tmp_path):
    run = RunFolder(shutil.copytree(judged, tmp_path / "run"))
    lines = [row | {"best": True} for row in rows(judged)]
    run.scores.write_text("".join(json.dumps(row) + "\n" for row in lines))
    shutil.copy(run.model(3), run.best_model)
    run.checkpoint(3).unlink()
    ganstack.train(resume=run.path, overrides={"TRAIN.MAX_STEPS": 2})
    assert [row["step"] for row in rows(run.path)] == [1, 2]
    assert run.best_model.read_bytes() == run.model(2).read_bytes()


def test_score_uses_what_the_run_held_out_wherever_model_and_data_go(
    judged, photos, tmp_path, caplog
):
    out = tmp_path / "a.safetensors"
    assert main(["export", str(judged), "--out", str(out)]) == 0
    grown = write_pictures(shutil.copytree(photos, tmp_path / "copy"), range(40, 90))
    with caplog.at_level(logging.INFO):
        assert real_of(judged, photos) == real_of(out, grown) == ("held-out", 5)
    assert "the 5 pictures that were held out of training" in caplog.text
    original = RunFolder(judged).weights / "netG_3.pth"
    assert real_of(original, grown, cfg=RunFolder(judged).config) == ("held-out", 5)
    assert real_of(judged, photos, split="train") == ("all", 40)
    with pytest.raises(GanstackError, match="Choose from train, held-out"):
        real_of(judged, photos, split="test")


def test_other_pictures_of_the_same_names_are_all_scored(judged, tmp_path, caplog):
    other = write_pictures(tmp_path / "other", range(40), seed=1)
    assert real_of(judged, other) == ("all", 40)
    assert "--split held-out" in caplog.text
    assert real_of(judged, other, split="held-out") == ("held-out", 5)


def test_pictures_that_are_added_never_move_a_trained_one_into_validation(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    run = tiny_run(tmp_path / "run", overrides={"DATA_DIR": data})
    held = last_checkpoint(run)["memory"]["held_out"]
    write_pictures(data, range(40, 120))
    ganstack.train(resume=run, overrides={"TRAIN.MAX_STEPS": 3})
    assert len(held) == 5 and last_checkpoint(run)["memory"]["held_out"] == held


def test_results_name_no_folder_of_the_machine(judged, photos, classifier):
    result = ganstack.score(judged, photos, features=classifier, metrics="kid", gpu=-1)
    assert result["protocol"]["samples"]["model"] == "run/Model/model_2.safetensors"
    assert photos.parent.name not in json.dumps([result, rows(judged)])
