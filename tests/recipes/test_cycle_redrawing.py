"""The cycle's path from a picture to a written caption and back, its supervised form, and BLEU."""

import math
import signal
from itertools import combinations, product

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

import ganstack
from ganstack.cli import main
from ganstack.data.pictures import centre_crops
from ganstack.recipes.cycle.bleu import bleu
from ganstack.recipes.cycle.networks import TextDecoder
from tests.support import emblems
from tests.support.emblems import PAIRS, PLACES, emblem, held_out, judge, write_emblems
from tests.support.processes import run_ranks
from tests.support.runs import (
    EVERY_UPGRADE,
    assert_same_state,
    dry_run,
    interrupt_every,
    last_checkpoint,
    metrics,
    take_steps,
    tiny_config,
    tiny_run,
)

REDRAW = {"TRAIN.REDRAW": True}
# With these, the captions of one step are not those of the next.
HASTY = REDRAW | {"TRAIN.TEXT_LR": 0.1, "TRAIN.MAX_STEPS": 5}

EMBLEMS = REDRAW | {
    "DATA.PAD": True,
    "DATA.FLIP": False,
    "Z_DIM": 2,
    "TEXT.WORDS_NUM": 3,
    "GAN.GF_DIM": 32,
    "GAN.DF_DIM": 28,
    "GAN.CONDITION_DIM": 32,
    "GAN.LATENT_DF_DIM": 16,
    "SCORE.SAMPLES": 8,
    "TRAIN.BATCH_SIZE": 32,
    "TRAIN.MAX_STEPS": 1300,
    "TRAIN.GENERATOR_LR": 5e-3,
    "TRAIN.DISCRIMINATOR_LR": 1.5e-3,
    "TRAIN.TEXT_LR": 2e-3,
    "TRAIN.LR_DECAY_EPOCH": 600,
    "TRAIN.IMAGE_OPTIMISER": "adam",
    "TRAIN.EMA.DECAY": 0.99,
    "TRAIN.EMA.RAMP": 0.03,
    "TRAIN.EMA.BATCHES": 4,
    "TRAIN.RECONSTRUCTED_SHARE": 1,
    "TRAIN.COEFF.RECONSTRUCTION": 1500,
    "TRAIN.COEFF.KL": 0.002,
    "TRAIN.COEFF.REALTXT": 10,
    "TRAIN.COEFF.AUTOIMG": 0,
    "TRAIN.COEFF.CYCLIMG": 0.3,
}
UNSEEN = held_out(2)  # The settings were chosen with other pairs held out.
SEEN = [pair for pair in PAIRS if pair not in UNSEEN]


def train_on_emblems(folder, pairs, count, changes):
    write_emblems(folder / "data", pairs, count)
    return tiny_run(folder / "run", "cycle", EMBLEMS | changes | {"DATA_DIR": folder / "data"})


def redraw(run, pairs, folder, count):
    """What eight redrawings keep of each picture, and their spread beside real pictures'."""
    model, pictures = ganstack.load(run), write_emblems(folder, pairs, count, seed=1)
    redrawn = model.generate(model.caption(pictures), n=8, own_noise=True)
    colours, shapes, places = zip(*map(judge, redrawn), strict=True)
    right = np.stack([colours, shapes], 1) == np.repeat([*pictures.values()], 8, 0)
    found = ([*filter(None, places[first : first + 8])] for first in range(0, len(places), 8))
    spreads = [np.std(own, 0, ddof=1) if len(own) > 1 else (0, 0) for own in found]
    spread = np.mean(spreads, 0).min() / np.std(PLACES)
    return {"colour": right[:, 0].mean(), "both": right.all(1).mean(), "spread": spread}


