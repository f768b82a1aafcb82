import json
import subprocess
import sys

import numpy as np
import pytest

from ganstack.data.reading import storage
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from tests.data.sources.source_files import field, folder, pictures, summary, tar, zipped

BIRDS = {
    **pictures("CUB_200_2011/images/002.Tern/a b.jpg", "CUB_200_2011/images/007.Jay/c.1.JPG"),
    "CUB_200_2011/images.txt": "5 002.Tern/a b.jpg\n9 007.Jay/c.1.jpg\n",
    "CUB_200_2011/bounding_boxes.txt": "9 5.0 6.0 7.0 8.0\n5 1.9 2.0 30.5 40.0\n",
    "text/002.Tern/a b.txt": "a tern\nwhite\n",
    "text/007.Jay/c.1.txt": "a jay\n",
    "train/filenames.pickle": ["002.Tern/a b"],
    "train/class_info.pickle": [np.int64(2)],
    "test/filenames.pickle": ["007.Jay/c.1"],
    "test/class_info.pickle": [7],
}


def coco(*captions, name="1.jpg"):
    annotations = [{"image_id": 8, "caption": caption} for caption in captions]
    return json.dumps({"images": [{"id": 8, "file_name": name}], "annotations": annotations})


# Each is the files, the name of their layout, and what they must be read as.
LAYOUTS = {
    "stackgan": (
        BIRDS,
        "StackGAN layout",
        {
            "train": {"002.Tern/a b": ("CUB_200_2011/images/002.Tern/a b.jpg", "a tern", "white")},
            "test": {"007.Jay/c.1": ("CUB_200_2011/images/007.Jay/c.1.JPG", "a jay")},
        },
    ),
    "attngan without text": (
        {
            **pictures("images/a.jpg", "images/b.jpg", "val2014/c.png"),
            "train/filenames.pickle": ["b", "a"],
            "test/filenames.pickle": ["c"],
            "captions.pickle": [
                [[1, 2], [2], [1], [3, 0]],
                [[3], [2]],
                dict(enumerate("_xyz")),
                {},
            ],
        },
        "StackGAN layout",
        {
            "train": {"b": ("images/b.jpg", "x y", "y"), "a": ("images/a.jpg", "x", "z")},
            "test": {"c": ("val2014/c.png", "z", "y")},
        },
    ),
    "finegan": (
        {"images/x/a.jpg": None, "images.txt": "1 x/a.jpg", "bounding_boxes.txt": "1 0 0 9 9"},
        "CUB folder",
        {"train": {"x/a": ("images/x/a.jpg",)}},
    ),
    "plain, with litter": (
        pictures("a.JPG", "a.png", "é 1.WebP", "._a.JPG", "Thumbs.db", "__MACOSX/b.jpg", ".x/c.png")
        | {"README.txt": "Photos of mine, mostly birds.", "settings.json": "{}"},
        "Plain pictures",
        {"train": {"a": ("a.JPG",), "a~2": ("a.png",), "é 1": ("é 1.WebP",)}},
    ),
    "a class called train": (
        pictures("bus/1.jpg", "train/1.jpg"),
        "Class folders",
        {"train": {"bus/1": ("bus/1.jpg",), "train/1": ("train/1.jpg",)}},
    ),
    "splits of classes": (
        pictures("Train/cat/1.jpg", "Train/dog/1.jpg", "val/dog/1.jpg"),
        "Class folders",
        {
            "train": {"cat/1": ("Train/cat/1.jpg",), "dog/1": ("Train/dog/1.jpg",)},
            "validation": {"dog/1": ("val/dog/1.jpg",)},
        },
    ),
    "only a test split": (
        pictures("test/1.jpg"),
        "Plain pictures",
        {"test": {"1": ("test/1.jpg",)}},
    ),
    "captions beside": (
        pictures("x/1.jpg", "x/2.jpg", "y/1.jpg")
        | {"x/1.TXT": "one\n\n uno ", "x/2.jpg.txt": "two"},
        "Pictures with caption files",
        {
            "train": {
                "x/1": ("x/1.jpg", "one", "uno"),
                "x/2": ("x/2.jpg", "two"),
                "y/1": ("y/1.jpg",),
            }
        },
    ),
    "captions in sibling folders": (
        pictures("train/img/1.jpg", "test/img/1.jpg")
        | {"train/txt/1.txt": "one", "train/boxes/1.txt": "0 1", "test/txt/1.txt": "uno"},
        "Pictures with caption files",
        {"train": {"1": ("train/img/1.jpg", "one")}, "test": {"1": ("test/img/1.jpg", "uno")}},
    ),
    "captions filed by class": (
        {"jpg/image_1.jpg": None, "text_c10/class_7/image_1.txt": "a rose"},
        "Pictures with caption files",
        {"train": {"image_1": ("jpg/image_1.jpg", "a rose")}},
    ),
    "hugging face": (
        {
            **pictures("train/1.jpg", "train/2.jpg", "test/1.jpg"),
            "train/metadata.jsonl": '{"file_name": "1.jpg", "text": ["one", "uno"]}',
            "test/metadata.csv": "file_name,additional_feature\n1.jpg,the first\n",
        },
        "Hugging Face image folder",
        {
            "train": {"1": ("train/1.jpg", "one", "uno"), "2": ("train/2.jpg",)},
            "test": {"1": ("test/1.jpg", "the first")},
        },
    ),
    "coco": (
        {
            **pictures("train2017/1.jpg", "val2017/1.jpg", "test2017/1.jpg"),
            "annotations/captions_train2017.json": coco("one ", "u\nno\n"),
            "annotations/captions_val2017.json": coco("eins"),
            "annotations/captions_val2014.json": coco("old"),
            "annotations/instances_val2017.json": '{"images": [], "annotations": []}',
        },
        "COCO captions",
        {
            "train": {"1": ("train2017/1.jpg", "one", "u no")},
            "validation": {"1": ("val2017/1.jpg", "eins")},
        },
    ),
    "flickr8k": (
        {
            **pictures("Flicker8k_Dataset/1.jpg", "Flicker8k_Dataset/2.jpg"),
            "text/Flickr8k.token.txt": '1.jpg#0\t" Go " , he says\n1.jpg#1\tdogs\n2.jpg#0\tcats\n',
            "text/Flickr8k.lemma.token.txt": "1.jpg#1\tdog\n",
            "text/CrowdFlowerAnnotations.txt": "1.jpg\t2.jpg#0\t0.0\t0\t3\n",
            "text/Flickr_8k.testImages.txt": "2.jpg\n",
        },
        "Caption table",
        {
            "train": {"1": ("Flicker8k_Dataset/1.jpg", '" Go " , he says', "dogs")},
            "test": {"2": ("Flicker8k_Dataset/2.jpg", "cats")},
        },
    ),
    "flickr30k": (
        {
            "images/1.jpg": None,
            "results.csv": "image_name| comment_number| comment\n1.jpg| 0| a , b\n"
            "1.jpg| 4   runs\n",
        },
        "Caption table",
        {"train": {"1": ("images/1.jpg", "a , b", "runs")}},
    ),
    "labels in a table, captions in files": (
        {"1.jpg": None, "1.txt": "one", "labels.csv": "id,label\n1,cat\n"},
        "Caption table",
        {"train": {"1": ("1.jpg", "one")}},
    ),
}


