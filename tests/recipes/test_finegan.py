"""FineGAN as a user meets it: configs, phases, files, codes and messages."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.config import entries_of, find_config, read_entries
from ganstack.data.loader import stream
from ganstack.data.sources import open_dataset
from ganstack.inference.sampler import Prompt
from ganstack.legacy.pth import Original
from ganstack.losses.objectives import OBJECTIVES
from ganstack.recipes import configure
from ganstack.recipes.finegan.codes import part_of, tied_to
from ganstack.recipes.finegan.losses import looseness
from ganstack.recipes.finegan.networks import PatchD, SteepMask
from ganstack.recipes.finegan.trainer import HARD_NEGATIVES, FineGAN_trainer
from ganstack.recipes.loading import load_trained
from ganstack.sheets import to_picture
from ganstack.training.context import Context
from ganstack.training.snapshots import Snapshots
from ganstack.training.step import take_step
from tests.support.golden import GOLDEN, Golden
from tests.support.models import run_of  # noqa: F401
from tests.support.runs import (
    assert_same_state,
    interrupt_every,
    last_checkpoint,
    tiny_config,
    tiny_run,
    write_stackgan_layout,
)

ORIGINAL_EVAL = """\
DATASET_NAME: 'birds'
SAVE_DIR: '../output/'
GPU_ID: '3'
WORKERS: 1
SUPER_CATEGORIES: 20
FINE_GRAINED_CATEGORIES: 200
TEST_CHILD_CLASS: 125
TEST_PARENT_CLASS: 0
TEST_BACKGROUND_CLASS: 0
TIED_CODES: True
TRAIN:
    FLAG: False
    NET_G: '../models/netG/netG_birds.pth'
    BATCH_SIZE: 1
GAN:
    DF_DIM: 64
    GF_DIM: 64
    Z_DIM: 100
    R_NUM: 2
"""
ORIGINAL_TRAIN = """\
CONFIG_NAME: '3stages'
DATASET_NAME: 'birds'
DATA_DIR: '../data/birds'
SAVE_DIR: '../output/vis'
GPU_ID: '0'
WORKERS: 4
SUPER_CATEGORIES: 20
FINE_GRAINED_CATEGORIES: 200
TIED_CODES: True
TREE:
    BRANCH_NUM: 3
TRAIN:
    FLAG: True
    NET_G: ''
    NET_D: ''
    BATCH_SIZE: 16
    MAX_EPOCH: 600
    HARDNEG_MAX_ITER: 1500
    SNAPSHOT_INTERVAL: 4000
    SNAPSHOT_INTERVAL_HARDNEG: 500
    DISCRIMINATOR_LR: 0.0002
    GENERATOR_LR: 0.0002
GAN:
    DF_DIM: 64
    GF_DIM: 64
    Z_DIM: 100
    R_NUM: 2
