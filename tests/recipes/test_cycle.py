"""The two autoencoders and what joins them."""

import math

import numpy as np
import pytest
import torch

import ganstack
from ganstack import GanstackError
from ganstack.config import read_entries
from ganstack.data.loader import stream
from ganstack.inference.sampler import Prompt
from ganstack.recipes import configure
from ganstack.recipes.cycle.networks import Encoded
from ganstack.recipes.cycle.step import r_precision
from ganstack.recipes.loading import load_trained
from tests.support.runs import dry_run, last_checkpoint, metrics, take_steps, tiny_run
from tests.support.shapes import COLOURS, SHAPES, share_equal, write_shapes

TEN_WORDS = ["the", "a", *COLOURS, *SHAPES, "bird", "of"]
FILES = {"ENCODER": "txt_enc", "DECODER": "txt_gen", "IMAGE_ENCODER": "img_enc", "NET_G": "img_gen"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("cycle"), "cycle", {"TRAIN.MAX_STEPS": 3})


@pytest.fixture
def trainer():
    return dry_run("cycle").trainer


@pytest.fixture
def batch(trainer):
    return trainer.ctx.preview_batch(trainer.fields, 4)


def test_a_generated_picture_is_captioned_with_the_colour_that_was_asked_for(tmp_path):
    data = write_shapes(tmp_path / "data", COLOURS)
    vectors = np.random.default_rng(0).standard_normal((10, 8)).round(3)
    lines = [" ".join(map(str, [w, *row])) for w, row in zip(TEN_WORDS, vectors, strict=True)]
    (data / "shapes.en.vec").write_text("\n".join(["10 8", *lines]))
    settings = {"DATA_DIR": data, "DATASET_NAME": "shapes", "TEXT.WORDS_NUM": 3, "GAN.DF_DIM": 4}
    settings |= {"TRAIN.GENERATOR_LR": 4e-3, "TRAIN.DISCRIMINATOR_LR": 2e-3, "TRAIN.TEXT_LR": 1e-2}
    settings |= {"GAN.CONDITION_DIM": 16, "TRAIN.IMAGE_OPTIMISER": "adam", "TRAIN.COEFF.KL": 0.05}
    settings |= {"TRAIN.BATCH_SIZE": 16, "TRAIN.MAX_STEPS": 200, "TRAIN.LR_DECAY_EPOCH": 600}
    model = load_trained(tiny_run(tmp_path / "run", "cycle", settings))

    words = model.txt_enc.vocabulary.words
    assert sorted(words) == sorted(["a", *COLOURS, *SHAPES])
    table = np.concatenate([vectors[[TEN_WORDS.index(word) for word in words]], np.eye(4, 8)])
    for reader in (model.txt_enc, model.txt_gen):
        np.testing.assert_array_equal(reader.embedding.weight, table.astype(np.float32))

    prompts = [Prompt(f"a {colour} {shape}") for shape in SHAPES for colour in COLOURS] * 8
    with torch.no_grad():
        pictures = model.draw(prompts, stream(0))
        named = [caption.split()[1] for caption in model.caption(pictures)]
        tokens = torch.from_numpy(model.txt_enc.vocabulary.encode([p.text for p in prompts]))
        found = r_precision(model.img_enc(pictures).mu, model.txt_enc(tokens).mu, tokens)
    assert share_equal(named, [*COLOURS] * 16) > 0.8
    assert found > 3 / 8  # Chance is 1 in 8.


def test_the_conditional_critic_meets_real_and_wrong_pairs(trainer, batch):
    text, image = torch.randn(2, 4, 5)
    fake = torch.randn_like(batch["real"])
    trainer.netD.eval()

    def cond(changes):
        return trainer.discriminator_losses(batch | changes, fake, text, image)["D_loss/cond"]

    assert cond({}) != cond({"real": -batch["real"]})
    assert cond({}) != cond({"other": torch.arange(4)})


def test_the_latent_loss_trains_both_encoders(trainer, batch):
    model = trainer.model
    text, image = model.txt_enc(batch["tokens"]), model.img_enc(batch["real"])
    trainer.fooling(batch["real"], batch["real"], text.state, image.state)["latent"].backward()
    assert model.txt_enc.rnn.weight_hh_l0.grad.any() and model.img_enc.state.weight.grad.any()


@pytest.mark.parametrize("copies", [1, 5])
def test_a_decoder_that_guesses_pays_the_logarithm_of_its_words_at_any_batch_size(trainer, copies):
    model = trainer.model
    for parameter in model.txt_gen.out[-1].parameters():
        torch.nn.init.zeros_(parameter)
    vocabulary = model.txt_enc.vocabulary
    tokens = torch.from_numpy(vocabulary.encode(["a red bird", "blue"] * copies))
    guessing = math.log(len(vocabulary.words) + 4)
    assert model.txt_gen.error(tokens, model.txt_enc(tokens)).item() == pytest.approx(guessing)

    # Were the start mark a target, betting on it would be right once in each caption.
    model.txt_gen.out[-1].bias.data[vocabulary.start] = 50
    assert model.txt_gen.error(tokens, model.txt_enc(tokens)).item() == pytest.approx(50)


