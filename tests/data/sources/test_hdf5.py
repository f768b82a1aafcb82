import h5py
import numpy as np
import pytest
from PIL import Image

from ganstack.cli import main
from ganstack.data.images.decode import BadPicture, decode
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from tests.data.sources.source_files import field, zipped
from tests.support.runs import metrics, tiny_run

PIXELS = np.random.default_rng(0).integers(256, size=(6, 12, 10, 3), dtype=np.uint8)
GREY = PIXELS[..., 0]


def saved(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)
    return path


def pixels(dataset, split="train"):
    return np.stack([decode(record.picture) for record in dataset.splits[split].records])


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf", "chunks": (4, 2, 3, 2)}],
)
@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS.transpose(0, 3, 1, 2),
        PIXELS.astype(np.int64),
        (PIXELS.astype(np.uint16) * 257).astype(">u2"),
        (PIXELS / 255 * 4095).round().astype(np.uint16),
        PIXELS.astype(np.float32),
        (PIXELS / 255).astype(np.float16),
        PIXELS.transpose(0, 3, 1, 2) / 127.5 - 1,
        np.concatenate([PIXELS, np.full_like(PIXELS[..., :1], 255)], 3),
    ],
    ids=["last", "first", "int64", "16 bits", "12 bits", "to 255", "to 1", "from -1", "alpha"],
)
def test_any_way_of_saving_gives_the_same_pictures(tmp_path, array, options):
    dataset = open_dataset(saved(tmp_path / "a.h5", {"anything": array}, **options))
    assert np.array_equal(pixels(dataset), PIXELS)


@pytest.mark.parametrize("array", [GREY, GREY[:, None], GREY[..., None]])
def test_grey_pictures(tmp_path, array):
    dataset = open_dataset(saved(tmp_path / "a.h5", {"x": array}))
    assert np.array_equal(pixels(dataset), GREY[..., None].repeat(3, 3))


@pytest.mark.parametrize("kind", [bool, np.uint8])
def test_two_levels_are_black_and_white(tmp_path, kind):
    dataset = open_dataset(saved(tmp_path / "a.h5", {"x": (PIXELS > 99).astype(kind)}))
    assert np.array_equal(pixels(dataset), 255 * (PIXELS > 99))


