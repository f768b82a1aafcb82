import bz2
import gzip
import io
import json
import lzma
import os
from concurrent.futures import ThreadPoolExecutor

import lmdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ganstack.data.reading import storage
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from tests.data.sources.source_files import field, folder, pictures, summary, tar, zipped


def test_shards_give_splits_captions_and_classes(tmp_path):
    train = {"b.cls": "7\n", "b.jpg": None, "b.seg.png": None, "b.txt": "one\nuno\n", "a.png": None}
    tar(tmp_path / "x-train-0000.tar.gz", train)
    tar(tmp_path / "x-val-0000.tar", {"c.jpg": None, "c.json": '{"caption": "three", "key": "9"}'})
    dataset = open_dataset(folder(tmp_path, pictures("teaser.png")))
    assert summary(dataset) == {
        "train": {"b": ("b.jpg", "one", "uno"), "a": ("a.png",)},
        "validation": {"c": ("c.jpg", "three")},
    }
    assert field(dataset, "label") == [7, None]
    assert list(open_dataset(tmp_path / "x-val-0000.tar").splits) == ["train"]


def test_dots_in_the_names_of_a_plain_tar_lose_no_picture(tmp_path):
    files = {"p.1.jpg": None, "p.1.txt": "one", "p.2.jpg": None}
    assert summary(open_dataset(tar(tmp_path / "a.tar", files))) == {
        "train": {"p.1": ("p.1.jpg", "one"), "p.2": ("p.2.jpg",)}
    }


def packed(tmp_path, **details):
    files = {"0.jpg": None, "0.cls": "3", "0.json": json.dumps({"ganstack": 1} | details)}
    return tar(tmp_path / "train-0.tar", files)


def test_our_own_shards_keep_keys_class_names_and_boxes(tmp_path):
    dataset = open_dataset(packed(tmp_path, key="x/a.b", class_name="tern", box=[1, 2, 3, 4]))
    [record] = dataset.splits["train"].records
    assert (record.key, record.box, dataset.class_names) == ("x/a.b", (1, 2, 3, 4), {3: "tern"})


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({}, r"1\.jpg: it has no \.speech\.npy"),
        ({"1.speech.npy": b"cut"}, r"1\.speech\.npy: it is damaged"),
        ({"1.speech.npy": npy(np.ones((1, 3)))}, r"1\.speech\.npy: its shape"),
        ({"1.speech.npy": npy(np.full((2, 3), np.nan))}, r"1\.speech\.npy: it holds NaN"),
    ],
    ids=range(4),
)
def test_embeddings_that_do_not_fit_the_others_are_named(tmp_path, second, cause):
    files = pictures("0.jpg", "1.jpg") | {"0.speech.npy": npy(np.ones((2, 3)))} | second
    with pytest.raises(GanstackError, match=cause):
        open_dataset(tar(tmp_path / "a.tar", files)).splits["train"].embeddings("speech")


def test_a_shard_from_a_later_version_is_refused(tmp_path):
    with pytest.raises(GanstackError, match=r"format 2.*Upgrade"):
        open_dataset(packed(tmp_path, ganstack=2))


@pytest.mark.parametrize("key", ["../a", "/a", "a/../../b", "C:/a", "..\\a", "a/.. /b", "a\0", ""])
def test_no_key_leads_outside_a_folder(tmp_path, key):
    with pytest.raises(GanstackError, match="leads outside"):
        open_dataset(packed(tmp_path, key=key))


@pytest.mark.parametrize(("pack", "name"), [(tar, "a.tar"), (zipped, "a.zip")])
def test_no_member_leads_outside_an_archive(tmp_path, pack, name):
    with pytest.raises(GanstackError, match="leads outside"):
        open_dataset(pack(tmp_path / name, pictures("../1.jpg")))


