import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ganstack.data.reading.captions import cell_captions, file_captions
from ganstack.files import decode_text

TWO = ("A red bird.", "It sits, and sings.")


@pytest.mark.parametrize(
    "form",
    [
        "{}\n\n***\n===\n{}",
        "# Description\n\n- {}\n- {}",
        "**Captions:**\n1. **{}**\n2) {}",
        "**Caption:** {}\nCaption 2: `{}`",
        "```text\n{}\n{}\n```",
        "<p>{}</p>\n<p>{}<br></p>\n<!-- checked -->",
        "<think>\nWhat is it?\n</think>\n<start> {} <end>\n{}</s>",
        "![](a.jpg)\n> {}\nhttps://example.org/a\n[{}](a.html)",
        "| {} |\n|---|\n| {} |",
        "0 0.5 0.5 0.1 0.2\n{}\nCar 0.0 1 -1.5 587.0\n{}\n12\nN/A",
        '[\n  "{}",\n  "{}"\n]',
        "['{}', '{}']",
        "\x1b[32m{}\x1b[0m\n{{}}\n{}\0",
    ],
)
def test_only_the_language_of_a_file_is_kept(form):
    assert file_captions(form.format(*TWO), "a.txt") == TWO


@pytest.mark.parametrize(
    "caption",
    [
        "a photo of <sks> dog",
        "1girl, long_hair, (best quality:1.2), >_<, blue_sky",
        "2 birds on 3 branches, 1984",
        "3.5 inch disk, 5 * 3 * 2 cm",
        "#sunset at the beach",
        "[blurry] a cat",
        "R&D, fish & chips",
        "-5 degrees",
        '"Go", he says',
        "猫",
        "🐦",
    ],
)
def test_what_only_looks_like_markup_stays(caption):
    assert file_captions(caption, "a.txt") == cell_captions([caption], "a.csv") == (caption,)


SENTENCES = st.lists(st.from_regex(r"a [bé]([ab,'\"\\\]]{0,5}b)?", fullmatch=True), max_size=3)


@given(SENTENCES, st.sampled_from([json.dumps, repr, lambda texts: str(np.array(texts))]))
def test_a_list_in_a_cell_is_read_back(texts, write):
    assert cell_captions([write(texts)], "a.csv") == tuple(texts)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("un oiseau à tête rouge", "cp1252"),
        ("a small bird\u2019s nest \u2013 £5", "cp1252"),
        ("mały żółty ptak na gałęzi", "cp1250"),
        ("赤い鳥が枝に止まっている", "cp932"),
        ("빨간 새가 나뭇가지에 앉아 있다", "cp949"),
        ("a red bird", "utf-16-le"),
    ],
)
def test_text_is_read_as_each_windows_saves_it(text, encoding):
    assert decode_text(text.encode(encoding), "a.txt") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf_8_stays_as_it_is(text):
    assert decode_text(text.encode(), "a.txt") == text
