"""The colourise recipe: the original's files and formulas, and that it learns."""

import json

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from safetensors.torch import load_file
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2lab
from torch.nn import functional as F

import ganstack
from benchmarks import colour_shapes
from ganstack import GanstackError
from ganstack.config import entries_of, find_config, read_entries
from ganstack.recipes import configure
from ganstack.recipes.colourise.networks import PaperNetwork
from ganstack.recipes.colourise.trainer import heat_map
from ganstack.recipes.loading import load_trained
from ganstack.storage.run_folder import RunFolder
from tests.support.models import run_of  # noqa: F401
from tests.support.processes import run_ranks
from tests.support.runs import (
    ROOT,
    assert_same_state,
    dry_run,
    metrics,
    take_steps,
    tiny_config,
    tiny_run,
    write_pictures,
)

INI = """\
[Common]
image_size: 176
batch_size: 40
#gpus: 0,1,2
gpus: 0
[DataSet]
path: data/train.txt
thread_num: 10
[Net]
weight_decay: 0.01
[Solver]
learning_rate: 0.0000316
moment: 0.9
lr_decay: 0.316
decay_steps: 210000
max_iterators: 350000
train_dir: models/
"""
TEACHER = {"IN_LOSS": True, "TEACHER": "test_resnet", "SIZE": 96, "PRETRAINED": False}
ATTENTION = {f"ATTENTION.{key}": value for key, value in (TEACHER | {"IN_NETWORK": True}).items()}
BACKBONE = {"BACKBONE.NETWORK": "test_resnet", "BACKBONE.PRETRAINED": False, "IMSIZE": 40}


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=None, encoding="utf-8"):
        (path := tmp_path / "train.cfg").write_bytes(text.encode(encoding))
        return configure(read_entries(path) | entries_of(overrides or {}, "--set"))

    return load


def test_the_originals_config_is_the_full_size_preset(load):
    own = {"DATA_DIR": "data/train.txt", "GPU_ID": "0", "WORKERS": 10, "CONFIG_NAME": ""}
    expected = configure(read_entries(find_config("colourise"))).replace(own)
    assert load(INI) == expected
    assert load(INI.replace(": ", " = ").replace("\n", " ; so\r\n"), None, "utf-16") == expected
    assert load(INI.replace("\n", "\n  ").replace("  [", "[")) == expected


def test_the_batch_is_split_over_the_devices_and_flags_override_the_file(load):
    several = INI.replace("gpus: 0\n", "gpus: 0,1,2,3\n")
    assert load(several).TRAIN.BATCH_SIZE == 10
    assert load(several, {"GPU_ID": "1,2"}).TRAIN.BATCH_SIZE == 20
    assert load(several, {"TRAIN.BATCH_SIZE": 8}).TRAIN.BATCH_SIZE == 8
    assert load(several, {"Solver.max_iterators": 5}).TRAIN.MAX_STEPS == 5


def test_the_keys_of_the_attention_and_the_validating_solvers(load):
    keys = "use_attention_in_cost: True\nend_to_end: False\n"
    cfg = load(INI.replace("gpus: 0\n", "device: /gpu:1\n" + keys))
    assert (cfg.GPU_ID, cfg.ATTENTION.IN_LOSS, cfg.ATTENTION.IN_NETWORK) == ("1", True, False)
    keys = "ckpt: old\nrestore_opt: 0\ninit_ckpt: None\nprior_boost: 0\ngan: 1\nd_repeat: 2\n"
    cfg = load(INI + keys)
    assert (cfg.TRAIN.NET_G, cfg.TRAIN.REBALANCE) == ("old", False)


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("176", "180", "multiple of 8"),
        ("0.316", "fast", r"lr_decay in \[Solver\]: .* takes a number"),
        ("moment", "momentum_x", r"no key SOLVER\.MOMENTUM_X"),
        ("moment: 0.9", "moment", "line 13: this is not valid INI"),
        ("moment: 0.9", "moment: 0.9\nmoment: 0.8", "line 14: .* once"),
        ("[Common]", "Mine\n[Common]", "line 1: this is not valid INI"),
        ("moment: 0.9", "ckpt: old\nrestore_opt: 1", "use --resume"),
    ],
)
def test_a_fault_in_an_ini_file_is_named(load, clean, typed, message):
    with pytest.raises(GanstackError, match=message):
        load(INI.replace(clean, typed))


def test_an_ini_file_and_its_list_train_and_validate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = write_pictures(tmp_path / "photos", range(32)).glob("*.png")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "train.txt").write_text("".join(f"{file}\n" for file in files))
    text = INI.replace("176", "16").replace("350000", "2").replace("210000", "1")
    (tmp_path / "train.cfg").write_text(text)
    small = {"DIM": 2, "TRAIN.EMA.BATCHES": 1}
    run = RunFolder(ganstack.train("train.cfg", output_dir="run", gpu=-1, overrides=small))
    logged = {tag: value for row in metrics(run.path) for tag, value in row.items()}
    assert logged["learning_rate"] == pytest.approx(3.16e-5 * 0.316)
    assert logged.keys() >= {"eval/loss", "eval/loss_rb", "rebalanced_accuracy", "colourfulness"}
    assert json.loads(run.scores.read_text())["best"] and run.sheet(2).exists()