def test_redrawings_of_unseen_pairs_soon_keep_their_colour_and_move_with_the_noise(tmp_path):
    """Shapes take minutes to learn. Of the three colours here, chance would keep a third."""
    pairs = set(product(("red", "green", "blue"), emblems.SHAPES))
    unseen = [pair for pair in held_out(1) if pair in pairs]
    seen = [pair for pair in PAIRS if pair in pairs and pair not in unseen]
    brief = {"GAN.GF_DIM": 16, "GAN.DF_DIM": 8, "TRAIN.BATCH_SIZE": 16, "TRAIN.MAX_STEPS": 100}
    brief |= {"TRAIN.TEXT_LR": 1e-2, "TRAIN.DISCRIMINATOR_LR": 2e-3}
    brief |= {"TRAIN.COEFF.CYCLIMG": 1, "TRAIN.COEFF.RECONSTRUCTION": 0}
    kept = redraw(train_on_emblems(tmp_path, seen, 12, brief), unseen, tmp_path / "unseen", 6)
    assert kept["colour"] > 0.5 and kept["spread"] > 0.1


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emblems")
    return redraw(train_on_emblems(folder, SEEN, len(PLACES), {}), UNSEEN, folder / "unseen", 20)


@pytest.mark.slow
def test_redrawings_of_unseen_pairs_keep_their_colour_and_move_with_the_noise(kept):
    assert kept["colour"] >= 0.8 and kept["spread"] > 0.5


@pytest.mark.slow
@pytest.mark.xfail(reason="16% do: most captions name a shape that training showed in that colour.")
def test_redrawings_of_unseen_pairs_keep_both_colour_and_shape(kept):
    assert kept["both"] >= 0.8


def written(run):
    return last_checkpoint(run)["memory"]["written"]["tokens"]


