import math
from math import log

import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.losses.augment import TRANSFORMS, Augmenter
from ganstack.losses.draws import RandomDraws
from ganstack.nn.backbone import Backbone
from ganstack.recipes.turbo.generator import Generator, spikiness
from ganstack.recipes.turbo.heads import Head, contrastive
from ganstack.recipes.turbo.step import Seen
from tests.support.runs import dry_run, metrics, take_steps, tiny_run


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_contrastive_loss_has_its_closed_form():
    keys = torch.diag(torch.tensor([1.0, 2.0, 3.0]))
    content = 5 * torch.eye(3)
    right, wrong = (contrastive(content, keys, torch.tensor(own)) for own in ([0, 1, 2], [1, 2, 0]))
    assert float(right) == pytest.approx(math.log(1 + 2 * math.exp(-10)), abs=1e-6)
    assert float(wrong) == pytest.approx(math.log(math.exp(10) + 2))


def test_a_calibrated_head_standardises_real_maps_and_survives_a_dead_channel():
    maps = torch.randn(500, 3, 4, 4) * torch.tensor([2.0, 3.0, 0.0])[:, None, None] + 7
    head = Head(3, 4, 4, 0)
    head.calibrate(maps.chunk(2))
    deviation, mean = torch.std_mean(head.standardise(maps), (0, 2, 3))
    assert mean.tolist() == pytest.approx([0, 0, 0], abs=1e-3)
    assert deviation.tolist() == pytest.approx([1, 1, 0], abs=0.06)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_draws_that_are_repeated_treat_other_pictures_alike(name):
    pictures, rows = torch.rand(8, 3, 16, 16), torch.tensor([0, 1, 2, 3] * 2)
    augment = Augmenter([name], 1.0)
    first = augment(pictures, draws := RandomDraws(augment.strength))
    torch.testing.assert_close(augment(pictures[rows], draws.again(rows)), first[rows])
    assert not torch.allclose(augment(pictures), first)


def test_a_relativistic_game_pairs_each_fake_with_the_photo_of_its_caption():
    trainer = dry_run("turbo", {"TRAIN.LOSS": "relativistic"}).trainer
    shapes, text = trainer.backbones.shapes, torch.randn(2, trainer.cfg.TEXT.DIMENSION).repeat(2, 1)
    real = [torch.randn(4, channels, side, side) for channels, side in shapes]
    seen = [Seen(head, maps, maps[[0, 1, 0, 1]]) for head, maps in enumerate(real)]
    losses, _ = trainer.discriminator_losses(seen, None, text)
    assert losses["D/real"].item() == pytest.approx(len(shapes) * math.log(2) / 2)


def test_a_generator_that_ignores_its_noise_pays_the_whole_diversity_loss_however_augmented():
    policy = ",".join(TRANSFORMS)
    run = dry_run("turbo", {"TRAIN.AUGMENT.POLICY": policy, "TRAIN.AUGMENT.STRENGTH": 1})
    with run.batches() as batches:
        [batch] = next(batches)
    losses = run.step([batch | {name: 0 * batch[name] for name in ("z", "eps")}])
    assert float(losses["G_sameness"]) == pytest.approx(2 * run.ctx.cfg.BACKBONE.STAGES, 1e-3)


@pytest.mark.parametrize("size", [16, 64])
def test_the_generator_draws_every_size_from_16_px(size):
    generator = Generator(size, 2, 8, z_dim=3, text_dim=5, code_dim=4)
    pictures = generator(torch.randn(2, 7))
    sides = [side for side in (16, 32, 64) if side <= size]
    assert [each.shape for each in pictures] == [(2, 3, side, side) for side in sides]


@pytest.mark.parametrize("network", ["timm/test_efficientnet", "test_convnext", "test_vit"])
def test_other_families_of_backbone_train(network):
    [losses] = take_steps(dry_run("turbo", {"BACKBONE.NETWORK": network, "TRAIN.COEFF.R1": 1}), 1)
    assert losses["D/r1"] > 0
    assert all(value.isfinite() for value in losses.values())


def test_a_backbone_that_runs_out_of_pixels_sees_enlarged_pictures():
    assert Backbone("inception_v3", 1, 16, pretrained=False, stride=8).shapes == [(288, 35)]


def test_three_pictures_without_captions_train_a_model_that_takes_no_prompt(tmp_path):
    for shade in range(3):
        Image.new("RGB", (40, 40), (60 * shade, 0, 90)).save(tmp_path / f"{shade}.png")
    run = tiny_run(tmp_path / "run", "turbo", {"DATA_DIR": str(tmp_path)})
    assert not any("contrastive" in tag for row in metrics(run) for tag in row)
    model = ganstack.load(run)
    assert model.takes == "nothing"
    assert model.generate(None)[0].size == (32, 32)

    tuned = tiny_run(tmp_path / "tuned", "turbo", {"TRAIN.NET_G": run})
    assert ganstack.load(tuned).takes == "nothing"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"TRAIN.BATCH_SIZE": 3}, "even number"),
        ({"BACKBONE.NETWORK": "mobilenetv3_small_050", "TRAIN.COEFF.R1": 1}, "R1 needs second"),
        ({"BACKBONE.NETWORK": "resnet81"}, "no timm model 'resnet81'"),
        ({"BACKBONE.NETWORK": "test_vit", "BACKBONE.STRIDE": 32}, "no stage with a stride of 32"),
    ],
)
def test_a_wrong_setting_is_named(mistake, message):
    with pytest.raises(GanstackError, match=message):
        dry_run("turbo", mistake)


def test_spikiness_is_the_gap_between_two_means_and_nothing_for_an_even_map():
    even = torch.randn(4, 16, 8, 8, generator=torch.Generator().manual_seed(0))
    assert spikiness([even, 1000 * even]) == 0
    spiked = torch.ones(1, 3, 10, 10)
    spiked[..., 0, 0] = 100
    assert spikiness([even, spiked]) == pytest.approx(log((99 + 1e4) / 100) - log(1e4) / 100 - 1)


def test_a_step_shrinks_a_spike_in_the_generator():
    def after_steps(weight):
        run = dry_run("turbo", {"TRAIN.COEFF.SPIKES": weight, "TRAIN.GENERATOR_LR": 0.05})
        run.trainer.G.stem.bias.data[:4] = 10  # All channels of one corner.
        return take_steps(run, 8)[-1]["G/spikes"]

    assert after_steps(100) < 0.5 * after_steps(0)