def test_no_picture_and_no_caption_depends_on_the_others_of_its_batch(trainer, batch):
    model, eps = trainer.model.eval(), batch["eps"][:, 0]
    for encoder, inputs in ((model.img_enc, batch["real"]), (model.txt_enc, batch["tokens"])):
        alone = encoder(inputs[2:3], eps[2:3])
        among = Encoded(*(part[2:3] for part in encoder(inputs, eps)))
        torch.testing.assert_close(alone, among)


def test_padding_changes_no_code(trainer):
    encoder = trainer.model.txt_enc
    tokens = torch.from_numpy(encoder.vocabulary.encode(["a red bird"]))
    padded, bare = encoder(tokens), encoder(tokens[:, :5])
    torch.testing.assert_close((padded.mu, padded.memory[:, :5]), (bare.mu, bare.memory))


def test_each_caption_stays_with_its_picture(trainer):
    records, rows = trainer.ctx.split.records, np.array([3, 0, 2, 1])
    vocabulary = trainer.model.txt_enc.vocabulary
    [tokens] = trainer.fields["tokens"].read(rows, stream(0)).values()
    for row, own in zip(rows, tokens, strict=True):
        assert own.tolist() in vocabulary.encode(records[row].captions).tolist()


def test_the_series_add_up_to_their_totals_and_the_cycle_of_pictures_counts():
    [losses] = take_steps(dry_run("cycle"), 1)
    series = {
        "D_loss": {"uncond", "cond", "latent"},
        "G_loss": {"uncond", "cond", "latent", "autotxt", "cycltxt", "autoimg", "cyclimg"},
        "KL_loss": {"img", "txt", "fakeimg"},
    }
    for plot, names in series.items():
        torch.testing.assert_close(losses[plot], sum(losses[f"{plot}/{name}"] for name in names))
    assert losses["G_loss/cyclimg"] > 0


def test_each_network_has_the_originals_optimiser_and_rate():
    run = dry_run("cycle")
    take_steps(run, 5)  # The fifth is in the second epoch.
    optimisers = {name: update.optimiser for name, update in run.ctx.updates.items()}
    rates = {name: optimiser.param_groups[0]["lr"] for name, optimiser in optimisers.items()}
    expected = {"G": 1.5e-4, "D": 1.5e-4, "latent": 2e-4, "image": 2e-4, "text": 1e-3}
    assert rates == pytest.approx(expected)
    assert type(optimisers["image"]) is torch.optim.SGD
    assert optimisers["text"].defaults["betas"] == (0.9, 0.999)


def test_its_own_weight_files_draw_and_start_a_new_run(run, tmp_path):
    files = {key: run / "Model" / f"{name}_epoch_1.pth" for key, name in FILES.items()}
    loaded = ganstack.load(files["NET_G"], run / "config.yml")
    assert loaded.generate("a red bird") == ganstack.load(run).generate("a red bird")

    still = {f"TRAIN.{name}_LR": 0 for name in ("GENERATOR", "DISCRIMINATOR", "TEXT")}
    critic = {"NET_D": run / "Model" / "disc_image_epoch_last.pth", "SEED": 8}
    again = tiny_run(tmp_path, "cycle", files | still | critic)
    before, after = (last_checkpoint(folder)["networks"] for folder in (run, again))
    for name in (*FILES.values(), "disc_image", "disc_latent"):
        weights = [key for key in before[name] if "weight" in key]
        assert all(torch.allclose(before[name][key], after[name][key]) for key in weights)
    assert 0 <= metrics(again)[0]["r_precision"] <= 1


def test_a_fine_tuned_generator_comes_with_its_own_encoders_not_those_it_began_from(run, tmp_path):
    files = {key: run / "Model" / f"{name}_epoch_1.pth" for key, name in FILES.items()}
    tuned = tiny_run(tmp_path, "cycle", files)
    cfg = configure(read_entries(tuned / "config.yml"))
    loaded = load_trained(tuned / "Model" / "img_gen_epoch_1.pth", cfg)
    torch.testing.assert_close([*loaded.parameters()], [*load_trained(tuned).parameters()])
    with pytest.raises(GanstackError, match="Give the img_gen file"):
        load_trained(files["IMAGE_ENCODER"], cfg)


def test_text_networks_without_their_words_are_refused(run, tmp_path):
    torch.save({"rnn.weight_ih_l0": torch.zeros(1)}, tmp_path / "theirs.pth")
    with pytest.raises(GanstackError, match="has no vocabulary"):
        tiny_run(tmp_path / "run", "cycle", {"ENCODER": tmp_path / "theirs.pth"})


def test_vectors_of_another_language_are_refused(tmp_path):
    (tmp_path / "de.vec").write_text("1 4\nvogel 1 2 3 4\n")
    with pytest.raises(GanstackError, match=r"none of the words.*TEXT\.VECTORS=learn"):
        tiny_run(tmp_path / "run", "cycle", {"TEXT.VECTORS": str(tmp_path / "de.vec")})
