"""DAMSM as a user meets it: its files, its encoders and its messages."""

import json
import logging
import re
import urllib.error

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from ganstack.config import entries_of
from ganstack.data.pairs import classes
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from ganstack.recipes import configure
from ganstack.recipes.damsm.captions import shorten, vocabulary_for
from ganstack.recipes.damsm.encoders import build_text_encoder, new_image_encoder
from ganstack.recipes.damsm.trainer import DAMSMTrainer
from ganstack.recipes.loading import load_trained
from ganstack.training.context import Context, Position
from tests.support.attngan import write_vocabulary
from tests.support.runs import metrics, tiny_config, tiny_run, write_pictures, write_stackgan_layout

TEXTS = ["a red bird with blue wings", "green", "?"]


def config(**overrides):
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return configure(entries_of(tiny_config("damsm", changes), "test"))


def embeddings(model):
    images = torch.linspace(-1, 1, 2 * 3 * 20 * 30).view(2, 3, 20, 30)
    return model.embed_texts(TEXTS), model.embed_pictures(images)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four epochs of three steps."""
    changes = {"TRAIN.MAX_STEPS": 0, "TRAIN.MAX_EPOCH": 4, "TRAIN.SNAPSHOT_INTERVAL": 2}
    changes |= {"RNN_TYPE": "GRU", "TRAIN.ENCODER_LR": 0.01}
    return tiny_run(tmp_path_factory.mktemp("damsm") / "run", "damsm", changes)


def test_snapshots_follow_epochs_and_the_last_is_never_lost(run):
    names = {path.name for path in (run / "Model").glob("*.pth")}
    assert names == {f"{kind}_encoder{e}.pth" for kind in ("text", "image") for e in (0, 2, 3)}
    sheets = {path.name for path in (run / "Image").iterdir()}
    assert sheets == {f"attention_maps{step}.png" for step in (3, 9, 12)}


def test_our_pth_files_are_the_model_whatever_the_config_says(run):
    other = config(TEXT__EMBEDDING_DIM=10, IMAGE__ENCODER="inception_v3")
    from_files = load_trained(run / "Model" / "text_encoder3.pth", other)
    torch.testing.assert_close(embeddings(from_files), embeddings(load_trained(run)))


def test_a_text_is_embedded_as_if_it_were_alone(run):
    model = load_trained(run)
    alone = torch.cat([model.embed_texts([text]) for text in TEXTS])
    torch.testing.assert_close(model.embed_texts(TEXTS), alone)


def test_training_goes_on_after_the_epoch_in_the_files_name(run, tmp_path):
    start = {"TRAIN.NET_E": run / "Model" / "text_encoder2.pth", "TRAIN.MAX_STEPS": 10}
    assert metrics(tiny_run(tmp_path, "damsm", start))[0]["step"] == 10


def test_evaluation_reports_the_losses_that_validation_logged(tmp_path):
    """Without a test split, both are of the pictures that the run held out."""
    data = {"DATA_DIR": write_pictures(tmp_path / "data", range(40))}
    run = tiny_run(tmp_path / "run", "damsm", data)
    folder = tiny_run(tmp_path / "out", "damsm", data | {"TRAIN.FLAG": False, "TRAIN.NET_E": run})
    written = json.loads((folder / "losses.json").read_text())
    logged = [row for row in metrics(run) if "valid/w_loss" in row][-1]
    for name in ("w_loss", "s_loss"):
        assert written[name] == pytest.approx(logged[f"valid/{name}"], rel=1e-4)
        assert written[name] > 0


def test_the_rate_falls_as_in_the_original():
    cfg = config()
    ctx = Context(cfg, open_dataset(cfg.DATA_DIR), torch.device("cpu"))
    trainer, rate = DAMSMTrainer(ctx), cfg.TRAIN.ENCODER_LR
    for epoch in range(130):
        ctx.positions["train"] = Position(pictures=4 * (3 * epoch + 2))
        assert trainer.rate() == pytest.approx(rate)
        rate *= 0.98 if rate > cfg.TRAIN.ENCODER_LR / 10 else 1


@given(st.integers(0, 12), st.integers(1, 8), st.integers(0, 99))
def test_a_long_caption_keeps_its_order(count, length, seed):
    kept = shorten(list(range(count)), length, np.random.default_rng(seed))
    assert kept == sorted(set(kept))
    assert len(kept) == min(count, length)


@pytest.mark.parametrize(("masked", "expected"), [(True, 6), (False, 12)])
def test_class_mask(masked, expected):
    field = classes(open_dataset("builtin:birds:12").splits["train"], masked)
    assert len(set(field.read(np.arange(12), None)[""])) == expected


def test_the_datas_vocabulary_is_used_unless_it_is_stale(tmp_path, caplog):
    ctx = Context(configure({}), open_dataset(write_stackgan_layout(tmp_path)), torch.device("cpu"))
    complete = ["1", "take", "spare", "red", "0", "green", "blue", "bird", "a"]
    write_vocabulary(tmp_path, complete)
    assert vocabulary_for(ctx) == ["<end>", *complete]

    write_vocabulary(tmp_path, complete[:-2])
    with caplog.at_level(logging.WARNING):
        assert sorted(vocabulary_for(ctx)) == sorted({"<end>", *complete} - {"spare"})
    assert "knows only 60%" in caplog.text


def test_words_are_spelt_as_the_originals_vocabulary_has_them():
    spec = {"kind": "rnn", "cell": "GRU", "dimension": 2, "words": ["<end>", "caf", "red", "鳥"]}
    encoder = build_text_encoder(spec)
    assert encoder.tokenise("RED, Café\ufffd\ufffd鳥 mauve <end>") == [2, 1, 3]
    assert "mauve" in encoder.review(["red mauve"], 5)[0]


def test_hugging_face_tokens_stand_in_for_the_rnn(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    known = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "red", "blue", "bird", "with"]
    known += ["wing", "##s"]
    (tmp_path / "vocab.txt").write_text("\n".join(known))
    tokeniser = BertTokenizer.from_pretrained(tmp_path, model_max_length=10)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 10}
    bert = BertModel(
        BertConfig(vocab_size=len(known), num_hidden_layers=1, num_attention_heads=2, **sizes)
    )
    for part in (tokeniser, bert):
        part.save_pretrained(tmp_path / "bert")

    model = load_trained(tiny_run(tmp_path / "run", "damsm", {"TEXT.ENCODER": tmp_path / "bert"}))

    encoder, texts = model.text_encoder, [TEXTS[0], "red", "bird " * 30]
    assert encoder.labels(encoder.tokenise("Blue wings")) == ["blue", "wing", "##s"]
    assert encoder.review(["a mauve bird"], 64) == ["The model does not know these words: mauve."]
    assert all(key.startswith("to_") for key in encoder.state_dict())
    words = encoder.read([encoder.tokenise(text) for text in texts], 12).words
    for row, text in enumerate(texts):
        states = bert.eval()(**tokeniser(text, truncation=True, return_tensors="pt"))[0][0, 1:-1]
        expected = encoder.to_word(torch.nn.functional.layer_norm(states, [8])).tanh()
        torch.testing.assert_close(words[row, :, : len(states)], expected.T)
        assert not words[row, :, len(states) :].any()


@pytest.mark.hub
def test_a_hub_model_is_pinned_to_its_commit():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    spec = build_text_encoder(
        {"kind": "pretrained", "name": name, "revision": None, "dimension": 2}
    ).spec
    assert re.fullmatch("[0-9a-f]{40}", spec["revision"])
    assert build_text_encoder(spec).spec == spec


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_timm_backbone_loads_from_a_file_and_stays_frozen(tmp_path, name):
    import timm

    source = timm.create_model(name).eval()
    save_file(source.state_dict(), tmp_path / "weights.safetensors")
    changes = {"IMAGE.ENCODER": name, "IMAGE.WEIGHTS": tmp_path / "weights.safetensors"}
    encoder = load_trained(tiny_run(tmp_path / "run", "damsm", changes)).image_encoder

    levels, expected = torch.rand(1, *source.pretrained_cfg["input_size"]), source.pretrained_cfg
    mean, std = (torch.tensor(expected[key]).view(3, 1, 1) for key in ("mean", "std"))
    maps = source.forward_intermediates((levels - mean) / std, intermediates_only=True)
    regions, last = encoder.maps(2 * levels - 1)
    assert regions.shape[-1] == levels.shape[-1] // 16
    torch.testing.assert_close(last, maps[-1], atol=1e-4, rtol=1e-4)


def test_inception_comes_from_torchvisions_download_or_says_what_to_do(tmp_path, monkeypatch):
    from torchvision.models import Inception3

    def offline(url, *_, **__):
        raise urllib.error.URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(GanstackError, match=r"Cannot download Inception-v3.*IMAGE\.WEIGHTS"):
        new_image_encoder(config(IMAGE__ENCODER="inception_v3"))

    with torch.device("meta"):
        shapes = Inception3(init_weights=False).state_dict()
    state = {key: torch.tensor(0.5).expand(value.shape) for key, value in shapes.items()}
    monkeypatch.setattr(
        torch.hub, "download_url_to_file", lambda _, to, *a, **k: torch.save(state, to)
    )
    encoder = new_image_encoder(config(IMAGE__ENCODER="inception_v3"))
    assert encoder.Mixed_7c.branch_pool.conv.weight.eq(0.5).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"TEXT.EMBEDDING_DIM": 7}, "Make it even"),
        ({"IMAGE.WEIGHTS": "some.pth"}, "Drop one or the other"),
        ({"IMAGE.ENCODER": "resnett18"}, "Did you mean resnet18"),
        ({"TRAIN.NET_E": "absent/text_encoder1.pth"}, "no such text encoder"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(GanstackError, match=message):
        tiny_run(tmp_path / "run", "damsm", changes)
    assert not (tmp_path / "run").exists()