"""
NINE = {"background"} | {
    f"{stage}_{part}"
    for stage in ("parent", "child")
    for part in ("final", "foreground", "mask", "foreground_masked")
}


@pytest.fixture
def run(run_of):  # noqa: F811
    return run_of("finegan")


def tiny_trainer(overrides=None):
    cfg = configure(entries_of(tiny_config("finegan", overrides), "test"))
    torch.manual_seed(0)
    return FineGAN_trainer(Context(cfg, open_dataset(cfg.DATA_DIR), torch.device("cpu")))


def first_batch(trainer):
    return trainer.ctx.loader(trainer.phases()[1].fields, "test").batch(0)


def evaluate(folder, overrides=None):
    settings = {"TRAIN.FLAG": False, "TRAIN.NET_G": GOLDEN / "finegan/netG_4000.pth"}
    settings |= {"SAVE_DIR": folder, "CUDA": False, **(overrides or {})}
    written = ganstack.train(GOLDEN / "finegan/cfg.yml", overrides=settings)
    assert written == folder / "images"
    return {path.stem: np.asarray(Image.open(path), float) for path in written.iterdir()}


@pytest.mark.parametrize(("name", "text"), [("train", ORIGINAL_TRAIN), ("eval", ORIGINAL_EVAL)])
def test_an_original_config_selects_the_recipe_and_equals_its_preset(tmp_path, name, text):
    (tmp_path / "cfg.yml").write_text(text)
    configs = [
        configure(read_entries(find_config(f))) for f in (tmp_path / "cfg.yml", f"finegan/{name}")
    ]
    local = dict.fromkeys(("DATA_DIR", "SAVE_DIR", "GPU_ID", "TRAIN.NET_G"), "")
    assert configs[0].replace(local) == configs[1].replace(local)
    assert configs[0].RECIPE == "finegan"


def test_a_run_writes_the_originals_files_and_its_last_generator_has_the_highest_number(run):
    assert {path.name for path in (run / "Model").glob("*.pth")} == {
        *("netG_2.pth", "netG_4.pth", "netD0.pth", "netD1.pth", "netD2.pth")
    }
    expected = {f"count_000000004_fake_samples{i}.png" for i in range(9)}
    assert expected | {"real_samples000000004.png"} <= {p.name for p in (run / "Image").iterdir()}
    assert all(key.startswith("module.") for key in torch.load(run / "Model/netG_4.pth"))


def test_our_pth_files_hold_the_same_model_as_the_model_file(run):
    cfg = configure(read_entries(run / "config.yml"))
    one, other = (
        {key: value for key, value in sampler.state_dict().items() if value.is_floating_point()}
        for sampler in (load_trained(run), load_trained(run / "Model/netG_4.pth", cfg))
    )
    torch.testing.assert_close(one, other, rtol=0, atol=0)
    assert "classifiers.child.logits.0.weight" in one


def test_hard_negatives_outlast_an_epoch_and_resume_in_the_middle(tmp_path, monkeypatch):
    monkeypatch.setattr(Snapshots, "publish", lambda *_, **__: None)  # Checkpoints are enough.
    settings = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 1, "TRAIN.HARDNEG_MAX_ITER": 4}
    whole = tiny_run(tmp_path / "whole", "finegan", settings)
    interrupt_every(monkeypatch, 4)
    with pytest.raises(KeyboardInterrupt):
        tiny_run(broken := tmp_path / "broken", "finegan", settings)
    assert last_checkpoint(broken)["tallies"][HARD_NEGATIVES]["steps"] == 1
    ganstack.train(resume=broken)

    assert [position["steps"] for position in last_checkpoint(broken)["tallies"].values()] == [3, 4]
    assert_same_state(whole, broken)


def test_the_phase_starts_from_the_average_and_every_other_step_takes_the_hardest(monkeypatch):
    trainer = tiny_trainer()
    batch, seen = first_batch(trainer), []
    monkeypatch.setattr(trainer, "step", lambda batch: seen.append(part_of(batch, "latent")) or {})
    for parameter in trainer.average.network.parameters():
        parameter.mul_(1.5)
    averaged = [parameter.clone() for parameter in trainer.average.network.parameters()]
    for _ in range(2):
        take_step(trainer.ctx, trainer.phases()[1], batch)
    torch.testing.assert_close(list(trainer.netG.parameters()), averaged, rtol=0, atol=0)

    candidates, chances = part_of(batch, "candidates"), []
    for rows in torch.arange(40).split(4):
        layer = trainer.netG(**{name: tensor[rows] for name, tensor in candidates.items()}).child
        softmax = trainer.netsD[2].code(layer.mask * layer.foreground).softmax(1)
        chances += softmax[candidates["child"][rows] == 1].tolist()
    lowest = np.argsort(chances)[:4]
    torch.testing.assert_close(seen[0], part_of(batch, "latent"))
    torch.testing.assert_close(seen[1], {name: t[lowest] for name, t in candidates.items()})


@pytest.mark.parametrize("tied", [True, False])
def test_training_ties_the_codes_only_if_asked(tied):
    drawn = part_of(first_batch(tiny_trainer({"TIED_CODES": tied})), "candidates")
    background, parent, child = (drawn[n].argmax(1) for n in ("background", "parent", "child"))
    assert torch.equal(background, child) == torch.equal(parent, child // 3) == tied


def test_children_are_shared_out_evenly_even_if_the_parents_do_not_divide_them():
    parents = tied_to(np.arange(7), {"parent": 3, "child": 7})["parent"]
    assert parents.tolist() == [0, 0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("size", [32, 64, 128])
def test_a_cell_sees_exactly_the_pixels_that_its_weight_assumes(size):
    D0, scene = PatchD(size, 2), torch.randn(1, 3, *[size - 2] * 2, requires_grad=True)
    cells = D0(scene)[1]
    cells[0, 0, -1, 3].backward()
    rows, columns = scene.grad[0].abs().sum(0).nonzero().T
    assert (columns.min(), columns.max() + 1) == (3 * D0.stride, 3 * D0.stride + D0.field)
    assert rows.max() + 1 == size - 2, "the cells must reach the far edge"


def test_the_middle_size_trains():
    trainer = tiny_trainer({"TREE.BASE_SIZE": 32})
    batch = first_batch(trainer)
    assert (batch["real"].shape[-1], batch["scene"].shape[-1]) == (64, 62)
    assert trainer.step(batch)["G_loss"].isfinite()


def test_a_batch_without_any_background_costs_nothing():
    logits = torch.randn(2, 1, 3, 3)
    assert OBJECTIVES["non-saturating"].as_real(logits, logits, torch.zeros_like(logits)) == 0


def test_the_small_budget_keys_add_to_the_generators_loss_as_stated():
    settings = {"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0, "TRAIN.CHILD_NOISE": 0}
    extras = {"TRAIN.MASK_LOSS_WT": 3, "TRAIN.INFO_LOSS_WT": 2}
    plain, weighted, noisy = (
        (trainer := tiny_trainer(settings | changes)).step(first_batch(trainer))
        for changes in ({}, extras, {"TRAIN.CHILD_NOISE": 1})
    )
    _, parent, child = trainer.netG(**part_of(first_batch(trainer), "latent"))
    information = plain["Information_loss_1"] + plain["Information_loss_2"]
    added = information + 3 * looseness(parent.mask, child.mask)
    torch.testing.assert_close(weighted["G_loss"], plain["G_loss"] + added)
    assert {tag for tag in plain if plain[tag] != noisy[tag]} == {"G_loss", "Information_loss_2"}


def test_the_mask_loss_prefers_small_masks_that_agree_and_reopens_a_shut_child():
    small, large = (torch.arange(10).lt(n).float() for n in (3, 8))
    assert looseness(small, small) < looseness(large, large) < looseness(large, small)
    logits = torch.full((10,), -12.0, requires_grad=True)
    looseness(small, logits.sigmoid()).backward()
    assert (logits.grad[:3] < -0.09).all()


def test_contrast_shuts_a_mask_where_its_map_is_blank():
    blank = torch.zeros(1, 2, 4, 4)
    assert (SteepMask(2, 0)(blank) == 0.5).all()
    assert (SteepMask(2, 4)(blank) < 0.02).all()


def test_evaluation_writes_nine_files_that_add_up(tmp_path):
    files = evaluate(tmp_path)
    assert files.keys() == NINE
    assert files.pop("background").shape == (126, 126, 3)
    assert {pixels.shape for pixels in files.values()} == {(128, 128, 3)}
    mask, paint = files["child_mask"] / 255, files["child_foreground"]
    for name, ground in (("child_final", files["parent_final"]), ("child_foreground_masked", 127)):
        np.testing.assert_allclose(files[name], mask * paint + (1 - mask) * ground, atol=2)


def test_evaluation_reads_the_other_two_codes_only_if_untied(tmp_path):
    codes = {"TEST_CHILD_CLASS": 4, "TEST_PARENT_CLASS": 1, "TEST_BACKGROUND_CLASS": 2}
    tied = evaluate(tmp_path, codes | {"TEST_PARENT_CLASS": 99})
    untied = evaluate(tmp_path, codes | {"TIED_CODES": False})
    changed = {name for name in NINE if not np.array_equal(tied[name], untied[name])}
    assert changed == {"background", "parent_final", "child_final"}
    with pytest.raises(GanstackError, match=r"TEST_CHILD_CLASS is 6, .* from 0 to 5"):
        evaluate(tmp_path, {"TEST_CHILD_CLASS": 6})


def test_a_generator_alone_tells_its_numbers_of_codes_and_may_hold_spare_parts(tmp_path, caplog):
    state = Original.read(GOLDEN / "finegan/netG_4000.pth").state
    path, case = tmp_path / "netG_dogs.pth", Golden("finegan")
    cfg = case.config({"SUPER_CATEGORIES": 20, "FINE_GRAINED_CATEGORIES": 200})
    Original({**state, "spare.weight": torch.ones(1)}, prefix="module.").write(path)
    sampler = load_trained(path, cfg)
    assert sampler.codes == {"background": 6, "parent": 2, "child": 6}
    assert not sampler.classifiers
    assert "no use for its spare" in caplog.text

    with pytest.raises(GanstackError, match=r"the network has no h_net2\.residual\.1"):
        load_trained(path, case.config({"GAN.R_NUM": 1}))
    with pytest.raises(GanstackError, match="it lacks h_net1_bg"):
        load_trained(GOLDEN / "stackgan2/netG_2000.pth", cfg)


def test_discriminators_load_under_the_name_that_the_original_resumes_from(tmp_path):
    for i in (1, 2):
        shutil.copy(GOLDEN / f"finegan/netD{i}.pth", tmp_path / f"netD_{i}.pth")
    shutil.copy(GOLDEN / "finegan/netG_4000.pth", generator := tmp_path / "netG_1.pth")
    case = Golden("finegan")
    assert load_trained(generator, case.config({"TRAIN.NET_D": tmp_path / "netD"})).classifiers
    assert not load_trained(generator, case.config({"GAN.DF_DIM": 3})).classifiers
    with pytest.raises(GanstackError, match=r"typo1\.pth: cannot read it"):
        load_trained(generator, case.config({"TRAIN.NET_D": tmp_path / "typo"}))


def test_a_given_code_replaces_only_itself(run):
    sampler = load_trained(run)
    tied, untied = (
        sampler.inputs([Prompt(codes=codes)] * 9, stream(0)) for codes in ({}, {"parent": 1})
    )
    assert (untied["parent"].argmax(1) == 1).all()
    assert {name for name in tied if not torch.equal(tied[name], untied[name])} == {"parent"}


def test_the_overview_changes_one_code_in_each_row(run):
    sampler, prompt = load_trained(run), Prompt(codes={"child": 4})
    rows = sampler.overview(prompt, 3)
    assert [caption for caption, _ in rows] == [
        *("background 0, 1, 2, 3, 4, 5", "parent 0, 1", "parent mask"),
        *("child 0, 1, 2, 3, 4, 5", "child mask", "noise", "parent mask"),
    ]
    for name, (_, pictures) in zip(sampler.codes, (rows[0], rows[1], rows[3]), strict=True):
        changed = Prompt(codes={"background": 4, "parent": 1, "child": 4, name: 0})
        expected = to_picture(sampler.draw([changed], stream(3, "overview"))[0])
        np.testing.assert_allclose(np.array(pictures[0], int), np.array(expected, int), atol=1)

    details = dict(sampler.details(prompt, sampler.inputs([prompt], stream(3, "overview"))))
    shown, mask = (np.array(picture, int) for picture in (details["child mask"], rows[4][1][4]))
    np.testing.assert_allclose(shown, mask, atol=1)


def test_data_without_boxes_gets_a_format_that_then_works(tmp_path):
    (folder := tmp_path / "data/images/crow").mkdir(parents=True)
    for number in (1, 2):
        Image.new("RGB", (400, 340), "grey").save(folder / f"{number}.jpg")
    with pytest.raises(GanstackError, match="these pictures have none") as refusal:
        tiny_run(tmp_path / "run", "finegan", {"DATA_DIR": tmp_path / "data"})
    assert not (tmp_path / "run").exists()

    for line in str(refusal.value).splitlines()[-2:]:
        example = line.partition("such as:")[2].strip()
        (tmp_path / "data" / line.split()[0]).write_text(f"{example}\n{example.replace('1', '2')}")
    trainer = tiny_trainer({"DATA_DIR": tmp_path / "data"})
    assert [record.box for record in trainer.ctx.split.records] == [(60, 27, 325, 304)] * 2


def test_the_stackgan_layout_brings_its_boxes(tmp_path):
    trainer = tiny_trainer({"DATA_DIR": write_stackgan_layout(tmp_path)})
    assert trainer.step(first_batch(trainer))["D_loss0"].isfinite()


def test_more_parents_than_children_are_refused():
    with pytest.raises(GanstackError, match=r"SUPER_CATEGORIES is 7, .* is 6"):
        tiny_trainer({"SUPER_CATEGORIES": 7})