def test_each_picture_keeps_its_own_greedy_caption_of_20_words_for_an_epoch(monkeypatch):
    """Here the caption tells how bright the picture is, and when it was written."""
    run = dry_run("cycle", REDRAW | {"TEXT.WORDS_NUM": 32, "WORKERS": 2})
    model, field = run.trainer.model, run.trainer.fields["written"]
    words, write = model.txt_gen.vocabulary.words, TextDecoder.write
    model.txt_gen.out[-1].bias.data[model.txt_gen.vocabulary.end] = -100
    model.img_enc.register_forward_hook(
        lambda _, inputs, out: out._replace(
            state=inputs[0].mean((1, 2, 3))[:, None].expand_as(out.mu)
        )
    )

    def telling(decoder, seen, most_words):
        marks = (words[int(1000 * brightness) % len(words)] for brightness in seen.state[:, 0])
        own = (caption.split()[2:] for caption in write(decoder, seen, most_words))
        return [" ".join([words[run.ctx.step], m, *o]) for m, o in zip(marks, own, strict=True)]

    monkeypatch.setattr(TextDecoder, "write", telling)
    brightness = (centre_crops(field._store, range(16)) / 127.5 - 1).mean((1, 2, 3))
    marks = (1000 * brightness).long() % len(words)
    order = run.ctx.loader({}, "train")
    with run.batches() as batches:
        for step in range(6):  # An epoch has four.
            [batch] = next(batches)
            assert (batch["written"][:, 1] == step // 4 * 4).all()
            assert batch["written"][:, 2].tolist() == marks[order.indices(step)].tolist()
            assert {len(model.txt_gen.vocabulary.decode(r).split()) for r in batch["written"]} == {
                20
            }
            run.step([batch])


def test_the_cosine_is_that_of_the_encoders_features_and_trains_only_what_draws():
    run = dry_run("cycle", REDRAW | {"TRAIN.COEFF.COSINE": 3, "TRAIN.DISCRIMINATOR_LR": 0.05})
    model = run.trainer.model
    take_steps(run, 1)
    batch = run.ctx.preview_batch(run.trainer.fields, 4)
    features = model.img_enc(batch["real"]).memory.detach()
    run.trainer.redraw(batch, features)[1].backward()
    assert model.img_gen.fc[0].weight.grad.any()
    assert all(weight.grad is None for weight in model.img_enc.parameters())

    code = model.txt_enc(batch["written"], batch["redraw_eps"]).code
    again = model.img_enc(model.img_gen.sketch(batch["redraw_z"], code)).memory.detach()
    cosines = [
        np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
        for a, b in zip(features.numpy(), again.numpy(), strict=True)
    ]
    losses = run.step([batch])
    assert losses["G_loss/cosine"].item() == pytest.approx(3 * (1 - np.mean(cosines)), rel=1e-4)
    for plot in ("D_loss", "G_loss"):
        terms = [v for tag, v in losses.items() if tag.startswith(f"{plot}/") and "err" not in tag]
        torch.testing.assert_close(losses[plot], sum(terms))


def test_both_players_have_the_conditional_heads_verdict_on_the_redrawing_at_weight_1():
    trainer = dry_run("cycle", REDRAW).trainer
    batch, (text, image) = trainer.ctx.preview_batch(trainer.fields, 4), torch.randn(2, 4, 5)
    fake, redrawn = torch.randn(2, *batch["real"].shape)
    belief = trainer.netD(redrawn, text)["cond"].sigmoid()
    of_D = trainer.discriminator_losses(batch, fake, text, image, redrawn)["D_loss/redrawn"]
    of_G = trainer.fooling(fake, batch["real"], text, image, redrawn)["redrawn"]
    torch.testing.assert_close([of_D, of_G], [-(1 - belief).log().mean(), -belief.log().mean()])


def test_the_supervised_term_is_the_smooth_l1_of_the_true_captions_picture():
    run = dry_run("cycle", {"TRAIN.COEFF.SUPERVISED": 2})
    model, batch = run.trainer.model, run.ctx.preview_batch(run.trainer.fields, 4)
    code = model.txt_enc(batch["tokens"], batch["eps"][:, 0]).code
    gap = (model.img_gen.sketch(batch["z"][:, 0], code) - batch["real"]).abs()
    assert gap.min() < 1 < gap.max()
    expected = 2 * torch.where(gap < 1, gap**2 / 2, gap - 0.5).mean()
    torch.testing.assert_close(run.step([batch])["G_loss/supervised"], expected.detach())


def test_it_resumes_exactly_within_an_epoch_and_between_two(tmp_path, monkeypatch):
    whole = tiny_run(tmp_path / "whole", "cycle", HASTY)
    broken = tiny_run(tmp_path / "broken", "cycle", HASTY | {"TRAIN.MAX_STEPS": 3, "WORKERS": 2})
    first = written(broken)
    interrupt_every(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        ganstack.train(resume=broken, overrides={"TRAIN.MAX_STEPS": 5})
    monkeypatch.undo()
    ganstack.train(resume=broken)
    assert_same_state(whole, broken)
    assert written(whole).equal(written(broken)) and not written(whole).equal(first)


@pytest.mark.slow
def test_two_processes_write_what_one_does_and_resume_exactly(tmp_path):
    """An epoch is three steps of two batches, and the run is killed in its second."""
    settings = HASTY | {"DATA_DIR": "builtin:birds:24", "SCORE.SAMPLES": 2}
    (config := tmp_path / "config.yml").write_text(yaml.safe_dump(tiny_config("cycle", settings)))
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert run_ranks(["--cfg", config, "--output_dir", whole], tmp_path) == [0, 0]
    flags = ["--cfg", config, "--output_dir", broken]
    assert run_ranks(flags, tmp_path, killed=(1, 4), number=signal.SIGTERM) == [143, 143]
    assert run_ranks(["--resume", broken], tmp_path) == [0, 0]
    assert_same_state(whole, broken)
    alone = tiny_run(tmp_path / "alone", "cycle", settings | {"TRAIN.ACCUMULATE": 2})
    assert written(whole).equal(written(alone))


@pytest.mark.slow
def test_a_run_may_take_up_redrawing_late_and_go_on_with_other_pictures(tmp_path):
    data = tmp_path / "data"
    write_emblems(data / "first", PAIRS[:4], 5)
    settings = {"DATA_DIR": data, "TRAIN.MAX_STEPS": 1, "TRAIN.RECOMPUTE": True} | EVERY_UPGRADE
    run = tiny_run(tmp_path / "run", "cycle", settings)
    assert "written" not in last_checkpoint(run)["memory"]
    ganstack.train(resume=run, overrides=REDRAW | {"TRAIN.MAX_STEPS": 2})
    assert len(written(run)) == 20
    for file in [*data.rglob("red_ring*")]:
        file.unlink()
    ganstack.train(resume=run, overrides={"TRAIN.MAX_STEPS": 3})
    assert len(written(run)) == 15


@pytest.mark.filterwarnings("error:.*hypothesis contains")
def test_bleu_of_a_corpus_that_is_small_enough_to_count():
    captions = ["a red bird on a branch", "the the blue wings"]
    true = [
        ["A red bird on the branch.", "a bird sits on a twig of the old oak"],
        ["the bird has blue wings, too"],
    ]
    # Of the words, 6 + 3 match: the second "the" is one too many. Of the pairs 4 + 1, since the
    # second true caption has "on a". The nearest true lengths are 6 + 6, against 6 + 4 written.
    shares, brevity = [9 / 10, 5 / 8, 2 / 6, 1 / 4], math.exp(1 - 12 / 10)
    expected = {f"BLEU/{n}": brevity * math.prod(shares[:n]) ** (1 / n) for n in (1, 2, 3, 4)}
    assert bleu(captions, true) == pytest.approx(expected)
    assert [*bleu(["bird red"], [["red bird"]]).values()] == [1, 0, 0, 0]


def test_a_snapshot_scores_the_validation_pictures_against_all_their_captions(tmp_path):
    write_emblems(tmp_path / "data" / "train", PAIRS, 1)
    *files, bare, broken = write_emblems(tmp_path / "data" / "validation", PAIRS[::3], 1)
    true = [["something else", "a " + file.stem.replace("_", " ")] for file in files]
    for file, own in zip(files, true, strict=True):
        file.with_suffix(".txt").write_text("\n".join(own))
    bare.with_suffix(".txt").unlink()
    broken.write_text("no picture")
    settings = {"DATA_DIR": tmp_path / "data", "TEXT.WORDS_NUM": 3, "TRAIN.TEXT_LR": 0.02}
    run = tiny_run(tmp_path / "run", "cycle", settings | {"TRAIN.MAX_STEPS": 6})
    [row] = [row for row in metrics(run) if "BLEU/1" in row]
    assert row == {"step": 6} | bleu(ganstack.load(run).caption(files), true)
    assert row["BLEU/1"] > 0 and "BLEU/4" in (run / "report.html").read_text("utf-8")


def test_the_commands_redraw_a_picture_as_the_manual_shows(tmp_path, capsys):
    run, [file] = tiny_run(tmp_path / "run", "cycle"), write_emblems(tmp_path / "in", PAIRS[:1], 1)
    capsys.readouterr()
    assert main(["caption", str(run), str(file)]) == 0
    [line] = capsys.readouterr().out.splitlines()
    assert main(["generate", str(run), line.split("\t")[1], "--out", str(tmp_path / "out")]) == 0
    model, [drawn] = ganstack.load(run), (tmp_path / "out").glob("*.png")
    assert Image.open(drawn).tobytes() == model.generate(model.caption(file))[0].tobytes()


def test_the_judge_knows_every_emblem_and_no_smudge():
    for pair, place in product(PAIRS, PLACES[::8]):
        assert judge(emblem(*pair, place)) == (*pair, place)
    for one, other in combinations(emblems.SHAPES.values(), 2):
        assert (one & other).sum() / (one | other).sum() < emblems.LEAST_OVERLAP
    noise = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    for picture in (Image.fromarray(noise), Image.new("RGB", (16, 16), "red")):
        assert judge(picture)[1] is None