@pytest.mark.parametrize("packing", ["folder", "zip", "wrapped zip", "wrapped tar"])
@pytest.mark.parametrize("case", LAYOUTS)
def test_a_layout_reads_the_same_however_it_is_packed(tmp_path, case, packing):
    files, layout, expected = LAYOUTS[case]
    if packing == "folder":
        location = folder(tmp_path, files)
    elif packing == "wrapped tar":
        location = tar(tmp_path / "a.tgz", files, "./my data/")
    else:
        location = zipped(tmp_path / "a.zip", files, "my data/" if "wrapped" in packing else "")
    dataset = open_dataset(location)
    assert (dataset.layout, summary(dataset), list(dataset.problems)) == (layout, expected, [])


def test_birds_have_boxes_by_id_and_named_classes(tmp_path):
    birds = open_dataset(folder(tmp_path, BIRDS))
    assert (field(birds, "box"), field(birds, "box", "test")) == ([(1, 2, 30, 40)], [(5, 6, 7, 8)])
    bare = open_dataset(tmp_path / "CUB_200_2011")
    assert field(bare, "box") == [(1, 2, 30, 40), (5, 6, 7, 8)]
    assert (field(birds, "label"), field(bare, "label")) == ([2], [2, 7])
    assert birds.class_names == bare.class_names == {2: "002.Tern", 7: "007.Jay"}


