"""Every file is used, named, or plainly beside the point."""

import io
import random

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from ganstack.cli import main
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from ganstack.sheets import save_png
from tests.data.photos import encoded, photo
from tests.data.sources.source_files import field, folder, pictures, summary, tar, zipped
from tests.data.sources.test_layouts import BIRDS, LAYOUTS
from tests.data.sources.test_packed import write_lmdb, write_parquet


def write_hdf5(path, count=2):
    with h5py.File(path, "w") as file:
        file["images"] = np.zeros((count, 8, 8), np.uint8)


BUILDERS = {
    **{name: lambda path, own=own: folder(path, own) for name, (own, _, _) in LAYOUTS.items()},
    "shards": lambda path: tar(path / "0.tar", {"1.jpg": None, "1.txt": "one"}),
    "parquet": lambda path: write_parquet(path / "0.parquet"),
    "hdf5": lambda path: write_hdf5(path / "0.h5"),
    "lsun": lambda path: write_lmdb(path / "tower_train_lmdb", {"1": "one"}),
    "unpacked": lambda path: folder(path, {"ganstack.json": "{}", "train/1.jpg": None}),
}


def holding(content):
    return lambda path, picture: folder(path.parent, {path.name: content.replace("@", picture)})


def saved_array(path, picture):
    np.save(path, np.arange(9))


# A name, in which {own} is that of a picture, and what writes the file.
STRAYS = {
    "{new}.jpg": holding("a picture"),
    "{new}.heic": holding("a picture"),
    "{new}.cr2": holding("a picture"),
    "{new}": lambda path, _: path.write_bytes(encoded(photo(8, 8))),
    "{new}.txt": holding("a stray caption"),
    "{own}.caption": holding("a stray caption"),
    "{own}.json": holding('{"caption": "a stray caption"}'),
    "{own}.xml": holding("<a><caption>a stray caption</caption></a>"),
    "{own}.desc": holding("a stray caption"),
    "{own}.cls": holding("77"),
    "{new}.csv": holding("image,caption\n@,a stray caption"),
    "{new}.jsonl": holding('{"image": "@", "label": 77}'),
    "{new}.yaml": holding("@: a stray caption"),
    "{new}_labels.txt": holding("3\n1\n2"),
    "{new}_valid.lst": holding("@"),
    "{new}.xlsx": holding("PK\x03\x04\0 cut short"),
    "{new}.tfrecord": holding("\0\1\2\3"),
    "{new}.npy": saved_array,
    "{new}.pickle": lambda path, _: folder(path.parent, {path.name: ["a", "b"]}),
    "{new}.tar": lambda path, _: tar(path, pictures("new.jpg")),
    "{new}.zip": lambda path, _: zipped(path, pictures("new.jpg")),
    "{new}.h5": lambda path, _: write_hdf5(path),
    "{new}.parquet": lambda path, _: pq.write_table(pa.table({"image": [b"new"]}), path),
}


def reading(location):
    dataset = open_dataset(location)
    splits = dataset.splits.items()
    records = {(name, r.picture.name, r.captions, r.label) for name, s in splits for r in s.records}
    return records, dataset


@pytest.mark.parametrize("layout", BUILDERS)
def test_a_stray_file_of_each_kind_is_used_or_named(tmp_path, layout):
    rng = random.Random(layout)
    BUILDERS[layout](tmp_path)
    before, dataset = reading(tmp_path)
    first = next(iter(dataset.splits.values())).records[0]
    picture = tmp_path / first.picture.name
    picture = picture if picture.is_file() else tmp_path / "1.jpg"
    for pattern, write in STRAYS.items():
        name = pattern.format(
            new="".join(rng.choices("qxzjkw", k=6)), own=first.key.rpartition("/")[2]
        )
        stray = (
            picture.parent if "own" in pattern else rng.choice([tmp_path, picture.parent])
        ) / name
        write(stray, picture.name)
        try:
            after, dataset = reading(tmp_path)
        except GanstackError as error:
            assert name in str(error)
        else:
            split_by = [kind.example for kind in dataset.files if kind.why == "splits"]
            assert after != before or name in f"{dataset.problems} {split_by}", name
        stray.unlink()


HARMLESS = {
    "LICENSE": "Anyone may use these pictures.",
    "README.md": "# Birds\nEach has a caption.",
    "notes.txt": "Taken in May.",
    "train.py": "print('caption')",
    "config.yaml": "lr: 0.1",
    "model.safetensors": b"\0\1",
    "~$captions.xlsx": b"\0\1",
    "cfg/train.yml": "prompt: none",
    "model.bin": b"\0\1",
    "empty.txt": "",
    "output/run/config.yml": "SEED: 1",
    "output/run/metrics.jsonl": '{"step": 1}',
    "output/run/Image/sheet_1.png": None,
}


