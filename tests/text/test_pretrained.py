"""Pretrained encoders, against their own libraries. The models are tiny and random."""

import json
import logging
import os
import shutil
import string

import numpy as np
import pytest
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from ganstack import GanstackError
from ganstack.text import make_encoder, restore_encoder, transformer
from ganstack.text.towers import tower_tokens

CPU = torch.device("cpu")
TEXTS = ["A Red bird", "blue", "a small bird with long wings", "Blue wing", "red " * 100]
SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
VOCABULARY = [*SPECIAL.values(), *string.ascii_letters, ":"]
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2, "initializer_range": 0.5}
TEXT = SIZES | {"vocab_size": len(VOCABULARY), "pad_token_id": 0, "bos_token_id": 2}
TEXT |= {"eos_token_id": 3}


def saved(folder, kind, config, seed=0, **tokeniser_options):
    """Its tokeniser reads letters, tells their case and, like SigLIP 2's, knows no limit."""
    core = Tokenizer(models.BPE({t: i for i, t in enumerate(VOCABULARY)}, [], unk_token="[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokeniser = hf.PreTrainedTokenizerFast(tokenizer_object=core, **SPECIAL, **tokeniser_options)
    tokeniser.save_pretrained(folder)
    torch.manual_seed(seed)
    kind(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("bert"), hf.BertModel, hf.BertConfig(**TEXT))


def sentence_model(bert, folder, *after, reader=None, **options):
    parts = [modules.Transformer(bert, **reader or {}), *after]
    SentenceTransformer(modules=parts, **options).save(str(folder), create_model_card=False)
    return str(folder)


def assert_as_its_library(name):
    expected = SentenceTransformer(name).encode(TEXTS, normalize_embeddings=True)
    encoder = make_encoder(name, TEXTS, CPU)
    restored = restore_encoder(json.loads(json.dumps(encoder.state())), CPU)
    for rows in (restored.encode(TEXTS), encoder.lookup(TEXTS)(np.arange(len(TEXTS)))):
        np.testing.assert_allclose(rows, expected, atol=1e-5)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_and_the_default_prompt(bert, tmp_path, include_prompt):
    pooling = modules.Pooling(16, modules.Pooling.POOLING_MODES, include_prompt)
    prompts = {"prompts": {"query": "query: ", "document": "doc: "}, "default_prompt_name": "query"}
    assert_as_its_library(sentence_model(bert, tmp_path, pooling, **prompts))


def test_layers_after_the_pooling(bert, tmp_path):
    layers = [
        modules.Pooling(16, "cls"),
        modules.Dense(16, 12, use_residual=True),
        modules.Dropout(),
        modules.Normalize(),
        modules.Dense(12, 12, bias=False, activation_function=None),
        modules.LayerNorm(12),
    ]
    assert_as_its_library(sentence_model(bert, tmp_path, *layers, truncate_dim=8))


def test_settings_as_most_models_on_the_hub_have_them(bert, tmp_path):
    sentence_model(bert, tmp_path, modules.Pooling(16))
    switches = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    for name, content in {
        "1_Pooling/config.json": {"word_embedding_dimension": 16, **switches},
        "sentence_bert_config.json": {"max_seq_length": 12, "do_lower_case": True},
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    assert_as_its_library(str(tmp_path))
    assert make_encoder(str(tmp_path), TEXTS, CPU).review(TEXTS) == [
        "2 of the texts ran over the limit of 12 tokens: the rest is cut."
    ]


def test_models_that_declare_nothing(bert, tmp_path):
    assert_as_its_library(bert)
    assert_as_its_library(saved(tmp_path, hf.LlamaForCausalLM, hf.LlamaConfig(**TEXT)))


def test_a_module_that_would_be_misread_is_refused_by_name(bert, tmp_path):
    name = sentence_model(bert, tmp_path, modules.CNN(16, 4), modules.Pooling(12))
    with pytest.raises(GanstackError, match="has a CNN module"):
        make_encoder(name, TEXTS, CPU)


def test_a_generator_stored_without_a_reading_keeps_the_mean_of_256_tokens(bert, tmp_path):
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    name = sentence_model(bert, tmp_path, modules.Pooling(16, "cls"), **prompts)
    plain = SentenceTransformer(bert)
    plain.max_seq_length = 256
    encoder = restore_encoder({"kind": "pretrained", "name": name, "revision": None}, CPU)
    for each in (encoder, restore_encoder(encoder.state(), CPU)):
        expected = plain.encode(TEXTS, normalize_embeddings=True)
        np.testing.assert_allclose(each.encode(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["Siglip", "Siglip2", "CLIP"])
def test_text_towers_read_as_transformers_documents(family, tmp_path):
    text = TEXT | {"max_position_embeddings": 64}
    config = getattr(hf, f"{family}Config")(text_config=text, vision_config=SIZES)
    inputs = ["input_ids", "attention_mask"] if family == "CLIP" else ["input_ids"]
    name = saved(tmp_path, getattr(hf, f"{family}Model"), config, model_input_names=inputs)
    model, tokeniser = hf.AutoModel.from_pretrained(name), hf.AutoTokenizer.from_pretrained(name)
    texts = TEXTS if family == "CLIP" else [text.lower() for text in TEXTS]
    options = {"padding": "max_length", "max_length": 64, "truncation": True}

    def features(tokens):
        return torch.nn.functional.normalize(model.get_text_features(**tokens).pooler_output)

    expected = features(tokeniser(texts, return_tensors="pt", **options)).detach()
    np.testing.assert_allclose(make_encoder(name, TEXTS, CPU).encode(TEXTS), expected, atol=1e-5)
    torch.testing.assert_close(features(tower_tokens(tokeniser, config, TEXTS)), expected)


def test_weights_replaced_with_their_times_kept_give_new_embeddings(tmp_path):
    old, new = (saved(tmp_path / n, hf.BertModel, hf.BertConfig(**TEXT), ord(n)) for n in "ab")
    for file in tmp_path.glob("*/*"):
        os.utime(file, (0, 0))
    make_encoder(old, TEXTS, CPU).lookup(TEXTS)
    shutil.copytree(new, old, dirs_exist_ok=True)
    rows = make_encoder(old, TEXTS, CPU).lookup(TEXTS)(np.arange(len(TEXTS)))
    np.testing.assert_allclose(rows, make_encoder(new, TEXTS, CPU).encode(TEXTS), atol=1e-5)


def test_a_folder_without_its_vocabulary_is_refused(bert, tmp_path):
    shutil.copytree(bert, tmp_path, ignore=shutil.ignore_patterns("tok*"), dirs_exist_ok=True)
    with pytest.raises(GanstackError, match="tokeniser are missing"):
        make_encoder(str(tmp_path), TEXTS, CPU)


@pytest.mark.parametrize("tolerance", [0, 1])
def test_many_captions_are_each_encoded_once_and_narrowly_only_if_that_is_near(
    bert, tmp_path, monkeypatch, caplog, tolerance
):
    monkeypatch.setenv("GANSTACK_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(transformer, "_TEXTS_AT_ONCE", 70)
    monkeypatch.setattr(transformer, "_WORTH_NARROWING", 70)
    monkeypatch.setattr(transformer, "_TOLERANCE", tolerance)
    caplog.set_level(logging.INFO)
    captions = [a + b * (1 + ord(a) % 5) for a in string.ascii_letters for b in "xyz"] * 2
    rows = make_encoder(bert, captions, CPU).lookup(captions)(np.arange(len(captions)))
    error = abs(rows - SentenceTransformer(bert).encode(captions, normalize_embeddings=True)).max()
    assert 1e-5 < error < 0.1 if tolerance else error < 1e-5
    assert "encoding 156 different captions" in caplog.text


@pytest.mark.hub
def test_a_stored_encoder_that_is_on_this_machine_asks_no_server(monkeypatch):
    encoder = make_encoder("auto", TEXTS, CPU)
    asked = []
    monkeypatch.setattr("socket.socket.send", lambda *args: asked.append(args))
    monkeypatch.setattr("ssl.SSLSocket.send", lambda *args: asked.append(args))
    assert np.array_equal(
        restore_encoder(encoder.state(), CPU).encode(TEXTS), encoder.encode(TEXTS)
    )
    assert not asked
