"""Each shared upgrade against its formula, and all of them in every adversarial recipe."""

import numpy as np
import pytest
import torch
from scipy.special import log_expit
from torch import nn

import ganstack
from ganstack import GanstackError
from ganstack.config import find_config, flatten, read_entries
from ganstack.config.shared import Adversarial, Upgrades
from ganstack.losses import penalties
from ganstack.losses.augment import Augmenter, colour, cutout, translation
from ganstack.losses.draws import RandomDraws
from ganstack.losses.objectives import OBJECTIVES
from ganstack.nn.spectral import iterate_spectra, normalise_spectra
from ganstack.recipes import MODULES, configure
from ganstack.training.losses.adversarial import AdversarialLoss, transform_names
from tests.support.runs import (
    EVERY_UPGRADE,
    assert_same_state,
    dry_run,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_run,
    upgrades_of,
)

ALWAYS, NEVER = RandomDraws(torch.tensor(1.0)), RandomDraws(torch.tensor(0.0))
HAVE_NO_OFF = {"LOSS", "KIMG", "PENALTY_INTERVAL"}
REAL, FAKE = np.array([2.0, 0.3, -1.5]), np.array([-3.0, 0.5, 0.1])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "discriminator", "generator"),
    [
        ("non-saturating", -log_expit(REAL) - log_expit(-FAKE), -log_expit(FAKE)),
        ("minimax", -log_expit(REAL) - log_expit(-FAKE), log_expit(-FAKE)),
        ("hinge", (1 - REAL).clip(0) + (1 + FAKE).clip(0), -FAKE),
        ("relativistic", -log_expit(REAL - FAKE), -log_expit(FAKE - REAL)),
        ("wasserstein", FAKE - REAL, -FAKE),
    ],
)
def test_each_loss_is_its_formula(name, discriminator, generator):
    game, real, fake = OBJECTIVES[name], torch.tensor(REAL), torch.tensor(FAKE)
    assert game.as_real(real, fake) + game.as_fake(fake, real) == pytest.approx(
        discriminator.mean()
    )
    assert game.fooling(fake, real) == pytest.approx(generator.mean())


def test_each_penalty_has_its_closed_form_on_a_linear_critic():
    v, u = torch.randn(3, 4, 4, requires_grad=True), torch.randn(5)
    real, fake, text = torch.randn(6, 3, 4, 4), torch.randn(6, 3, 4, 4), torch.randn(6, 5)

    def critic(images, text=text):
        return (images * v).sum((1, 2, 3)) + text @ u

    for penalty, expected in (
        (penalties.zero_centred(critic, real), v.norm() ** 2 / 2),
        (penalties.one_centred(critic, real, fake), (v.norm() - 1) ** 2),
        (penalties.matching_aware(critic, real, text), torch.cat([v.flatten(), u]).norm() ** 6),
    ):
        torch.testing.assert_close(penalty, expected)
        torch.testing.assert_close(*(torch.autograd.grad(x, v) for x in (penalty, expected)))


def test_r1_reads_the_real_pictures_and_r2_the_fakes_and_laziness_keeps_their_mean():
    """The critic w |x|^2 / 2 has the gradient w x."""
    settings = {"TRAIN.COEFF.R1": 2, "TRAIN.COEFF.R2": 6, "TRAIN.PENALTY_INTERVAL": 4}
    ctx, weight = dry_run(overrides=settings).ctx, nn.Parameter(torch.ones(()))
    ctx.optimise("toy", [weight], 0)
    real, fake, found = torch.ones(2, 1, 1, 1), torch.full((2, 1, 1, 1), 3.0), []
    for ctx.cadence.steps in range(8):
        with ctx.update("toy") as update:
            update.backward(0 * weight)
            terms = AdversarialLoss(ctx).penalise(
                update, "D", lambda x: [weight * x**2 / 2], real, fake
            )
            found.append((terms, float(weight.grad)))
    assert found[0][0] == {"D/r1": 1, "D/r2": 27}
    assert [gradient for _, gradient in found] == [4 * 56, 0, 0, 0] * 2