@pytest.mark.parametrize(
    "row",
    [
        "5,1.9,2,30,40",
        "5;1,9;2;30,5;40;;",
        "5\t1,9\t2\t30\t40",
        "Boxes\nid x y w h\n\n5, 1, 2, 30, 40",
    ],
)
def test_boxes_as_a_spreadsheet_saves_them(tmp_path, row):
    files = BIRDS | {"CUB_200_2011/bounding_boxes.txt": f"{row}\r\n9 5 6 7 8\r\n".encode("utf-16")}
    assert field(open_dataset(folder(tmp_path, files)), "box") == [(1, 2, 30, 40)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bounding_boxes.txt", "9 5 6 7 8\n5 .1 .2 .5 1.0", "line 2: .*fractions.*pixels"),
        ("bounding_boxes.txt", "9 5 6 0 8", "line 1: .*empty"),
        ("bounding_boxes.txt", "9 5 6 nan 8", "line 1: expected x, y"),
        ("bounding_boxes.txt", "9 5 6 7 8", "no box for id 5"),
        ("bounding_boxes.txt", "9 5 6 7 8\n9 5 6 7 8", "id 9 is used twice"),
        ("train/class_info.pickle", [1, 2], "2 rows.*1 pictures"),
        ("train/filenames.pickle", [3], "item 1 is of the type int"),
    ],
)
def test_faults_in_bird_files_are_named(tmp_path, name, content, message):
    name = name if "/" in name else f"CUB_200_2011/{name}"
    with pytest.raises(GanstackError, match=message):
        open_dataset(folder(tmp_path, BIRDS | {name: content}))


def test_embeddings_need_no_text_or_pictures_and_stay_aligned_with_their_keys(tmp_path):
    vectors = np.arange(24.0).reshape(3, 2, 4)
    files = {
        "test/filenames.pickle": ["a", "../../escape", "c"],
        "test/char-CNN-RNN-embeddings.pickle": list(vectors),
        "test/skip-thought-embeddings.pickle": list(vectors[:2]),
    }
    dataset = open_dataset(folder(tmp_path, files))
    test = dataset.splits["test"]
    assert [(record.key, record.row) for record in test.records] == [("a", 0), ("c", 2)]
    assert "leads outside" in dataset.problems[0].cause
    assert test.embeddings("cnn-rnn").dtype == np.float32
    assert test.embeddings("cnn-rnn").tolist() == vectors.tolist()
    assert test.embeddings("cnn-gru") is None
    with pytest.raises(GanstackError, match=r"2 rows.*3 pictures"):
        test.embeddings("skip-thought")
    with pytest.raises(GanstackError, match="Did you mean cnn-rnn"):
        test.embeddings("cnn_rnn")
    with pytest.raises(FileNotFoundError):
        test.records[0].picture.read()


def test_a_missing_picture_is_not_replaced_by_its_namesake(tmp_path):
    files = {"train/filenames.pickle": ["x/1", "y/1"], "images/y/1.jpg": None, "text/y/1.txt": "y"}
    missing, _ = open_dataset(folder(tmp_path, files)).splits["train"].records
    assert (missing.picture.name, missing.captions) == (f"{tmp_path}/images/x/1.jpg", ())


def test_python_2_keys_with_accents_find_their_files(tmp_path):
    files = {"train/filenames.pickle": b"(lp0\nS'caf\\xc3\\xa9'\np1\na.", "images/café.jpg": None}
    assert summary(open_dataset(folder(tmp_path, files))) == {
        "train": {"café": ("images/café.jpg",)}
    }