@pytest.mark.parametrize("layout", BUILDERS)
def test_what_is_beside_the_point_changes_nothing(tmp_path, layout):
    BUILDERS[layout](tmp_path)
    before, _ = reading(tmp_path)
    folder(tmp_path, HARMLESS)
    for name in ("sheet.png", "samples/0001_00.png"):
        save_png(photo(8, 8), tmp_path / name)
    assert reading(tmp_path)[0] == before


def test_our_samples_alone_are_data(tmp_path):
    for name in ("0001_00.png", "0001_sheet.png"):
        save_png(photo(8, 8), tmp_path / name)
    assert field(open_dataset(tmp_path), "key") == ["0001_00"]


def test_the_whole_download_of_the_birds(tmp_path):
    cub = {
        "CUB_200_2011/README": "The Caltech-UCSD Birds-200-2011 Dataset",
        "CUB_200_2011/classes.txt": "1 002.Tern",
        "CUB_200_2011/image_class_labels.txt": "5 2\n9 7",
        "CUB_200_2011/train_test_split.txt": "5 0\n9 1",
        "CUB_200_2011/attributes/certainties.txt": "1 not visible",
        "CUB_200_2011/attributes/image_attribute_labels.txt": "5 1 0 3 27.7",
        "CUB_200_2011/parts/parts.txt": "1 back",
        "attributes.txt": "1 has_bill_shape::curved",
    }
    extras = {
        "example_captions.txt": "a red bird",
        "example_filenames.txt": "example_captions\ntext/002.Tern/a b",
        "captions.pickle": [[], [], {}, {}],
        "train/76images.pickle": [np.zeros(2)],
        "segmentations/002.Tern/a b.png": None,
    }
    folder(tmp_path, BIRDS | cub | extras)
    tar(tmp_path / "CUB_200_2011.tgz", cub)
    zipped(tmp_path / "text.zip", {name: BIRDS[name] for name in BIRDS if name[:4] == "text"})
    assert summary(open_dataset(tmp_path)) == LAYOUTS["stackgan"][2]
    assert field(open_dataset(tmp_path / "CUB_200_2011"), "label") == [2, 7]


def test_the_whole_download_of_the_flowers(tmp_path):
    files = pictures(*(f"jpg/image_0000{n}.jpg" for n in (1, 2, 3)))
    for name, variables in {
        "imagelabels.mat": {"labels": [[7, 8, 9]]},
        "setid.mat": {"trnid": [[2]], "valid": [[3]], "tstid": [[1]]},
    }.items():
        savemat(file := io.BytesIO(), variables)
        files[name] = file.getvalue()
    dataset = open_dataset(folder(tmp_path, files))
    labels = {split: field(dataset, "label", split) for split in dataset.splits}
    assert labels == {"train": [8], "validation": [9], "test": [7]}


@pytest.mark.parametrize(
    "names", [("cat/train/1.jpg", "cat/test/2.jpg"), ("train_images/1.jpg", "seg_test/2.jpg")]
)
def test_a_split_is_found_wherever_its_folder_is(tmp_path, names):
    dataset = open_dataset(folder(tmp_path, pictures(*names)))
    assert summary(dataset) == {"train": {"1": names[:1]}, "test": {"2": names[1:]}}


@pytest.mark.parametrize(
    "text",
    ["cats/1.txt", "stag/1.txt", "text/cats/1.txt", "text/1.png.txt", "images/dogs/1.copy.txt"],
)
def test_a_caption_file_never_goes_to_a_namesake(tmp_path, text):
    files = pictures("images/dogs/1.jpg", "images/birds/2.jpg") | {text: "a cat"}
    with pytest.raises(GanstackError, match=text):
        open_dataset(folder(tmp_path, files))


def test_info_says_what_became_of_each_kind_and_skip_bad_goes_on(tmp_path, capsys):
    picture = encoded(photo(8, 8))
    files = {"a.png": picture, "b.png": picture, "LICENSE": "Free.", "gone.txt": "a lost bird"}
    data = str(folder(tmp_path / "data", files))
    assert main(["data", "info", data]) == 1
    report = capsys.readouterr().out
    for line in ("2 .png: read (pictures)", "LICENSE: passed over", "gone.txt: not read"):
        assert line in report
    out = str(tmp_path / "out")
    for tool in (["pack", "--out", out], ["show", "--out", f"{out}.png"], ["compare", data]):
        assert main(["data", *tool, data]) == 1
        assert "--skip_bad" in capsys.readouterr().err
        assert main(["data", *tool, data, "--skip_bad"]) == 0
