"""fastText's .vec files."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ganstack import GanstackError
from ganstack.text.vectors import read_vectors

# As published: a space ends each line, and a word may be a mark or a no-break space.
CLEAN = "5 4\n, 1 1 1 1 \nred 0.5 -1e-2 3 4 \n\xa0 2 2 2 2 \ncafé 5 6 7 8 \n</s> 0 0 0 0 \n"
EXPECTED = {"red": [0.5, -0.01, 3, 4], "café": [5, 6, 7, 8]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="words.vec", wanted=("red", "café", "absent")):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return {w: pytest.approx(v.tolist()) for w, v in read_vectors(path, set(wanted)).items()}

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.removeprefix("5 4\n"),
        CLEAN.rstrip(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("red", "Red"),
    ],
)
def test_a_file_as_people_save_it(read, content):
    assert read(content) == EXPECTED


def test_both_published_archives(read, tmp_path):
    assert read(gzip.compress(CLEAN.encode()), "cc.en.300.vec.gz") == EXPECTED
    with zipfile.ZipFile(tmp_path / "crawl.vec.zip", "w") as archive:
        archive.writestr("crawl.vec", CLEAN)
    assert read(None, "crawl.vec.zip") == EXPECTED


def test_the_lower_case_word_wins_wherever_it_stands(read):
    assert read("Red 1 1 1 1\nred 2 2 2 2\nRED 3 3 3 3\n") == {"red": [2, 2, 2, 2]}


@given(st.lists(st.floats(-1e3, 1e3, width=32), min_size=4, max_size=9))
def test_numbers_come_back_as_they_were_written(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("vec") / "words.vec"
    path.write_text(f"1 {len(numbers)}\nword {' '.join(map(repr, numbers))}\n")
    np.testing.assert_array_equal(read_vectors(path, {"word"})["word"], np.float32(numbers))


def test_memory_does_not_grow_with_the_file(read, tmp_path):
    numbers = " 0.1234" * 300
    (tmp_path / "big.vec").write_text("".join(f"w{n}{numbers}\n" for n in range(5000)))
    tracemalloc.start()
    try:
        assert len(read(None, "big.vec", ["w4999"])) == 1
        assert tracemalloc.get_traced_memory()[1] < (tmp_path / "big.vec").stat().st_size / 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (None, "missing.vec", "No such file"),
        ("", "a.vec", "it is empty"),
        (CLEAN[: CLEAN.index("café")], "a.vec", "3 words, but its first line promises 5"),
        (CLEAN.replace("3 4 \n", "3 \n"), "a.vec", "line 3: it has 3 numbers, not 4"),
        (CLEAN.replace("0.5", "half"), "a.vec", "line 3: expected a word and then numbers"),
        (CLEAN.replace("0.5", "nan"), "a.vec", "line 3: .* finite"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "wiki.en.bin", "line 1: this is not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "a.vec.gz", "cut short or damaged"),
        (CLEAN, "a.zip", "cut short or damaged"),
    ],
)
def test_a_bad_file_is_named_with_its_line(read, content, name, message):
    with pytest.raises(GanstackError, match=rf"{name}.*{message}"):
        read(content, name)
