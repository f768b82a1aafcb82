"""Folders as programs and publishers leave them: neither refused, nor misread."""

import json

import pytest

from ganstack.data.reading import storage
from ganstack.data.sources import open_dataset
from ganstack.data.splits import evaluation_split, hold_out
from ganstack.errors import GanstackError
from tests.data.sources.source_files import field, folder, pictures, summary, tar, zipped
from tests.data.sources.test_layouts import BIRDS, LAYOUTS

NAMES = [f"IMG_{n}.jpg" for n in range(4)]
PHOTOS = pictures(*NAMES)
CAPTIONED = PHOTOS | {name.replace("jpg", "txt"): "a bird" for name in NAMES}


def table(header, *rows):
    """The rows repeat until each photo has one."""
    return "\n".join([header, *(f"{name},{rows[n % len(rows)]}" for n, name in enumerate(NAMES))])


def classes(dataset):
    return {
        name: [dataset.class_names.get(r.label, r.label) for r in split.records]
        for name, split in dataset.splits.items()
    }


def test_a_lone_validation_split_validates_and_is_scored_on(tmp_path):
    files = pictures(*(f"train/{n}.jpg" for n in range(40)), "validation/0.jpg")
    dataset = open_dataset(folder(tmp_path, files))
    train, validation = hold_out(dataset)
    assert (len(train), validation.name) == (40, "validation")
    assert evaluation_split(dataset) is validation


def takeout(name, description=""):
    return json.dumps({"title": name, "description": description, "photoTakenTime": {"at": "1"}})


BESIDE_THE_POINT = {
    "IMG_0.jpg:Zone.Identifier": "[ZoneTransfer]\r\nZoneId=3\r\nHostUrl=https://a.example/b",
    "IMG_0.jpg.pp3": "[Version]\nAppVersion=5.8\n\n[IPTC]\nCaption=\n",
    "Picasa.ini": "[IMG_0.jpg]\nstar=yes",
    "Annotation/IMG_0": "<annotation>\n<folder>some dogs</folder>\n</annotation>",
    "IMG_0.jpg.supplemental-metadata.json": takeout("IMG_0.jpg"),
    "IMG_9.jpg.supplemental-metadata.json": takeout("IMG_9.jpg"),
    "metadata.json": takeout("Trip", "Our days at the sea"),
    "dataset-metadata.json": '{"title": "Birds", "id": "me/birds", "licenses": [{"name": "CC0"}]}',
    "identity_CelebA.txt": table("", "2880").replace(",", " "),
    "about.txt": "Photos taken by me in 2020.",
    "hello.txt": "This dataset was a gift.\nEnjoy it!",
    "filelist.txt": "\n".join(NAMES),
    "sources.csv": table("file,url,license", "https://a.example/b,CC0", "https://b.example,CC BY"),
    "prompts.txt": "a red bird\na blue bird",
    "image_captioning.pdf": b"%PDF\0",
    "folder.ico": None,
}


@pytest.mark.parametrize("photos", [PHOTOS, CAPTIONED], ids=["plain", "captioned"])
@pytest.mark.parametrize("name", BESIDE_THE_POINT)
def test_an_ordinary_extra_file_changes_nothing(tmp_path, name, photos):
    before = open_dataset(folder(tmp_path, photos))
    after = open_dataset(folder(tmp_path, {name: BESIDE_THE_POINT[name]}))
    assert (summary(after), after.layout) == (summary(before), before.layout)


MAY_BE_DATA = {
    "captions.docx": b"PK\3\4\0",
    "captions.html": "<table><tr><td>IMG_0.jpg</td><td>a red bird</td></tr></table>",
    "train_labels.pt": b"PK\3\4\0",
    "prompts.txt": "red bird\n" * 4,
    "mine.txt": "red bird\n" * 4,
    "IMG_9.txt": "red bird",
    "Picasa.ini": "[IMG_0.jpg]\ncaption=a red bird",
    "favourites.txt": "\n".join(NAMES[:2]),
    "metadata.json": '{"0": {"note": "a red bird"}}',
}


@pytest.mark.parametrize("name", MAY_BE_DATA)
def test_its_likeness_that_may_hold_data_is_named(tmp_path, name):
    with pytest.raises(GanstackError, match=name):
        open_dataset(folder(tmp_path, PHOTOS | {name: MAY_BE_DATA[name]}))


def test_a_description_in_google_takeout_is_the_caption(tmp_path):
    files = {f"{name}.supplemental-metad.json": takeout(name, "a jay") for name in NAMES}
    dataset = open_dataset(folder(tmp_path, PHOTOS | files))
    assert field(dataset, "captions") == [("a jay",)] * 4
    assert dataset.layout == "Pictures with caption files"


def test_icons_can_be_data(tmp_path):
    assert (
        len(field(open_dataset(folder(tmp_path, pictures("a.ico", "b.ico", "c.png"))), "key")) == 3
    )


@pytest.mark.parametrize(
    ("form", "extra"),
    [
        ("seg_{split}/seg_{split}/{kind}", ["seg_pred/seg_pred/1.jpg"]),
        ("{split}{kind}", []),
        ("{kind}_{split}", []),
        ("{split}/{split}/{kind}", []),
        ("{split}ing_set/{split}ing_set/{kind}", ["single_prediction/1.jpg"]),
    ],
)
def test_test_folders_are_never_trained_on_nor_taken_for_classes(tmp_path, form, extra):
    files = {
        split: {f"{k}/1": (f"{form.format(split=split, kind=k)}/1.jpg",) for k in "AB"}
        for split in ("train", "test")
    }
    names = [name for own in files.values() for (name,) in own.values()]
    dataset = open_dataset(folder(tmp_path, pictures(*names, *extra)))
    assert summary(dataset) == files
    assert classes(dataset) == {"train": ["A", "B"], "test": ["A", "B"]}


