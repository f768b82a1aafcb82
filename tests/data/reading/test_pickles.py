import os
import pickle

import numpy as np
import pytest

from ganstack.data.reading.pickles import read_pickle
from ganstack.errors import GanstackError

# A list of one int64 scalar and one float32 array, in Python 2's protocol 0.
PYTHON_2 = (
    b"(lcnumpy.core.multiarray\nscalar\n(cnumpy\ndtype\n(S'i8'\nI0\nI1\ntR"
    b"(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbS'\\xc8\\x00\\x00\\x00\\x00\\x00\\x00\\x00'\ntRa"
    b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR"
    b"(I1\n(I1\ntcnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntb"
    b"I00\nS'\\x00\\x00\\x80\\xbf'\ntba."
)


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "a.pickle").write_bytes(data)
        return read_pickle(tmp_path / "a.pickle")

    return load


def test_python_2_numpy_values(load):
    number, array = load(PYTHON_2)
    assert (number, array.tolist(), array.dtype) == (200, [-1.0], np.float32)


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_reads_as_pickle_does(load, protocol):
    values = [
        np.arange(6, dtype=">f4").reshape(2, 3),
        np.asfortranarray(np.arange(6).reshape(2, 3)),
        np.arange(8).reshape(2, 2, 2).transpose(1, 0, 2),
        np.array(["é", "bc"]),
        np.array(["a", 1], dtype=object),
        np.str_("key"),
        np.uint8(200),
        {"a": b"\xff", "b": b""},
    ]
    for read, value in zip(load(pickle.dumps(values, protocol)), values, strict=True):
        assert np.asarray(read).tolist() == np.asarray(value).tolist()


def test_no_code_runs(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(GanstackError, match=r"mkdir.*could run code"):
        load(pickle.dumps([Trap()]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "data", [PYTHON_2, b"(lp0\nVkey\np1\na.", pickle.dumps(list("abcdefghijklm"), 2)], ids=range(3)
)
def test_converted_line_ends_are_named(load, data):
    load(data)
    with pytest.raises(GanstackError, match="CRLF"):
        load(data.replace(b"\n", b"\r\n"))


def test_a_crlf_inside_a_sound_pickle_is_no_damage(load):
    assert load(pickle.dumps(["a\r\n"], 2)) == ["a\r\n"]


def test_a_pickle_cut_anywhere_is_refused(load):
    for length in range(0, len(PYTHON_2), 7):
        with pytest.raises(GanstackError):
            load(PYTHON_2[:length])


def test_a_git_lfs_pointer_is_named(load):
    with pytest.raises(GanstackError, match="git lfs pull"):
        load(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
