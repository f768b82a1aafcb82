"""FineGAN against the original's own outputs, through the fast layers and in its plain form."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.plain import finegan as plain
from ganstack.data.loader import stream
from ganstack.inference.sampler import Prompt
from ganstack.legacy.pth import load_original
from ganstack.recipes.finegan.codes import as_one_hot, part_of
from ganstack.recipes.finegan.losses import background_cells
from ganstack.recipes.finegan.networks import as_scene
from ganstack.recipes.loading import load_trained
from tests.support.golden import Golden, record_gradients

COUNTS = {"background": 6, "parent": 2, "child": 6}
TERMS = {
    "bce.d0.fake.uncond": "D_loss_fake_0",
    "bce.d0.real.class": "D_loss_class_0",
    "bce.d2.fake.uncond": "D_loss_fake_2",
    "bce.d2.real.uncond": "D_loss_real_2",
    "bce.g0.class": "G_loss_class_0",
    "bce.g0.uncond": "G_loss_real_0",
    "bce.g2.uncond": "G_loss2",
    "loss.errG_total": "G_loss",
}


@pytest.fixture
def case(monkeypatch):
    golden = Golden("finegan")
    monkeypatch.chdir(golden.folder)
    return golden


@pytest.fixture
def trainer(case):
    return case.trainer({"TRAIN.NET_D": "netD"})


@pytest.fixture
def batch(case):
    indices = {"background": case["in.child"], "parent": case["parent"], "child": case["in.child"]}
    latent = {"z": case["in.z"], **as_one_hot(indices, COUNTS)}
    return {f"latent.{name}": tensor for name, tensor in latent.items()} | {
        "real": case.pictures("in.real", 128),
        "scene": case.pictures("in.real_full", 126),
        "scene.box": case["in.box_xyxy"],
    }


def check_painting(case, mode, painting):
    parts = painting.parts() | {
        "background": as_scene(painting.background, 126),
        "parent_mask": painting.parent.mask,
        "child_mask": painting.child.mask,
    }
    for name in case.names(f"{mode}."):
        case.check_image(name, parts[name.removeprefix(f"{mode}.")])


@pytest.mark.parametrize("mode", ["eval", "untied"])
def test_a_checkpoint_draws_the_originals_pictures(case, mode):
    sampler = load_trained(case.folder / "netG_4000.pth", case.config())
    given_codes = {"child": case["in.child"]}
    if mode == "untied":
        given_codes |= {name: case[f"in.untied_{name}"] for name in ("parent", "background")}
    prompts = [Prompt(codes={k: int(v[i]) for k, v in given_codes.items()}) for i in range(4)]
    inputs = sampler.inputs(prompts, stream(0)) | {"z": case["in.z"]}

    check_painting(case, mode, sampler.paint(inputs))
    case.check_image(f"{mode}.child_final", sampler(inputs))


def test_a_checkpoint_finds_its_classifiers_beside_it(case, batch):
    sampler = load_trained(case.folder / "netG_4000.pth", case.config())
    for i, network in enumerate(sampler.classifiers.values(), 1):
        case.check_values(f"logits.d{i}.eval", network.code(batch["real"]))
        case.check_values(f"prob.d{i}.eval.uncond", network.realness(batch["real"]).sigmoid())
    assert list(sampler.classifiers) == ["parent", "child"]


@torch.no_grad()
def test_networks_give_the_originals_outputs(case, trainer, batch):
    painting, (D0, D1, D2) = trainer.netG(**part_of(batch, "latent")), trainer.netsD
    check_painting(case, "train", painting)
    for kind, scene in {"real": batch["scene"], "fake": as_scene(painting.background, 126)}.items():
        for head, logits in zip(("class", "uncond"), D0(scene), strict=True):
            case.check_values(f"prob.d0.{kind}.{head}", logits.sigmoid())
    for kind, picture in {"real": batch["real"], "fake": painting.stages()[-1]}.items():
        case.check_values(f"prob.d2.{kind}.uncond", D2.realness(picture).sigmoid())
    case.check_values("logits.d1.masked", D1.code(painting.parent.masked()))
    case.check_values("logits.d2.masked", D2.code(painting.child.masked()))
    weights = background_cells(batch["scene.box"], 24, D0.field, D0.stride)
    assert torch.equal(weights, case["patch_weights"].float())


def test_a_step_gives_the_originals_losses_and_gradients(case, trainer, batch):
    gradients = record_gradients(trainer.ctx)
    losses = trainer.step(batch)

    for name in case.names("loss.") + case.names("bce."):
        case.check_loss(name, losses[TERMS.get(name, name.removeprefix("loss."))])
    for name in ("G", "D0", "D2"):
        case.check_gradients(name.lower(), gradients[name][name])
    case.check_gradients("g_d1", gradients["G"]["D1"])
    head = gradients["G"]["D2"]
    for name in case.names("gradnorm.g_d2."):
        case.check_loss(name, head.pop(name.removeprefix("gradnorm.g_d2.")).norm(), 1e-2)
    assert not head and not gradients["G"]["D0"], "G's update must leave the critics alone"


def test_the_benchmarks_plain_form_gives_the_originals_losses(case, batch):
    trainer = plain.Trainer(case.config({"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0}))
    load_original(trainer.netG, case.folder / "netG_4000.pth")
    for i, network in enumerate(trainer.netsD):
        load_original(network, case.folder / f"netD{i}.pth")
    inputs = {"z": case["in.z"], "child": case["in.child"], "box": case["in.box_xyxy"]}
    losses = trainer.step(batch | inputs)
    for tag in ("D_loss0", "D_loss2"):
        case.check_loss(f"loss.{tag}", losses[tag])
    case.check_loss("loss.errG_total", losses["G_loss"])


edges = st.lists(st.integers(0, 252).map(lambda n: n / 2), min_size=2, max_size=2).map(sorted)


@given(st.lists(st.tuples(edges, edges), min_size=1, max_size=8))
def test_cell_weights_follow_the_originals_rule_for_any_box(spans):
    boxes = torch.tensor([[x1, y1, x2, y2] for (x1, x2), (y1, y2) in spans])
    assert torch.equal(background_cells(boxes, 24, 34, 4), plain.patch_weights(boxes))