@pytest.mark.parametrize(("apart", "expected"), [(0, 1), (0.9, 0.5), (1.8, 0), (5, 0)])
def test_sameness_falls_to_zero_at_nine_tenths_of_the_real_distance(apart, expected):
    real, first = torch.tensor([1.0, -1.0]).view(2, 1, 1, 1), torch.randn(2, 3, 2, 2)
    assert penalties.sameness(first, first + apart, real) == pytest.approx(expected, abs=1e-6)


def test_a_spectral_norm_converges_on_the_largest_singular_value():
    layer = nn.Conv2d(3, 5, 2)
    weight = layer.weight
    normalise_spectra(layer)
    for _ in range(200):
        iterate_spectra(layer)
    expected = weight / torch.linalg.matrix_norm(weight.flatten(1), 2)
    torch.testing.assert_close(layer.weight, expected)
    probe = torch.randn_like(weight)
    gradients = (torch.autograd.grad((w * probe).sum(), weight) for w in (layer.weight, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_translation_moves_whole_pixels_by_up_to_an_eighth():
    images = 1 + torch.rand(1, 3, 16, 16).expand(400, -1, -1, -1)
    padded = nn.functional.pad(images[0], (2, 2, 2, 2))
    shifts = [padded[:, y : y + 16, x : x + 16] for y in range(5) for x in range(5)]
    matches = (translation(images, ALWAYS)[:, None] == torch.stack(shifts)).flatten(2).all(2)
    assert matches.any(1).all() and matches.any(0).all()


def test_cutout_hides_one_square_of_half_the_side():
    hidden = cutout(torch.ones(300, 1, 16, 16), ALWAYS)[:, 0] == 0
    rows, columns = hidden.any(2), hidden.any(1)
    assert torch.equal(hidden, rows[:, :, None] & columns[:, None])
    assert set(rows.sum(1).tolist()) == {4, 5, 6, 7, 8}


def test_colour_draws_brightness_saturation_and_contrast_from_their_ranges():
    images = torch.randn(1, 3, 4, 4).expand(2000, -1, -1, -1)

    def parts(x):
        grey, mean = x.mean(1, keepdim=True), x.mean((1, 2, 3), keepdim=True)
        return (
            mean.flatten(),
            (grey - mean).flatten(1).norm(dim=1),
            (x - grey).flatten(1).norm(dim=1),
        )

    (mean, light, hue), (new_mean, new_light, new_hue) = (
        parts(images),
        parts(colour(images, ALWAYS)),
    )
    contrast = new_light / light
    for drawn, ends in (
        (new_mean - mean, (-0.5, 0.5)),
        (contrast, (0.5, 1.5)),
        (new_hue / hue / contrast, (0, 2)),
    ):
        assert tuple(drawn.aminmax()) == pytest.approx(ends, abs=0.01)


@pytest.mark.parametrize("transform", [colour, translation, cutout])
def test_a_transform_fires_with_its_strength_and_has_second_derivatives(transform):
    images = 1 + torch.rand(1000, 3, 32, 32)
    assert torch.equal(transform(images, NEVER), images)
    changed = (transform(images, RandomDraws(torch.tensor(0.3))) != images).flatten(1).any(1)
    assert changed.float().mean() == pytest.approx(0.3, abs=0.05)

    def fixed(x):
        torch.manual_seed(1)
        return transform(x, ALWAYS).square()

    small = torch.randn(1, 3, 8, 8, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(fixed, small, fast_mode=True)


def test_the_strength_steps_towards_its_target_and_stays_a_probability():
    augment, seen = Augmenter(["cutout"], 0.0, target=0.6), []
    for sign in (1, 0.7, 1, torch.nan, 0.5, -1, -1):
        augment.adapt(torch.tensor(sign), 0.4)
        seen.append(float(augment.strength))
    assert seen == pytest.approx([0.4, 0.8, 1, 1, 0.6, 0.2, 0])


def test_a_half_life_is_counted_in_pictures_whatever_the_batch():
    for batches in (1, 2):
        run = dry_run(overrides={"TRAIN.EMA.HALF_LIFE": 0.016, "TRAIN.ACCUMULATE": batches})
        live, mean = (next(n.parameters()) for n in (run.trainer.netG, run.trainer.average.network))
        mean.copy_(live.detach() + 1)
        for step in range(1, 1 + 16 // (4 * batches)):
            run.trainer.average.update(step)
        torch.testing.assert_close(mean, live + 0.5)


@pytest.mark.parametrize("name", [name for name in MODULES if upgrades_of(name)])
def test_every_upgrade_acts_in_every_adversarial_recipe(name):
    """A recipe that took a key and ignored it would give the same losses without it."""

    def losses(settings):
        """Of the second step, since orthogonal weights start with a spectral norm of 1."""
        first, second = take_steps(dry_run(name, settings | {"TRAIN.DISCRIMINATOR_LR": 0.05}), 2)
        return first | second

    off = {key.name: key.default for key in set(Upgrades.declared()) - set(Adversarial.declared())}
    plain = losses(off)
    for key in ("TRAIN.LOSS", "TRAIN.AUGMENT.POLICY", "TRAIN.SPECTRAL_NORM"):
        assert not losses(off | {key: EVERY_UPGRADE[key]})["D_loss"].isclose(plain["D_loss"]), key
    tags = {tag.rpartition("/")[2] for tag in losses(EVERY_UPGRADE)}
    assert tags >= {"r1", "r2", "gp", "matching", "strength"}
    assert ("G_sameness" in tags) == (name != "inverter"), "only an encoder has no noise to ignore"


def test_a_run_with_every_upgrade_resumes_exactly(tmp_path):
    whole = tiny_run(tmp_path / "whole", overrides=EVERY_UPGRADE | {"TRAIN.MAX_STEPS": 3})
    broken = tiny_run(tmp_path / "broken", overrides=EVERY_UPGRADE | {"TRAIN.MAX_STEPS": 1})
    assert_same_state(ganstack.train(resume=broken, overrides={"TRAIN.MAX_STEPS": 3}), whole)
    logged = [row["augment/strength"] for row in metrics(whole) if "G_loss" in row]
    assert logged[-1] == pytest.approx(last_checkpoint(whole)["networks"]["augment"]["strength"])


@pytest.mark.parametrize(
    "preset", ["birds_3stages", "stackgan1/coco_s2", "attngan/bird_attn2", "finegan/train"]
)
def test_the_original_presets_have_none(preset):
    values = flatten(configure(read_entries(find_config(preset))))
    assert values["TRAIN.LOSS"] == "non-saturating"
    assert not any(values[key] for key in EVERY_UPGRADE if key.split(".")[-1] not in HAVE_NO_OFF)


def test_a_policy_is_read_as_people_type_it():
    assert transform_names("Color,translation; cutout") == ["colour", "translation", "cutout"]
    assert transform_names("None") == []
    with pytest.raises(GanstackError, match=r"no transform 'translate'.*translation"):
        transform_names("translate")


@pytest.mark.parametrize(
    ("settings", "first", "adapts"),
    [
        ({"POLICY": "ada"}, 0, True),
        ({"POLICY": "translation, cutout"}, 1, False),
        ({"POLICY": "ada", "STRENGTH": 0.5}, 0.5, False),
    ],
)
def test_transforms_that_leak_at_full_strength_adapt_by_default(settings, first, adapts):
    run = dry_run("stackgan2", flatten({"TRAIN": {"AUGMENT": settings}}))
    assert run.trainer.adversarial.augment.strength == first
    assert ("augment/strength" in take_steps(run, 1)[0]) == adapts
