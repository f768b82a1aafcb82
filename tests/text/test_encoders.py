"""The sentence encoders, and standardising what they give."""

import logging

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ganstack import GanstackError
from ganstack.files import decode_text
from ganstack.text import make_encoder, restore_encoder
from ganstack.text.standardise import Standardiser
from ganstack.text.tokens import words

CPU = torch.device("cpu")
PAIR = ["red body, blue wings", "blue body, red wings"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["é", "\xd7", "£5", "a 3\xd74 grid", "Pokémon \u2013 5 €", "naïve “bird”"]
)
def test_short_captions_decode(text, encoding):
    assert decode_text(text.encode(encoding), "caption") == text


def test_words_in_any_script():
    assert words("Ein GROSSER Vogel, große 2 Flügel! 红鸟") == [
        *("ein", "grosser", "vogel", "grosse", "2", "flügel", "红", "鸟")
    ]


def test_combining_marks_stay_in_their_words():
    assert words("लाल पक्षी") == ["लाल", "पक्षी"]


def test_long_training_captions_are_cut_with_one_warning(caplog):
    captions = ["red " * 256 + "zebra", "1 2 " * 200, "red"]
    rows = make_encoder("words", captions, CPU).lookup(captions)(np.array([0, 2]))
    assert rows.sum(1).tolist() == [3, 1]  # red, "red red" and "red * red"; no zebra.
    assert caplog.messages == ["2 of the texts ran over the limit of 256 words: the rest is cut."]


def test_the_word_encoder_sees_order_and_reports_what_it_loses():
    encoder = make_encoder("words", PAIR, CPU)
    one, other, shouted = encoder.encode([*PAIR, "RED body; blue wings zebra"])
    assert not np.array_equal(one, other)
    assert np.array_equal(one, shouted)
    assert encoder.review(PAIR) == []
    unknown, too_long = encoder.review(["red zebra", "red " * 300])
    assert "zebra" in unknown
    assert "256 words" in too_long


@given(st.lists(st.text(max_size=30), min_size=1, max_size=5))
def test_the_word_encoder_ignores_caption_order_and_is_restored_exactly(captions):
    state = make_encoder("words", captions, CPU).state()
    assert state == make_encoder("words", captions[::-1], CPU).state()
    assert restore_encoder(state, CPU).state() == state


@pytest.mark.hub
def test_the_default_encoder_matches_its_model_card_and_is_cached(caplog):
    encoder = make_encoder("auto", PAIR, CPU)
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = encoder.encode(texts)
    # The similarities that the sentence-transformers documentation prints for this model.
    np.testing.assert_allclose(vectors[0] @ vectors.T, [1, 0.6660, 0.1046], atol=1e-3)

    captions = [*texts, "1 2 3 " * 100]
    with caplog.at_level(logging.INFO):
        table = encoder.lookup(captions)(np.arange(3))
        restore_encoder(encoder.state(), CPU).lookup(captions)
    np.testing.assert_allclose(table, vectors, atol=1e-5)
    assert [caplog.text.count(part) for part in ("encoding 4", "ran over", "cache")] == [1, 1, 1]
    assert len(encoder.state()["revision"]) == 40


def test_a_folder_without_a_model_names_the_choices(tmp_path):
    with pytest.raises(GanstackError, match="`words`, which needs no download"):
        make_encoder(str(tmp_path), PAIR, CPU)


def fitted(rows, each):
    first = np.arange(0, len(rows), each)
    standardiser = Standardiser.fit(rows.__getitem__, first, np.full(len(first), each))
    return standardiser, standardiser.apply(torch.from_numpy(rows))


def test_single_captions_are_standardised_without_blowing_up_dead_dimensions():
    rows = np.random.default_rng(0).normal(5, [3, 3, 0], (500, 3)).astype(np.float32)
    _, standardised = fitted(rows, 1)
    np.testing.assert_allclose(standardised.mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(standardised.std(0), [1, 1, 0], atol=1e-2)


def test_what_sibling_captions_share_outweighs_their_wording():
    rng = np.random.default_rng(0)
    content = np.repeat(rng.normal(size=(1000, 1)), 3, axis=0)
    mixing = np.linalg.qr(rng.normal(size=(10, 10)))[0]
    rows = (np.hstack([content, rng.normal(size=(3000, 9))]) @ mixing).astype(np.float32)
    standardiser, standardised = fitted(rows, 3)
    explained = np.outer(content, np.linalg.lstsq(content, standardised, rcond=None)[0])
    assert explained.var() / standardised.var() > 0.9

    layer = torch.nn.Linear(10, 4)
    expected, weight = layer(standardised), layer.weight.clone()
    standardiser.fold_into(layer)
    torch.testing.assert_close(layer(torch.from_numpy(rows)), expected, atol=1e-4, rtol=0)
    standardiser.unfold_from(layer)
    torch.testing.assert_close(layer.weight, weight, atol=1e-4, rtol=0)