def test_the_full_network_has_the_papers_size():
    with torch.device("meta"):
        network = PaperNetwork(64, 313, gated=False)
        assert network([torch.empty(2, 1, 176, 176)]).shape == (2, 44, 44, 313)
    widths = [1, *[64] * 2, *[128] * 2, *[256] * 3, *[512] * 12]
    kernels = 9 * np.dot(widths[:-1], widths[1:]) + 16 * 512 * 256 + 2 * 9 * 256**2 + 256 * 313
    assert sum(p.numel() for p in network.parameters() if p.ndim > 1) == kernels


def test_the_logged_loss_is_the_weighted_cross_entropy_and_the_decay():
    """With the ten nearest of all bins, as the original has it."""
    run = dry_run("colourise")
    model, images = run.trainer.model, run.ctx.preview_batch(run.trainer.fields, 4)["real"]
    images[3] = images[3, :1]  # A grey picture has no weight.
    lab = torch.from_numpy(rgb2lab(images.numpy() / 2 + 0.5, channel_axis=1))
    colours, shares = (torch.tensor(model.assets[name]) for name in ("bins", "shares"))
    near = torch.cdist(F.avg_pool2d(lab[:, 1:], 4).movedim(1, 3), colours).topk(10, largest=False)
    logits = model.network([lab[:, :1] / 50 - 1]).detach()
    targets = torch.zeros_like(logits).scatter(3, near.indices, (-(near.values**2) / 50).softmax(3))
    entropies = F.cross_entropy(logits.movedim(3, 1), targets.movedim(3, 1), reduction="none")
    weights = 1 / (shares / 2 + 1 / (2 * len(shares)))
    weights = (weights / (shares * weights).sum())[near.indices[..., 0]]
    squares = sum(p.detach().square().sum() for p in model.network.parameters() if p.ndim > 1)
    originals = (weights * entropies)[:3].sum() / 4 + 0.01 * squares / 2

    losses = run.step([{"real": images}])
    assert float(losses["new_loss"]) == pytest.approx(float(originals) / 4**2, rel=2e-3)
    assert float(losses["total_loss"]) == pytest.approx(float(entropies.mean()), rel=2e-3)


def test_the_bins_follow_the_data_and_grey_data_is_refused(tmp_path):
    for number in range(4):
        Image.new("L", (16, 16), 60 * number).save(tmp_path / f"{number}.png")
    with pytest.raises(GanstackError, match="are grey"):
        tiny_run(tmp_path / "run", "colourise", {"DATA_DIR": tmp_path})
    Image.new("RGB", (16, 16), colour_shapes.COLOURS["disc"]).save(tmp_path / "red.png")
    assets = load_trained(tiny_run(tmp_path / "run", "colourise", {"DATA_DIR": tmp_path})).assets
    assert assets["bins"][np.argmax(assets["shares"])] == [50, 30]
    assert np.abs(np.subtract(assets["bins"], [50, 30])).max() <= 20


@pytest.mark.parametrize("side", [12, 44])
def test_the_heat_map_fits_any_size_and_has_a_mean_of_1(side):
    features = torch.ones(2, 5, 7, 7)
    features[0, :, 0, 6] = features[1, :, 6, 0] = -3
    heat = heat_map(features, side)
    torch.testing.assert_close(heat.mean((1, 2)), torch.ones(2))
    assert heat[0, 0, -1] == heat[0].max() > 2 and heat[1, -1, 0] == heat[1].max()


def test_the_teacher_changes_only_the_weights_of_the_loss():
    plain, taught = (take_steps(dry_run("colourise", each), 1)[0] for each in ({}, ATTENTION))
    assert plain["total_loss"] == taught["total_loss"] and plain["rb_loss"] != taught["rb_loss"]


def test_a_backbone_and_a_teacher_resume_exactly_and_start_another_run(tmp_path):
    settings = BACKBONE | ATTENTION | {"TRAIN.LOSS": "squared", "TRAIN.LR": 0.01}
    whole = tiny_run(tmp_path / "whole", "colourise", settings)
    parts = tiny_run(tmp_path / "parts", "colourise", settings | {"TRAIN.MAX_STEPS": 1})
    assert_same_state(ganstack.train(resume=parts, overrides={"TRAIN.MAX_STEPS": 2}), whole)

    other = {"TRAIN.NET_G": whole, "SEED": 1, "DATA_DIR": "builtin:birds:5"}
    started, source = dry_run("colourise", settings | other).trainer.model, load_trained(whole)
    torch.testing.assert_close(started.state_dict(), source.state_dict(), rtol=0, atol=0)
    assert started.assets["bins"] == source.assets["bins"]


