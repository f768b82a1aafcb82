"""FineGAN with two sizes of patch."""

import pytest
import torch

from benchmarks.patch_scales import accuracy, train_on_dots
from ganstack import GanstackError
from ganstack.recipes.finegan.losses import background_cells, random_window
from ganstack.recipes.finegan.networks import PatchD
from ganstack.recipes.finegan.trainer import judge
from tests.support.runs import EVERY_UPGRADE, dry_run, last_checkpoint, take_steps, tiny_run

TWO = {"GAN.PATCH_SCALES": 2, "TREE.BASE_SIZE": 32}


@pytest.mark.parametrize(
    ("size", "large", "crop", "field", "stride", "cells"),
    [
        (128, False, 126, 34, 4, 24),
        (128, True, 250, 74, 8, 23),
        (64, True, 122, 42, 8, 11),
        (32, True, 58, 22, 4, 10),
    ],
)
def test_gradients_show_what_a_cell_sees(size, large, crop, field, stride, cells):
    torch.manual_seed(0)
    critic, scene = PatchD(size, 2, large=large), torch.randn(1, 3, crop, crop, requires_grad=True)
    assert (critic.crop, critic.field, critic.stride) == (crop, field, stride)
    for logits in critic(scene):
        assert logits.shape == (1, 1, cells, cells)
        [gradient] = torch.autograd.grad(logits[0, 0, -1, 3], scene, retain_graph=True)
        expected = torch.zeros(crop, crop, dtype=torch.bool)
        expected[-field:, 3 * stride : 3 * stride + field] = True
        assert torch.equal(gradient[0].abs().sum(0) > 0, expected)


@torch.no_grad()
def test_a_large_cell_can_compare_its_two_edges():
    torch.manual_seed(0)
    left, right = torch.zeros(2, 1, 3, 74, 74, dtype=torch.float64)
    left[..., :8], right[..., -8:] = torch.randn(2, 1, 3, 74, 8)
    _, logits = PatchD(128, 4, large=True).double()(
        torch.cat([left + right, 0 * left, left, right])
    )
    both, neither, one, other = logits.flatten().tolist()
    assert abs(both + neither - one - other) > 1e-9


@pytest.mark.parametrize("large", [False, True])
@torch.no_grad()
def test_the_masked_cells_are_those_that_the_box_or_its_rim_can_change(large):
    torch.manual_seed(0)
    corners = torch.randint(250, (24, 2))
    boxes = torch.cat([corners, (corners + torch.randint(1, 90, (24, 2))).clamp(max=250)], 1)
    scenes = torch.zeros(24, 3, 250, 250)
    for scene, (x1, y1, x2, y2) in zip(scenes, boxes.tolist(), strict=True):
        scene[:, max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = torch.nan
    critic = PatchD(128, 1, large=large)
    _, logits, moved = judge(critic, scenes, boxes.float())
    clear = background_cells(moved, logits.shape[-1], critic.field, critic.stride)
    assert torch.equal(clear == 0, logits.isnan())
    assert 0.05 < clear.mean() < 0.95


def test_windows_reach_every_place_and_pass_gradients():
    torch.manual_seed(0)
    scenes = torch.arange(36.0).view(1, 1, 6, 6).repeat(99, 1, 1, 1).requires_grad_()
    windows, _ = random_window(scenes, torch.zeros(99, 4), 4)
    assert set(windows[:, 0, 0, 0].tolist()) == {0, 1, 2, 6, 7, 8, 12, 13, 14}
    windows.sum().backward()
    assert (scenes.grad.sum((1, 2, 3)) == 16).all()


def test_at_256_px_both_players_sum_the_two_scales():
    run = dry_run("finegan", TWO | {"TREE.BASE_SIZE": 128, "TRAIN.BATCH_SIZE": 2, "GAN.R_NUM": 0})
    assert [(each.crop, each.field) for each in run.trainer.critics.values()] == [
        (126, 34),
        (250, 74),
    ]
    [losses] = take_steps(run, 1)
    for player, weighted in (("D", ("real", "fake")), ("G", ("real",))):
        expected = sum(
            10 * sum(losses[f"{player}_loss_{term}_{i}"] for term in weighted)
            + losses[f"{player}_loss_class_{i}"]
            for i in (0, 3)
        )
        torch.testing.assert_close(losses[f"{player}_loss0"], expected)


def test_a_run_with_every_upgrade_saves_the_second_scale_and_starts_from_it(tmp_path):
    settings = TWO | EVERY_UPGRADE | {"TRAIN.HARDNEG_MAX_ITER": 0, "TRAIN.SPECTRAL_NORM": False}
    folder = tiny_run(tmp_path, "finegan", settings)
    trainer = dry_run("finegan", TWO | {"TRAIN.NET_D": folder / "Model/netD"}).trainer
    trainer.load_originals()
    saved = last_checkpoint(folder)["networks"]["D3"]
    torch.testing.assert_close(dict(trainer.critics[3].state_dict()), dict(saved))


@pytest.mark.parametrize(("scales", "size"), [(1, 128), (2, 16)])
def test_a_size_without_a_discriminator_is_refused(scales, size):
    with pytest.raises(GanstackError, match=f"is {size}, .* GAN.PATCH_SCALES={3 - scales}"):
        dry_run("finegan", {"GAN.PATCH_SCALES": scales, "TREE.BASE_SIZE": size})


@pytest.mark.parametrize(
    ("base_size", "steps"), [(32, 300), pytest.param(128, 1000, marks=pytest.mark.slow)]
)
def test_only_the_large_scale_sees_that_two_far_dots_differ(base_size, steps):
    trainer = train_on_dots(base_size, steps)
    small, large = (
        accuracy(each, trainer.cfg.scene_size, 200) for each in trainer.critics.values()
    )
    assert large >= 0.9
    assert 0.4 < small < 0.6
