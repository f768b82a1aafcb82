import numpy as np
import pytest

from ganstack.data.images.decode import decode
from ganstack.data.sources import open_dataset
from tests.data.sources.real_folders import CASES, CHINESE, RUSSIAN
from tests.data.sources.source_files import field

LEAF = ("a green leaf",)
# The size of each split, the captions of every picture, and the classes of the train split.
READINGS = {
    "label_file": ({"train": 8}, (), [0, 1, 2, 0, 1, 2, 0, 1]),
    "twelve_bit_grey": ({"train": 8}, (), None),
    "russian_windows": ({"train": 8}, (RUSSIAN,), None),
    "chinese_windows": ({"train": 8}, (CHINESE,), None),
    "ruled_lines": ({"train": 8}, ("A green leaf.", "The light is soft."), None),
    "two_caption_files": (
        {"train": 8},
        ("leaf, green, close-up", "a green leaf seen from close by"),
        None,
    ),
    "split_lists": ({"train": 5, "test": 3}, LEAF, None),
    "original_flowers": ({"train": 5, "test": 3}, ("a pink flower",), [1, 2, 3, 1, 2]),
    "longer_class_list": ({"train": 8}, ("a smiling face",), list(range(8))),
    "list_in_a_cell": ({"train": 8}, ("A dog runs.", "A brown dog, outside."), None),
    "detection_labels": ({"train": 8}, (), None),
    "missing_namesake": ({"train": 8}, ("a sleeping dog",), None),
    "downloaded_shards": ({"train": 8}, LEAF, None),
    "parquet_metadata": ({"train": 8}, LEAF, None),
    "previews_beside_shards": ({"train": 8}, LEAF, None),
}


@pytest.mark.parametrize("case", CASES)
def test_each_folder_is_read_as_its_docstring_says(tmp_path, case):
    CASES[case](tmp_path)
    dataset, (sizes, captions, labels) = open_dataset(tmp_path), READINGS[case]
    records = [record for split in dataset.splits.values() for record in split.records]
    assert {name: len(split) for name, split in dataset.splits.items()} == sizes
    assert {record.captions for record in records} == {captions}
    assert field(dataset, "label") == (labels or [None] * sizes["train"])
    assert all(np.max(decode(record.picture)) > 230 for record in records)
    missing = ["'/old/cats/1.jpg'"] if case == "missing_namesake" else []
    assert [problem.cause.split()[0] for problem in dataset.problems] == missing