def test_imagenet_subsets_follow_the_name(tmp_path):
    folder(tmp_path, pictures(*(f"train/n0{n}/1.JPEG" for n in (1440764, 2085620, 2123045))))
    assert field(open_dataset(tmp_path, "dog"), "key") == ["n02085620/1"]
    assert field(open_dataset(tmp_path, "cat"), "key") == ["n02123045/1"]
    assert field(open_dataset(tmp_path), "label") == [0, 1, 2]
    (tmp_path / "train/n02123045/1.JPEG").unlink()
    with pytest.raises(GanstackError, match="none of its 2 ImageNet classes is a cat"):
        open_dataset(tmp_path, "cat")


def test_a_name_does_not_filter_other_folders(tmp_path):
    assert (
        len(open_dataset(folder(tmp_path, pictures("a/1.jpg", "b/1.jpg")), "dog").splits["train"])
        == 2
    )


def test_a_lone_caption_file_is_the_train_split(tmp_path):
    folder(tmp_path, LAYOUTS["coco"][0])
    dataset = open_dataset(tmp_path / "annotations/captions_val2017.json")
    assert summary(dataset) == {"train": {"1": ("val2017/1.jpg", "eins")}}


def test_links_are_followed_but_not_in_circles(tmp_path):
    folder(tmp_path, pictures("store/1.jpg", "data/2.jpg"))
    (tmp_path / "data/more").symlink_to(tmp_path / "store")
    (tmp_path / "data/again").symlink_to(tmp_path / "data")
    assert field(open_dataset(tmp_path / "data"), "key") == ["2", "more/1"]


def test_unusable_caption_files_are_all_listed(tmp_path):
    files = pictures("1.jpg", "2.jpg", "3.jpg") | {
        "1.txt": "a " * 20_000,
        "2.txt": b"\x81\x8d\0\xff",
    }
    dataset = open_dataset(folder(tmp_path, files))
    assert field(dataset, "key") == ["3"]
    assert [p.place for p in dataset.problems] == [f"{tmp_path}/1.txt, line 1", f"{tmp_path}/2.txt"]


def test_caption_files_are_remembered_until_one_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "WORTH_REMEMBERING", 1)
    open_dataset(folder(tmp_path, {"1.jpg": None, "1.txt": "red"}))
    with monkeypatch.context() as patch:
        patch.delattr(storage.Folder, "open")
        assert field(open_dataset(tmp_path), "captions") == [("red",)]
    assert field(open_dataset(folder(tmp_path, {"1.txt": "blue"})), "captions") == [("blue",)]


def test_a_stamp_changes_with_the_picture(tmp_path):
    [picture] = field(open_dataset(folder(tmp_path, pictures("1.jpg"))), "picture")
    before = picture.stamp()
    folder(tmp_path, {"1.jpg": "another"})
    assert picture.stamp() != before


def test_missing_data_says_what_to_do(tmp_path):
    for location in (tmp_path / "absent", folder(tmp_path, {"README.md": "Put data here."})):
        with pytest.raises(GanstackError, match=r"CUB-200-2011.*data get birds.*--cfg demo"):
            open_dataset(location, "birds")
    with pytest.raises(
        GanstackError, match=r"no such folder or file\. Point --data_dir at your data\.$"
    ):
        open_dataset(tmp_path / "absent")
    with pytest.raises(GanstackError, match="builtin:birds:COUNT"):
        open_dataset("builtin:birds:many")


def test_the_drawn_birds_take_a_count():
    assert len(open_dataset("builtin:birds:12").splits["train"]) == 12


def test_opening_data_imports_no_slow_library():
    code = (
        "import sys, ganstack.data.sources; sys.exit(bool({'torch', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_phone_photos_are_pictures_unless_they_were_converted(tmp_path):
    dataset = open_dataset(folder(tmp_path, pictures("a.jpg", "a.HEIC", "b.HEIC", "c.jxl")))
    assert summary(dataset) == {"train": {"a": ("a.jpg",), "b": ("b.HEIC",), "c": ("c.jxl",)}}