def test_the_model_is_the_average_and_the_rate_cools_down():
    run = dry_run("colourise", {"TRAIN.LR": 0.01, "TRAIN.COOLDOWN": 0.5, "TRAIN.MAX_STEPS": 8})
    rates = [float(losses["learning_rate"]) for losses in take_steps(run, 8)]
    assert rates == pytest.approx([0.01] * 5 + [0.0075, 0.005, 0.0025])
    exported = run.trainer.trained().network.last.weight
    assert exported.equal(run.trainer.average.network.last.weight)
    assert not exported.equal(run.trainer.model.network.last.weight)


@pytest.mark.slow
def test_two_devices_log_their_mean_loss(tmp_path):
    (config := tmp_path / "config.yml").write_text(yaml.safe_dump(tiny_config("colourise")))
    assert run_ranks(["--cfg", config, "--output_dir", tmp_path / "two"], tmp_path) == [0, 0]
    alone = (tiny_run(tmp_path / n, "colourise", {"TRAIN.ACCUMULATE": n}) for n in "21")
    mean, leaders = (metrics(run)[0]["new_loss"] for run in alone)
    assert metrics(tmp_path / "two")[0]["new_loss"] == pytest.approx(mean, rel=1e-4)
    assert leaders != pytest.approx(mean, rel=1e-3)


def test_scores_follow_the_papers_definitions(run_of):  # noqa: F811
    """The oracle sweeps the thresholds, over the pixels of all pictures at once."""
    model, rng = load_trained(run_of("colourise")), np.random.default_rng(0)
    true = rng.random((3, 3, 20, 20)) ** np.arange(1, 4)[:, None, None, None]
    found = (true + rng.normal(0, 0.4 * true.std(1, keepdims=True), true.shape)).clip(0, 1)
    figures = model.figures(*(torch.tensor(2 * each - 1).float() for each in (found, true)))
    scores = model.summary({name: value.double().mean(0) for name, value in figures.items()})

    ours, theirs = (rgb2lab(np.moveaxis(x, 1, 3)).reshape(-1, 3)[:, 1:] for x in (found, true))
    errors, cells = np.linalg.norm(ours - theirs, axis=1), (theirs / 10).round().astype(int) + 15
    counts = np.zeros((31, 31))
    np.add.at(counts, tuple(cells.T), 1)
    rarity = 1 / gaussian_filter(counts, 0.5)[tuple(cells.T)]
    for prefix, weights in (("", None), ("rebalanced_", rarity)):
        curve = [np.average(errors <= most, weights=weights) for most in np.arange(0.25, 150, 0.5)]
        assert scores[f"{prefix}accuracy"] == pytest.approx(100 * np.mean(curve), abs=0.03)
        assert scores[f"{prefix}ab_error"] == pytest.approx(np.average(errors, None, weights), 2e-3)
    assert abs(scores["accuracy"] - scores["rebalanced_accuracy"]) > 0.3

    halves = torch.tensor([[1.0, -1, -1], [-1, -1, -1]]).T[None, :, None]  # Red, and black.
    figures = model.figures(model.source(halves), halves)
    assert float(figures["colourfulness_real"]) == pytest.approx(1.3 * np.hypot(127.5, 63.75))
    assert figures["colourfulness"] < 0.05


def test_a_version_1_model_colours_as_it_did():
    stored = load_file(ROOT / "tests" / "formats" / "colourise_v1_outputs.safetensors")
    model = load_trained(ROOT / "tests" / "formats" / "colourise_v1.safetensors")
    ab = model.colours(stored["lightness"], 0.38)
    assert ab.std((2, 3)).min() > 0.1
    torch.testing.assert_close(ab, stored["ab"], atol=1e-2, rtol=0)


@pytest.mark.parametrize(
    "attention", [{}, pytest.param(ATTENTION, marks=pytest.mark.slow)], ids=["plain", "attention"]
)
def test_it_soon_tells_shapes_by_their_outline(attention, tmp_path):
    """Lightness alone gets a third. The head learns sooner than the paper's network does."""
    head = BACKBONE | {"IMSIZE": 48, "DIM": 12, "TRAIN.EMA.BATCHES": 8}
    shorter = {"TRAIN.BATCH_SIZE": 8, "TRAIN.MAX_STEPS": 200, "TRAIN.MAX_MINUTES": 0}
    run = colour_shapes.train(tmp_path, attention | head | shorter, pictures=300)
    right, background = colour_shapes.judge(run, tmp_path)
    assert right >= 0.9 and background < 5


@pytest.mark.slow
@pytest.mark.parametrize("attention", [False, pytest.param(True, marks=pytest.mark.hub)])
def test_the_papers_network_colours_nine_in_ten_shapes_rightly(attention, tmp_path):
    keys = {"ATTENTION.IN_LOSS": attention, "ATTENTION.IN_NETWORK": attention, "ATTENTION.SIZE": 96}
    keys["ATTENTION.TEACHER"] = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    steps = 2500 if attention else 1000  # The teacher leaves the background little weight.
    run = colour_shapes.train(tmp_path, keys | {"TRAIN.MAX_STEPS": steps, "TRAIN.MAX_MINUTES": 0})
    right, background = colour_shapes.judge(run, tmp_path)
    print(f"right {right:.3f}, background {background:.2f}")
    assert right >= 0.9 and background < 5