def test_rows_may_be_picture_files(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset("files", (1,), h5py.vlen_dtype(np.uint8))
        array[0] = np.fromfile(tmp_path / "a.png", np.uint8)
    assert np.array_equal(pixels(open_dataset(tmp_path / "a.h5")), PIXELS[:1])


def test_of_several_sizes_the_largest_is_read_with_the_labels_beside_it(tmp_path):
    large = PIXELS.transpose(0, 3, 1, 2)[:, :, :10, :10]
    sizes = {"data4x4": large[..., :4, :4], "data8x8": large[..., :8, :8], "data10x10": large}
    saved(tmp_path / "a.h5", sizes, compression="gzip", chunks=(1, 3, 4, 4))
    np.save(tmp_path / "a-labels.npy", np.eye(4, dtype=np.float32)[[3, 0, 1, 1, 2, 0]])
    archive = zipped(tmp_path / "a.zip", {p.name: p.read_bytes() for p in tmp_path.iterdir()})
    for place in (tmp_path, tmp_path / "a.h5", archive):
        dataset = open_dataset(place)
        assert np.array_equal(pixels(dataset), PIXELS[:, :10])
        assert field(dataset, "label") == [3, 0, 1, 1, 2, 0]


@pytest.mark.parametrize("form", ["{split}/{name}", "{name}_{split}", "{split}_set_{name}"])
def test_paths_name_splits(tmp_path, form):
    parts = {"train": slice(4), "val": slice(4, 6)}
    arrays = {
        form.format(split=split, name=name): array[rows]
        for split, rows in parts.items()
        for name, array in (("X", PIXELS), ("masks", GREY), ("y", np.arange(6)[:, None] % 2))
    }
    dataset = open_dataset(saved(tmp_path / "a.hdf5", arrays | {"list_classes": ["cat", "dog"]}))
    assert np.array_equal(pixels(dataset, "validation"), PIXELS[4:])
    assert field(dataset, "label") == [0, 1, 0, 1]
    assert dataset.class_names == {0: "cat", 1: "dog"}


def test_files_name_splits_and_a_models_weights_are_passed_over(tmp_path):
    saved(tmp_path / "train.h5", {"images": PIXELS[:4]})
    saved(tmp_path / "test.h5", {"images": PIXELS[4:]})
    saved(tmp_path / "weights.h5", {"bias": np.ones(3)})
    assert np.array_equal(pixels(open_dataset(tmp_path), "test"), PIXELS[4:])
    assert list(open_dataset(tmp_path / "test.h5").splits) == ["train"]


@pytest.mark.parametrize(
    ("name", "captions"),
    [
        ("captions", [["a café\nbird", "second"], ["", "only one"]]),
        ("Text", np.array([["a café bird".encode("cp1252"), b"second"], [b"only one", b""]])),
        ("beschreibung", [["a café bird", "second"], ["only one", ""]]),
    ],
)
def test_captions_and_class_names(tmp_path, name, captions):
    arrays = {"images": PIXELS[:2], name: captions, "labels": ["wren", "robin"]}
    dataset = open_dataset(saved(tmp_path / "a.h5", arrays))
    assert field(dataset, "captions") == [("a café bird", "second"), ("only one",)]
    assert [dataset.class_names[label] for label in field(dataset, "label")] == ["wren", "robin"]


@pytest.mark.parametrize("labels", [[True, False], [1.0, 0.0], ["b", "a"], [b"b", b"a"]])
def test_labels_of_any_type(tmp_path, labels):
    np.save(tmp_path / "a-labels.npy", labels)
    assert field(open_dataset(saved(tmp_path / "a.h5", {"x": PIXELS[:2]})), "label") == [1, 0]


def test_labels_that_are_not_classes_are_left_with_a_warning(tmp_path, caplog):
    dataset = open_dataset(saved(tmp_path / "a.h5", {"images": PIXELS, "labels": np.ones((6, 3))}))
    assert field(dataset, "label") == [None] * 6
    assert "one class for each picture" in caplog.text


def test_the_name_of_the_data_chooses_between_arrays(tmp_path):
    path = saved(tmp_path / "a.h5", {"day": PIXELS, "night": PIXELS // 2})
    with pytest.raises(GanstackError, match=r"day \(6 x 12 x 10 x 3\), night.*DATASET_NAME"):
        open_dataset(path)
    assert np.array_equal(pixels(open_dataset(path, "night")), PIXELS // 2)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"flat": PIXELS.reshape(6, -1)}, r"no array of pictures. It has flat \(6 x 360\)"),
        ({"images": PIXELS, "labels": [1, 2]}, "labels has 2 rows for 6 pictures"),
        ({"images": PIXELS, "captions": ["a bird"]}, "captions has 1 rows for 6 pictures"),
        ({"faces": PIXELS, "depth": GREY}, "several arrays could be the pictures"),
        ({"x": PIXELS, "en": ["a bird"] * 6, "de": ["ein Vogel"] * 6}, "de, en could be the"),
        ({"images": (PIXELS - 120.0) / 50}, "from -2.4 to 2.7"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, arrays, cause):
    with pytest.raises(GanstackError, match=cause):
        pixels(open_dataset(saved(tmp_path / "a.h5", arrays)))


def test_a_row_with_nan_is_one_broken_picture(tmp_path):
    array = PIXELS / 255
    array[2, 0, 0, 0] = np.nan
    records = open_dataset(saved(tmp_path / "a.h5", {"x": array})).splits["train"].records
    assert np.array_equal(decode(records[1].picture), PIXELS[1])
    with pytest.raises(BadPicture, match=r"x\[2\].*nan"):
        decode(records[2].picture)


def test_a_file_that_is_cut_short(tmp_path):
    path = saved(tmp_path / "a.h5", {"images": PIXELS})
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(GanstackError, match="cut short"):
        open_dataset(path)


def linked(file, other):
    file["images"] = h5py.ExternalLink(str(other), "images")


def external(file, other):
    file.create_dataset("images", (2, 8, 8), np.uint8, external=[(str(other), 0, 128)])


def virtual(file, other):
    layout = h5py.VirtualLayout(PIXELS.shape, np.uint8)
    layout[:] = h5py.VirtualSource(str(other), "images", PIXELS.shape)
    file.create_virtual_dataset("images", layout)


def blosc(file, other):
    file.create_dataset("images", data=PIXELS, compression=32001, allow_unknown_filter=True)


def huge(file, other):
    file.create_dataset("images", (10**9, 8, 8), np.uint8, chunks=(1, 8, 8))[0] = 1


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (linked, "Links to other files are not followed"),
        (external, "lies in other files"),
        (virtual, "lies in other files"),
        (blosc, "plug-in 32001"),
        (huge, "over 200 times its size"),
    ],
)
def test_no_other_file_is_read_and_no_plug_in_loaded(tmp_path, write, cause):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        write(file, saved(tmp_path / "other.h5", {"images": PIXELS}))
    with pytest.raises(GanstackError, match=cause):
        open_dataset(tmp_path / "a.h5")


def test_it_trains_and_unpacks_with_labels_above_255(tmp_path):
    arrays = {"images": PIXELS, "labels": np.arange(6) * 200, "captions": ["a red bird"] * 6}
    path, out = saved(tmp_path / "a.h5", arrays, compression="gzip"), tmp_path / "out"
    assert metrics(tiny_run(tmp_path / "run", overrides={"DATA_DIR": path}))
    assert main(["data", "unpack", str(path), "--out", str(out)]) == 0
    assert np.array_equal(Image.open(out / "train/a/000005.png"), PIXELS[5])
    assert (out / "train/a/000005.cls").read_text() == "1000"
    assert main(["data", "compare", str(path), str(out)]) == 0
    with h5py.File(path, "r+") as file:
        file["images"][3, 0, 0, 0] ^= 1
    assert main(["data", "compare", str(path), str(out)]) == 1