@pytest.mark.parametrize(
    ("pack", "name", "kept"),
    [(tar, "a.tar", n) for n in (0, 600, 1024, 1100)] + [(tar, "a.tgz", 60), (zipped, "a.zip", 90)],
)
def test_an_archive_that_is_cut_short_is_refused(tmp_path, pack, name, kept):
    path = pack(tmp_path / name, pictures("1.jpg", "2.jpg"))
    os.truncate(path, kept)
    with pytest.raises(GanstackError, match="cut short"):
        open_dataset(path)


@pytest.mark.parametrize(("pack", "name"), [(tar, "a.tar.gz"), (zipped, "a.zip")])
def test_expansion_is_limited(tmp_path, monkeypatch, pack, name):
    monkeypatch.setenv("GANSTACK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(storage, "FREE_EXPANSION", 2**20)
    with pytest.raises(GanstackError, match="expands to over 200 times"):
        open_dataset(pack(tmp_path / name, {"1.jpg": bytes(2**22)}))
    assert not list(tmp_path.glob("cache/sources/*"))


def test_a_gzipped_shard_is_expanded_and_indexed_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "WORTH_REMEMBERING", 1)
    path = tar(tmp_path / "a.tar.gz", pictures("1.jpg"))
    first = summary(open_dataset(path))
    with monkeypatch.context() as patch:
        patch.delattr(gzip, "open")
        patch.delattr(storage.tarfile, "open")
        assert summary(open_dataset(path)) == first
    assert field(open_dataset(tar(path, pictures("2.jpg", "3.jpg"))), "key") == ["2", "3"]


def test_zip_names_from_macos_and_powershell(tmp_path):
    files = {"img\\cafeXX.jpg": "picture", "captions.csv": "image,caption\ncafé.jpg,a cup"}
    path = zipped(tmp_path / "a.zip", files)
    # A decomposed accent, in UTF-8 that the zip does not declare.
    path.write_bytes(path.read_bytes().replace(b"XX", "\u0301".encode()))
    assert summary(open_dataset(path)) == {"train": {"cafe\u0301": ("picture", "a cup")}}


def write_parquet(path, count=2, **more):
    cells = [{"bytes": f"p{n}".encode(), "path": f"{n}.png"} for n in range(count)]
    features = {"info": {"features": {"label": {"names": ["cat", "dog"]}}}}
    table = pa.table({"image": cells} | more, metadata={"huggingface": json.dumps(features)})
    pq.write_table(table, path, row_group_size=7)
    return path


def test_parquet_as_the_hub_serves_it(tmp_path):
    write_parquet(tmp_path / "train-00000-of-00001.parquet", text=["a", None], label=[1, -1])
    table = pa.table({"JPG": [b"raw"], "mask": [b"no"], "Captions": [["b", "c"]]})
    pq.write_table(table, tmp_path / "validation-0.parquet")
    dataset = open_dataset(tmp_path)
    assert summary(dataset) == {
        "train": {"0": ("p0", "a"), "1": ("p1",)},
        "validation": {"validation-0/000000": ("raw", "b", "c")},
    }
    assert (field(dataset, "label"), dataset.class_names[1]) == ([1, None], "dog")


def test_faults_in_parquet_are_named(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"image": pa.array([None], pa.binary())}), path)
    with pytest.raises(OSError, match="holds no picture"):
        summary(open_dataset(path))
    pq.write_table(pa.table({"url": ["a.jpg"], "text": ["a"]}), path)
    with pytest.raises(GanstackError, match="Its columns are url, text"):
        open_dataset(path)
    os.truncate(path, 100)
    with pytest.raises(GanstackError, match="cut short"):
        open_dataset(path)


def write_lmdb(path, values):
    with lmdb.open(str(path)) as environment, environment.begin(write=True) as transaction:
        for key, value in values.items():
            transaction.put(key.encode(), value.encode())
    return path


