"""StackGAN++ as its users run it."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.config import entries_of
from ganstack.data.loader import stream
from ganstack.data.pairs import class_ids, other_records, other_rows
from ganstack.data.sources import open_dataset
from ganstack.losses.terms import as_fake
from ganstack.recipes import configure
from ganstack.recipes.stackgan2.sampler import run_generator
from ganstack.recipes.stackgan2.trainer import GANTrainer, condGANTrainer
from ganstack.storage.run_folder import RunFolder
from ganstack.training.context import Context
from tests.support.golden import GOLDEN
from tests.support.runs import last_checkpoint, tiny_config, tiny_run, write_stackgan_layout


def make_trainer(overrides=None, kind=condGANTrainer):
    cfg = configure(entries_of(tiny_config(overrides=overrides), "test"))
    trainer = kind(Context(cfg, open_dataset(cfg.DATA_DIR), torch.device("cpu")))
    return trainer, trainer.ctx.loader(trainer.fields, "train").batch(0)


def pictures_in(folder):
    paths = sorted(folder.rglob("*.png"))
    return {path.relative_to(folder).as_posix(): np.array(Image.open(path)) for path in paths}


def evaluate_golden(tmp_path, case, overrides):
    weights = shutil.copy(GOLDEN / case / "netG_2000.pth", tmp_path)
    settings = {"TRAIN.FLAG": False, "TRAIN.NET_G": weights, **overrides}
    ganstack.train(GOLDEN / case / "cfg.yml", overrides=settings)
    return {name: pixels.shape for name, pixels in pictures_in(tmp_path / "iteration2000").items()}


@pytest.mark.parametrize(("base", "stages"), [(16, 1), (16, 5), (32, 2), (64, 5)])
@pytest.mark.parametrize("conditional", [True, False])
def test_every_depth_trains(base, stages, conditional):
    sizes = {"TREE.BASE_SIZE": base, "TREE.BRANCH_NUM": stages, "GAN.GF_DIM": 16, "GAN.DF_DIM": 1}
    small = {"DATA_DIR": "builtin:birds:2", "GAN.B_CONDITION": conditional, "GAN.R_NUM": 0}
    trainer, batch = make_trainer(sizes | small, condGANTrainer if conditional else GANTrainer)
    last = trainer.netG.get_submodule(f"img_net{stages}.img.0").weight
    before = last.clone()
    losses = trainer.step(batch)
    assert batch["real"].shape == (2, 3, base << (stages - 1), base << (stages - 1))
    assert f"D_loss{stages - 1}" in losses
    assert all(loss.isfinite() for loss in losses.values())
    assert not torch.equal(last, before)


def test_without_unconditional_heads_the_fake_terms_are_halved():
    trainer, batch = make_trainer({"TRAIN.COEFF.UNCOND_LOSS": 0})
    losses = trainer.step(batch)
    halved = (losses["D0/wrong_cond"] + losses["D0/fake_cond"]) / 2
    torch.testing.assert_close(losses["D_loss0"], losses["D0/real_cond"] + halved)
    torch.testing.assert_close(losses["G_loss0"], losses["G0/cond"])


def test_wrong_captions_cost_what_a_second_pass_would_give():
    trainer, batch = make_trainer({"TRAIN.DISCRIMINATOR_LR": 0})
    mu = run_generator(trainer.netG, batch)[1]
    expected = as_fake(trainer.netsD[1](batch["real.1"], mu[batch["other"]])[0])
    torch.testing.assert_close(trainer.step(batch)["D1/wrong_cond"], expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_wrong_partner_is_of_another_class(seed):
    split = open_dataset("builtin:birds:30").splits["train"]
    classes, indices = class_ids(split), stream(seed).permutation(30)[:8]
    rows = other_rows(split).read(indices, stream(seed))[""]
    assert (classes[indices[rows]] != classes[indices]).all()
    first = np.zeros(2000, int) + seed
    drawn = other_records(split)(first, stream(seed))
    assert set(drawn) == set(np.flatnonzero(classes != classes[seed]))
    alike = np.flatnonzero(classes == classes[0])
    assert (other_rows(split).read(alike, stream(seed))[""] != np.arange(len(alike))).all()


@pytest.mark.parametrize("grids", [False, True])
def test_an_originals_checkpoint_is_evaluated_under_the_originals_names(tmp_path, grids):
    data = write_stackgan_layout(tmp_path / "data", test=3, dimension=12)
    shutil.rmtree(data / "CUB_200_2011" / "images")
    shapes = evaluate_golden(tmp_path, "stackgan2", {"DATA_DIR": data, "TEST.B_EXAMPLE": grids})
    keys = [f"00{n}.Kind/test_{n}" for n in range(3)]
    if grids:
        assert shapes == {f"super/valid/{key}_256.png": (260, 518, 3) for key in keys}
    else:
        names = [f"single_samples/valid/{k}_256_sentence{j}.png" for k in keys for j in range(2)]
        assert shapes == dict.fromkeys(names, (256, 256, 3))


@pytest.mark.parametrize(("grids", "names"), [(False, range(5)), (True, [0, 4])])
def test_unconditional_evaluation_needs_no_data_and_drops_nothing(tmp_path, grids, names):
    settings = {"TEST.SAMPLE_NUM": 5, "TEST.B_EXAMPLE": grids}
    kind = "super" if grids else "single"
    written = evaluate_golden(tmp_path, "stackgan2_uncond", settings)
    assert list(written) == [f"train/{kind}/{index}_256.png" for index in names]


def test_an_originals_checkpoint_without_its_embeddings_says_so(tmp_path):
    data = write_stackgan_layout(tmp_path / "data")
    with pytest.raises(GanstackError, match="no cnn-rnn embeddings pickle"):
        evaluate_golden(tmp_path, "stackgan2", {"DATA_DIR": data})


@pytest.mark.parametrize(("encoder", "dimension"), [("words", None), ("words", 9), ("auto", 9)])
def test_a_bare_generator_file_draws_what_the_model_draws(tmp_path, encoder, dimension):
    data = write_stackgan_layout(tmp_path / "data", dimension=dimension)
    run = tiny_run(tmp_path / "run", overrides={"DATA_DIR": data, "TEXT.ENCODER": encoder})
    bare = shutil.copy(run / "Model" / "netG_2.pth", tmp_path)
    settings = {"DATA_DIR": data, "TRAIN.FLAG": False, "TEST.B_EXAMPLE": False, "TEXT.ENCODER": ""}
    drawn = [
        pictures_in(tiny_run(tmp_path / name, overrides=settings | {"TRAIN.NET_G": weights}))
        for name, weights in (("of_model", run), ("of_bare", bare))
    ]
    assert len(drawn[0]) == 6
    np.testing.assert_equal(*drawn)


def test_the_sampler_on_raw_embeddings_is_the_generator_on_standardised_ones():
    trainer, batch = make_trainer({"DATA_DIR": "builtin:birds:300"})
    calibrated = trainer.ctx.calibrated(trainer.average, trainer.inputs, run_generator)
    raw = trainer.as_sampler_inputs(batch)
    torch.testing.assert_close(raw["embedding"], raw["embedding"].round(), atol=1e-3, rtol=0)
    expected = run_generator(calibrated, batch)[0]
    torch.testing.assert_close(trainer.trained().stages(raw), expected, atol=1e-3, rtol=0)


def test_training_goes_on_from_original_files_at_the_step_in_the_name(tmp_path):
    first = tiny_run(tmp_path / "first")
    files = {"TRAIN.NET_G": first / "Model" / "netG_2.pth", "TRAIN.NET_D": first / "Model" / "netD"}
    with pytest.raises(GanstackError, match=r"at step 2.*raise TRAIN\.MAX_STEPS"):
        tiny_run(tmp_path / "second", overrides=files)
    frozen = {"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0, "TRAIN.MAX_STEPS": 3, "SEED": 9}
    second = tiny_run(tmp_path / "second", overrides=files | frozen)
    assert list(RunFolder(second).models()) == [3]
    before, after = last_checkpoint(first), last_checkpoint(second)
    for part, name, key in (
        ("averages", "G", "ca_net.fc.weight"),
        ("networks", "D1", "logits.0.weight"),
    ):
        torch.testing.assert_close(after[part][name][key], before[part][name][key])