def test_a_class_may_have_the_name_of_its_split(tmp_path):
    files = pictures("train/bus/1.jpg", "train/train/1.jpg", "test/train/1.jpg")
    expected = {"train": ["bus", "train"], "test": ["train"]}
    assert classes(open_dataset(folder(tmp_path, files))) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", table("filename,species,width", "cat,9", "dog,8")),
        ("train.csv", table("filename,Tier", "cat", "dog")),
        ("_classes.csv", table("filename, cat, dog", " 1, 0", " 0, 1")),
        ("breeds.csv", table("id,cat,dog", "1,0", "0,1")),
    ],
    ids=range(4),
)
def test_classes_in_columns_of_other_names(tmp_path, name, content):
    dataset = open_dataset(folder(tmp_path, PHOTOS | {name: content}))
    assert classes(dataset) == {"train": ["cat", "dog"] * 2}


def test_titles_are_captions_only_where_there_are_no_others(tmp_path):
    files = {"train.csv": table("filename,title", "sunset", "a red bird")}
    dataset = open_dataset(folder(tmp_path / "alone", PHOTOS | files))
    assert field(dataset, "captions") == [("sunset",), ("a red bird",)] * 2
    files = {"sources.csv": table("file,url,title", "https://a.example/b,My Holiday 12")}
    dataset = open_dataset(folder(tmp_path / "beside", CAPTIONED | files))
    assert field(dataset, "captions") == [("a bird",)] * 4


@pytest.mark.parametrize("rows", [("red,round", "blue,flat"), ("1,1", "0,1")])
def test_columns_of_unclear_meaning_are_named(tmp_path, rows):
    folder(tmp_path, PHOTOS | {"train.csv": table("filename,colour,shape", *rows)})
    with pytest.raises(GanstackError, match=r"train\.csv: .*'colour', 'shape'"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("name", ["splits.csv", "val_split.csv"])
def test_a_split_column_divides_the_training_table(tmp_path, name):
    files = {"train.csv": table("image,label", 0, 1), name: table("image,split", "train", "val")}
    dataset = open_dataset(folder(tmp_path, PHOTOS | files))
    assert (classes(dataset), dataset.problems) == ({"train": [0, 0], "validation": [1, 1]}, [])


@pytest.mark.parametrize(("name", "pack"), [("all.tar", tar), ("all.zip", zipped)])
def test_an_archive_counts_as_unpacked_only_if_all_of_it_is(tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(storage, "WORTH_REMEMBERING", 1)
    files = pictures(*(f"{n:03}.jpg" for n in range(300)))
    pack(folder(tmp_path, files) / name, files)
    assert len(field(open_dataset(tmp_path), "key")) == 300
    (tmp_path / "299.jpg").unlink()
    with pytest.raises(GanstackError, match=name):
        open_dataset(tmp_path)


def test_an_archive_of_namesakes_of_the_same_size_is_named(tmp_path):
    folder(tmp_path, {f"cats/{n}.bmp": "cat" for n in range(5)})
    zipped(tmp_path / "dogs.zip", {f"{n}.bmp": "dog" for n in range(5)})
    with pytest.raises(GanstackError, match=r"dogs\.zip"):
        open_dataset(tmp_path)


def test_tiny_imagenet(tmp_path):
    files = pictures("val/images/val_0.JPEG", "test/images/test_0.JPEG") | {
        "val/val_annotations.txt": "val_0.JPEG\tn01443531\t0\t32\t44\t62",
        "wnids.txt": "n01443530\nn01443531",
    }
    for kind in ("n01443530", "n01443531"):
        files[f"train/{kind}/images/{kind}_0.JPEG"] = None
        files[f"train/{kind}/{kind}_boxes.txt"] = f"{kind}_0.JPEG\t0\t10\t63\t58"
    expected = {"train": ["n01443530", "n01443531"], "validation": ["n01443531"]}
    assert classes(open_dataset(folder(tmp_path, files))) == expected


def test_pascal_voc(tmp_path):
    files = pictures("JPEGImages/2007_1.jpg", "JPEGImages/2007_2.jpg") | {
        "SegmentationClass/2007_1.png": None,
        "ImageSets/Main/train.txt": "2007_1",
        "ImageSets/Main/val.txt": "2007_2",
        "ImageSets/Main/cat_trainval.txt": "2007_1 -1\n2007_2  1",
        "ImageSets/Segmentation/val.txt": "2007_1",
    }
    dataset = open_dataset(folder(tmp_path, files))
    assert (classes(dataset), dataset.problems) == ({"train": [None], "validation": [None]}, [])


def test_birds_with_both_downloads_of_their_captions(tmp_path):
    again = {n.replace("text/", "text_c10/"): BIRDS[n] for n in BIRDS if n.startswith("text/")}
    assert summary(open_dataset(folder(tmp_path, BIRDS | again))) == LAYOUTS["stackgan"][2]


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (("with_mask/1.jpg", "without_mask/1.jpg", "sample_images/1.jpg"), 3),
        (("masks/venice.jpg", "stock_images/rome.jpg"), 2),
        (("masks/1_mask.gif", "images/1.jpg"), 1),
        (("masks/mask_1.png", "images/image_1.jpg"), 1),
    ],
)
def test_masks_pair_with_photos_and_classes_do_not(tmp_path, names, count):
    assert len(field(open_dataset(folder(tmp_path, pictures(*names))), "key")) == count
