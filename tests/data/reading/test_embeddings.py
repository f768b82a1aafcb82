import pickle
import struct

import numpy as np
import pytest
import safetensors.torch
import torch

from ganstack.data.reading.embeddings import read_embeddings
from ganstack.errors import GanstackError
from tests.support.torch7 import captions_file, torch7

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3) / 4
CAPTIONS = ["a red bird", "a bird in a café", "", "two birds"]

WRITERS = {
    "rows.t7": lambda path: path.write_bytes(torch7({"fea_txt": ROWS})),
    "rows.npy": lambda path: np.save(path, np.asfortranarray(ROWS, np.float64)),
    "pictures.npy": lambda path: np.save(path, ROWS.reshape(2, 2, 3)),
    "ROWS.SAFETENSORS": lambda path: safetensors.torch.save_file(
        {"any": torch.from_numpy(ROWS).bfloat16()}, path
    ),
    "named.safetensors": lambda path: safetensors.torch.save_file(
        {"a": torch.zeros(2), "embeddings": torch.from_numpy(ROWS)}, path
    ),
    "pictures.pickle": lambda path: path.write_bytes(pickle.dumps([ROWS[:2], ROWS[2:]], 2)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    rows, captions = read_embeddings(tmp_path / name)
    np.testing.assert_array_equal(rows, ROWS, strict=True)
    assert type(rows) is np.ndarray
    assert rows.flags.writeable
    assert captions == []


def test_a_captions_file_keeps_its_captions(tmp_path):
    (tmp_path / "a.t7").write_bytes(captions_file(ROWS, CAPTIONS))
    rows, captions = read_embeddings(tmp_path / "a.t7")
    np.testing.assert_array_equal(rows, ROWS)
    assert captions == CAPTIONS


@pytest.mark.parametrize(
    "whole", [captions_file(ROWS, CAPTIONS), torch7({"fea_txt": ROWS, "raw_txt": CAPTIONS})]
)
def test_a_torch7_file_is_refused_wherever_it_is_cut(tmp_path, whole):
    for length in range(len(whole)):
        (tmp_path / "a.t7").write_bytes(whole[:length])
        with pytest.raises(GanstackError, match="cut short"):
            read_embeddings(tmp_path / "a.t7")


@pytest.mark.parametrize("layout", [(4, 3, 4, 1, 1), (4, 3, -3, 1, 1), (4, 3, 3, 1, 2)])
def test_a_tensor_cannot_reach_outside_its_storage(tmp_path, layout):
    honest, claimed = struct.pack("<5q", 4, 3, 3, 1, 1), struct.pack("<5q", *layout)
    (tmp_path / "a.t7").write_bytes(torch7({"fea_txt": ROWS}).replace(honest, claimed))
    with pytest.raises(GanstackError, match="damaged"):
        read_embeddings(tmp_path / "a.t7")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("Code from the file ran.",)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.t7", captions_file(ROWS, CAPTIONS[:3]), "3 captions but 4 embeddings"),
        ("a.t7", torch7({"raw_txt": CAPTIONS}), "fea_txt"),
        ("a.t7", captions_file([ROWS[0], ROWS[1, :2]], "ab"), "differ in length"),
        ("a.npy", np.array([Trap()]), "file of numbers"),
        ("a.npy", np.array([[1e300]]), "infinity"),
        ("a.npy", np.zeros((0, 3)), r"shape \(0, 3\)"),
        ("a.pickle", pickle.dumps(Trap()), "could run code"),
        ("a.pickle", pickle.dumps(CAPTIONS), "expected numbers"),
        ("a.safetensors", b"", "cut short"),
        ("a.txt", b"a red bird", r"\.t7, \.npy"),
        ("a.npy", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    elif content is not None:
        np.save(tmp_path / name, content)
    with pytest.raises(GanstackError, match=cause):
        read_embeddings(tmp_path / name)