def test_lsun_category_follows_the_name(tmp_path):
    for name in ("bedroom_train", "bedroom_val", "church_outdoor_train", "test"):
        write_lmdb(tmp_path / f"{name}_lmdb", {"0a": name})
    first, again = open_dataset(tmp_path, "bedroom"), open_dataset(tmp_path, "bedroom")
    expected = {"train": {"0a": ("bedroom_train",)}, "validation": {"0a": ("bedroom_val",)}}
    assert summary(first) == summary(again) == expected
    assert summary(open_dataset(tmp_path, "church")) == {"train": {"0a": ("church_outdoor_train",)}}
    assert summary(open_dataset(tmp_path / "test_lmdb")) == {"train": {"0a": ("test",)}}
    with pytest.raises(GanstackError, match="one of bedroom, church_outdoor"):
        open_dataset(tmp_path, "tower")


def test_an_lmdb_that_is_cut_short_is_refused(tmp_path):
    data = write_lmdb(tmp_path / "a_train_lmdb", {"0": "x" * 100_000}) / "data.mdb"
    os.truncate(data, data.stat().st_size // 2)
    with pytest.raises(GanstackError, match="cut short"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("kind", ["tar", "zip", "parquet", "lmdb", "zipped lmdb"])
def test_many_threads_read_the_right_pictures(tmp_path, kind):
    values = {str(n): f"p{n}" for n in range(150)}
    files = {f"{key}.png": value for key, value in values.items()}
    path = tmp_path / f"a.{kind}"
    if kind == "parquet":
        write_parquet(path, len(values))
    elif "lmdb" in kind:
        data = (write_lmdb(path, values) / "data.mdb").read_bytes()
        if "zipped" in kind:
            path = zipped(tmp_path / "a.zip", {"tower_train_lmdb/data.mdb": data})
    else:
        (tar if kind == "tar" else zipped)(path, files)
    records = open_dataset(path).splits["train"].records
    with ThreadPoolExecutor(8) as pool:
        assert dict(pool.map(lambda r: (r.key, r.picture.read().decode()), records)) == values


def test_a_packed_folder_among_shards_is_read_whole(tmp_path):
    tar(tmp_path / "a.tar", {"img/1.jpg": None, "captions.csv": "1.jpg,a bird"})
    assert field(open_dataset(tmp_path), "captions") == [("a bird",)]
    assert field(open_dataset(tmp_path / "a.tar"), "captions") == [("a bird",)]


@pytest.mark.parametrize(("ending", "codec"), [("bz2", bz2), ("xz", lzma)])
def test_shards_in_each_compression_and_with_each_name_for_a_member(tmp_path, ending, codec):
    files = {"0.input.jpg": None, "0.output.cls": "4", "0.caption": "a jay", "1.jpg": None}
    plain = tar(tmp_path / "plain", files | {"1.text": "a tit", "1.index": "5"}).read_bytes()
    dataset = open_dataset(folder(tmp_path / "d", {f"0.tar.{ending}": codec.compress(plain)}))
    assert field(dataset, "captions") == [("a jay",), ("a tit",)]
    assert field(dataset, "label") == [4, 5]


def test_arrow_as_save_to_disk_writes_it(tmp_path):
    table = pq.read_table(write_parquet(tmp_path / "p", text=["a jay", "a tit"]))
    folder(tmp_path, {"d/train/state.json": "{}", "d/dataset_dict.json": '{"splits": ["train"]}'})
    with pa.ipc.new_stream(str(tmp_path / "d/train/data-00000.arrow"), table.schema) as stream:
        stream.write_table(table)
    expected = {"train": {"0": ("p0", "a jay"), "1": ("p1", "a tit")}}
    assert summary(open_dataset(tmp_path / "d")) == expected


def test_a_validation_split_stands_beside_the_test_split(tmp_path):
    for split in ("train", "dev", "test"):
        tar(tmp_path / f"{split}-0.tar", {f"{split}.jpg": None})
    keys = {name: list(split) for name, split in summary(open_dataset(tmp_path)).items()}
    assert keys == {"train": ["train"], "validation": ["dev"], "test": ["test"]}
