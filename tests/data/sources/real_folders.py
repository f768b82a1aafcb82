"""Small copies of folders that people really have. Each docstring gives the right reading."""

import csv
import io
import json
import pickle
import tarfile

import numpy as np
from PIL import Image

CASES = {}
N = 8


def case(build):
    CASES[build.__name__] = build
    return build


def encoded(i):
    noise = np.random.default_rng(i).integers(0, 256, (6, 6, 3), dtype="uint8")
    file = io.BytesIO()
    Image.fromarray(noise).resize((80, 80), Image.Resampling.BICUBIC).save(file, "JPEG")
    return file.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def pictures(folder, name="{}.jpg"):
    for i in range(N):
        put(folder / name.format(i), encoded(i))


def shard(path, members):
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def parquet(path, **columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), path)


@case
def label_file(folder):
    """As StyleGAN2-ADA's tool writes it: 3 classes from dataset.json. The 2 folders are none."""
    names = [f"{i // 4:05}/img{i:08}.jpg" for i in range(N)]
    for i, name in enumerate(names):
        put(folder / name, encoded(i))
    put(folder / "dataset.json", json.dumps({"labels": [[n, i % 3] for i, n in enumerate(names)]}))


@case
def twelve_bit_grey(folder):
    """A scanner's 0 to 4,095 in 16-bit files, which have full contrast."""
    for i in range(N):
        ramp = np.linspace(0, 4095 - 40 * i, 6400).reshape(80, 80)
        Image.fromarray(ramp.astype("uint16")).save(folder / f"{i}.png")


RUSSIAN = "маленькая красная птица сидит на ветке"
CHINESE = "一只红色的小鸟站在树枝上\uff0c背景是蓝色的天空"


@case
def russian_windows(folder):
    """Captions saved by a Russian Windows are read as typed."""
    pictures(folder)
    for i in range(N):
        put(folder / f"{i}.txt", RUSSIAN.encode("cp1251"))


@case
def chinese_windows(folder):
    """Captions saved by a Chinese Windows are read as typed."""
    pictures(folder)
    for i in range(N):
        put(folder / f"{i}.txt", CHINESE.encode("gbk"))


@case
def ruled_lines(folder):
    """A captioning model's Markdown: 2 captions a picture. A rule is no caption."""
    pictures(folder)
    for i in range(N):
        put(folder / f"{i}.txt", "A green leaf.\n\n---\n\nThe light is soft.\n")


@case
def two_caption_files(folder):
    """Tags in .txt and a sentence in .caption: both are captions of the picture."""
    pictures(folder)
    for i in range(N):
        put(folder / f"{i}.txt", "leaf, green, close-up")
        put(folder / f"{i}.caption", "a green leaf seen from close by")


@case
def split_lists(folder):
    """train.txt and test.txt name the pictures: 5 to train on, 3 to test."""
    pictures(folder / "images")
    for i in range(N):
        put(folder / f"text/{i}.txt", "a green leaf")
    put(folder / "train.txt", "0\n1\n2\n3\n4\n")
    put(folder / "test.txt", "5\n6\n7\n")


@case
def original_flowers(folder):
    """The original StackGAN's layout for flowers. Captions lie under the class's number."""
    for split, ids in {"train": range(5), "test": range(5, N)}.items():
        put(
            folder / split / "filenames.pickle", pickle.dumps([f"jpg/image_{i:05}" for i in ids], 2)
        )
        put(folder / split / "class_info.pickle", pickle.dumps([1 + i % 3 for i in ids], 2))
    for i in range(N):
        put(folder / f"jpg/image_{i:05}.jpg", encoded(i))
        put(folder / f"text_c10/class_{1 + i % 3:05}/image_{i:05}.txt", "a pink flower\n")


@case
def longer_class_list(folder):
    """class_info.pickle is just 0, 1, 2, ... and longer than the keys, as AttnGAN allows."""
    pictures(folder / "images")
    for i in range(N):
        put(folder / f"text/{i}.txt", "a smiling face")
    put(folder / "train/filenames.pickle", pickle.dumps([str(i) for i in range(N)], 2))
    put(folder / "train/class_info.pickle", pickle.dumps(list(range(3 * N)), 2))


@case
def list_in_a_cell(folder):
    """A CSV cell holds a JSON list: 2 captions a picture, without brackets or quotes."""
    pictures(folder / "images")
    with (folder / "annotations.csv").open("w", newline="") as file:
        cell = json.dumps(["A dog runs.", "A brown dog, outside."])
        csv.writer(file).writerows(
            [("raw", "split", "filename"), *((cell, "train", f"{i}.jpg") for i in range(N))]
        )


@case
def detection_labels(folder):
    """YOLO's rows of numbers beside the pictures are no captions."""
    pictures(folder / "images")
    for i in range(N):
        put(folder / f"labels/{i}.txt", f"{i % 2} 0.51 0.48 0.25 0.31\n")


@case
def missing_namesake(folder):
    """The table names a cat that is not there. Its caption never goes to its namesake, a dog."""
    pictures(folder / "dogs")
    rows = [f"/old/dogs/{i}.jpg,a sleeping dog" for i in range(N)]
    put(folder / "captions.csv", "\n".join(["image,caption", *rows, "/old/cats/1.jpg,a grey cat"]))


@case
def downloaded_shards(folder):
    """As img2dataset leaves it: each shard has a Parquet index beside it. 8 captioned pictures."""
    members = {}
    for i in range(N):
        members |= {f"{i:09}.jpg": encoded(i), f"{i:09}.txt": b"a green leaf"}
    shard(folder / "00000.tar", members)
    parquet(
        folder / "00000.parquet",
        key=[f"{i:09}" for i in range(N)],
        caption=["a green leaf"] * N,
        status=["success"] * N,
    )
    put(folder / "00000_stats.json", json.dumps({"count": N, "successes": N}))


@case
def parquet_metadata(folder):
    """Hugging Face's image folder with metadata.parquet: 8 captioned pictures."""
    pictures(folder)
    parquet(
        folder / "metadata.parquet",
        file_name=[f"{i}.jpg" for i in range(N)],
        text=["a green leaf"] * N,
    )


@case
def previews_beside_shards(folder):
    """4 loose pictures beside a shard of 8. The shard is read, or the choice is put to the user."""
    members = {}
    for i in range(N):
        members |= {f"{i}.jpg": encoded(i), f"{i}.txt": b"a green leaf"}
    shard(folder / "train-000.tar", members)
    for i in range(4):
        put(folder / f"preview_{i}.jpg", encoded(100 + i))
