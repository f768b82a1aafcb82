"""Growing, fading and the two masked critics. Twelve birds make an epoch of 3 steps, then of 4."""

import shutil

import pytest
import torch
from torch.nn.functional import avg_pool2d, interpolate

import ganstack
from ganstack import GanstackError
from ganstack.cli import main
from ganstack.data.loader import stream
from ganstack.inference.sampler import Prompt
from ganstack.recipes.finegan_progressive.networks import LocalD, Shrinking, grow, outside
from ganstack.recipes.loading import load_trained
from ganstack.training import loop
from ganstack.training.step import take_step
from tests.support.golden import record_gradients
from tests.support.runs import (
    assert_same_state,
    dry_run,
    interrupt_every,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_run,
)

NAME = "finegan_progressive"
WHOLE = {
    "TRAIN.MAX_STEPS": 0,
    "TRAIN.BLEND_EPOCHS_PER_DEPTH": [0, 2],
    "TRAIN.STABLE_EPOCHS_PER_DEPTH": [1, 1],
    "TRAIN.SNAPSHOT_INTERVAL": 9,
    "TRAIN.SAVEMODEL_INTERVAL": 5,
    "TRAIN.LOG_INTERVAL": 1,
}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A whole run, and the picture size, batch and alpha of each of its steps."""
    seen = []

    def watching(ctx, phase, batch):
        losses = take_step(ctx, phase, batch)
        generator = ctx.networks["G"]
        seen.append((batch["real"].shape[-1], len(batch["real"]), float(generator.alpha)))
        return losses

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "take_step", watching)
        return tiny_run(tmp_path_factory.mktemp(NAME), NAME, WHOLE), seen


def test_each_depth_has_its_own_batch_and_length_and_alpha_follows_the_epoch(watched):
    assert watched[1] == [(16, 4, 1)] * 3 + [(32, 3, 0.5)] * 4 + [(32, 3, 1)] * 8


def test_either_interval_saves_under_the_originals_names(watched):
    run, _ = watched
    generators = {path.name for path in (run / "Model").glob("netG_*")}
    assert generators >= {"netG_3_depth0.pth", *(f"netG_{n}_depth1.pth" for n in (5, 9, 10, 15))}
    assert all((run / "Model" / f"netD{i}_depth{k}.pth").exists() for i in range(4) for k in (0, 1))
    assert len(list((run / "Image").glob("count_000000015_fake_samples[0-8]_depth1.png"))) == 9
    assert {"D_loss0", "G_loss0", "Information_loss_2"} <= metrics(run)[0].keys()


@pytest.mark.parametrize(("name", "size"), [("netG_3_depth0", 16), ("netG_5_depth1", 32)])
def test_a_saved_generator_knows_its_depth_and_its_fade(watched, name, size):
    run, _ = watched
    step = name.split("_")[1]
    [picture] = ganstack.load(run / "Model" / f"{name}.pth", run / "config.yml").generate()
    assert picture.size == (size, size)
    assert picture == ganstack.load(run / "Model" / f"model_{step}.safetensors").generate()[0]


def test_it_resumes_exactly_at_a_growth_and_within_a_fade(watched, tmp_path, monkeypatch):
    interrupt_every(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        tiny_run(tmp_path, NAME, WHOLE)
    with pytest.raises(KeyboardInterrupt):
        ganstack.train(resume=tmp_path)
    assert load_trained(tmp_path).assets["alpha"] == 0.5
    monkeypatch.undo()
    assert_same_state(ganstack.train(resume=tmp_path), watched[0])


def test_a_finished_run_goes_deeper_as_if_that_had_been_planned(watched, tmp_path):
    tiny_run(tmp_path, NAME, WHOLE | {"TRAIN.END_DEPTH": 0})
    assert_same_state(ganstack.train(resume=tmp_path, overrides={"TRAIN.END_DEPTH": 1}), watched[0])


def test_growing_restarts_the_optimisers(watched):
    states = last_checkpoint(watched[0])["optimisers"].values()
    assert {float(own["step"]) for state in states for own in state["state"].values()} <= {8, 12}


def test_growing_restarts_the_average():
    run = dry_run(NAME, {"TRAIN.EMA.DECAY": 1})
    take_steps(run, 1)
    learnt = [parameter.clone() for parameter in run.trainer.netG.parameters()]
    run.phase = run.trainer.phases()[1]
    take_steps(run, 1)
    torch.testing.assert_close([*run.trainer.average.network.parameters()], learnt, rtol=0, atol=0)


def test_a_run_does_not_shrink(watched, tmp_path):
    run = shutil.copytree(watched[0], tmp_path / "run")
    with pytest.raises(GanstackError, match="has grown to 32 px"):
        ganstack.train(resume=run, overrides={"TRAIN.END_DEPTH": 0})


def test_the_scores_of_all_snapshots_name_their_sizes(watched, capsys):
    flags = ["--real", "builtin:birds:40", "--features", "pixels", "--metrics", "kid", "--all"]
    assert main(["score", str(watched[0]), *flags]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert rows["3"].endswith("16 px") and rows["15"].endswith("32 px")


def test_each_background_term_has_its_own_weight():
    weights = {"TRAIN.BG_LOSS_WT_GLB": 2, "TRAIN.BG_LOSS_WT_LCL": 3, "TRAIN.BG_CLASSI_WT": 5}
    [losses] = take_steps(dry_run(NAME, weights), 1)
    for side, kinds in (("D", ("real", "fake")), ("G", ("real",))):
        whole, local = (sum(losses[f"{side}_loss_{k}_{n}"] for k in kinds) for n in (0, 3))
        expected = 2 * whole + 3 * local + 5 * losses[f"{side}_loss_class_0"]
        torch.testing.assert_close(losses[f"{side}_loss0"], expected)


def test_a_penalty_reaches_both_critics_of_the_background():
    def gradients(weight):
        run = dry_run(NAME, {"TRAIN.COEFF.R1": weight})
        recorded = record_gradients(run.ctx)
        take_steps(run, 1)
        return [next(iter(recorded["D0"][name].values())) for name in ("D0", "D3")]

    assert not any(map(torch.equal, gradients(1), gradients(100)))


def test_at_alpha_0_each_map_is_the_earlier_depths_enlarged():
    trainer = dry_run(NAME).trainer
    sampler = trainer.trained()
    inputs = sampler.inputs([Prompt()] * 4, stream(0))

    def parts(depth, alpha):
        grow(sampler, depth, alpha)
        return sampler.parts(inputs)

    small = {name: interpolate(part, scale_factor=2) for name, part in parts(0, None).items()}
    torch.testing.assert_close(parts(1, 0), small)
    torch.testing.assert_close(parts(1, 1), new := parts(1, None))
    torch.testing.assert_close(
        parts(1, 0.25)["parent_mask"], 0.75 * small["parent_mask"] + 0.25 * new["parent_mask"]
    )


def test_at_alpha_0_a_critic_sees_what_it_saw_of_the_smaller_picture():
    critic, picture = Shrinking(3, 2, normalised=True), torch.randn(2, 3, 32, 32)
    grow(critic, 1, None)
    before = critic(avg_pool2d(picture, 2))
    grow(critic, 2, 0)
    torch.testing.assert_close(critic(picture), before)


@pytest.mark.parametrize(("depth", "alpha"), [(0, None), (1, 0.5), (2, None)])
def test_a_cell_is_clear_exactly_if_no_pixel_of_the_box_reaches_it(depth, alpha):
    torch.manual_seed(depth)
    grow(critic := LocalD(3, 4).double(), depth, alpha)
    size = 16 << depth
    mask = outside(torch.tensor([[0.31, 0.2, 0.52, 0.4]]) * size, size).double()
    scene = torch.randn(1, 3, size, size).double()
    changed = critic(scene)[1] != critic(scene + (1 - mask) * torch.randn_like(scene))[1]
    assert 0 < changed.sum() < changed.numel()
    assert torch.equal(critic.clear_cells(mask) == 0, changed)


def test_repainting_the_inside_of_the_box_changes_neither_real_term():
    trainer = dry_run(NAME).trainer
    real, fake, paint = torch.randn(3, 4, 3, 16, 16)
    boxes = torch.tensor([[2.5, 3, 8, 9.2]] * 4)
    inside = torch.zeros(16, 16)
    inside[3:10, 2:8] = 1

    def terms(scene):
        losses = trainer.background_losses(scene, boxes, fake)
        return torch.stack([losses["D_loss_real_0"], losses["D_loss_real_3"]])

    torch.testing.assert_close(terms(real + inside * paint), terms(real), rtol=0, atol=1e-6)
    assert (terms(real + (1 - inside) * paint) != terms(real)).all()


@pytest.mark.parametrize("depth", [0, 1])
def test_one_step_moves_every_layer_that_the_local_critic_uses(depth):
    run = dry_run(NAME, {"TRAIN.START_DEPTH": depth})
    critic = run.ctx.networks["D3"]
    before = {name: value.clone() for name, value in critic.named_parameters()}
    take_steps(run, 1)
    still = {name for name, value in critic.named_parameters() if torch.equal(value, before[name])}
    assert all(name.startswith(("shrink.from_rgb.1", "shrink.blocks")) for name in still)
    assert bool(still) == (depth == 0)


def test_a_subset_is_the_same_for_every_seed():
    splits = [dry_run(NAME, {"TRAIN.DATASET_SIZE": 6, "SEED": n}).ctx.split for n in (1, 2)]
    assert len(splits[0]) == 6
    assert [r.key for r in splits[0].records] == [r.key for r in splits[1].records]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"TRAIN.END_DEPTH": 2}, "BATCHSIZE_PER_DEPTH has 2 entries"),
        ({"TRAIN.START_DEPTH": 2}, "beyond TRAIN.END_DEPTH"),
        ({"TRAIN.STABLE_EPOCHS_PER_DEPTH": [0, 1]}, "Depth 0 has no epochs"),
        ({"TRAIN.PAD": "2, one"}, "a list of whole numbers"),
        ({"TRAIN.BATCHSIZE_PER_DEPTH": [4, 1]}, "BATCHSIZE_PER_DEPTH"),
        ({"GAN.GF_DIM": 4}, "need at least 8"),
    ],
)
def test_a_wrong_setting_is_named(mistake, message):
    with pytest.raises(GanstackError, match=message):
        dry_run(NAME, mistake)


@pytest.mark.parametrize("written", ["[7, 3]", "7, 3", "7 3", "(7,3)", "7;3", (7, 3)])
def test_a_list_as_people_type_it(written):
    assert dry_run(NAME, {"TRAIN.PAD": written}).ctx.cfg.TRAIN.PAD == (7, 3)
