import re

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.drawn_judge import bird_mask, body_colour
from ganstack.data.drawn import NEW_SENTENCES, SENTENCES, drawn_birds
from ganstack.data.images.decode import decode
from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import Loader
from ganstack.data.pictures import Pictures
from ganstack.sheets import to_picture


@pytest.fixture(scope="module")
def birds():
    return drawn_birds(150)


def silhouette(record):
    """Where the ground makes no difference, or less than half."""
    dark, light = (
        record.picture.bird.picture(Image.new("RGB", (1, 1), c)) for c in ("black", "white")
    )
    return np.asarray(light, int)[..., 0] - np.asarray(dark)[..., 0] < 128


def test_birds_are_the_same_each_time_whatever_the_count(birds):
    few = drawn_birds(20)
    assert [len(split) for split in few.splits.values()] == [20, 2]
    assert few.splits["train"].records == birds.splits["train"].records[:20]
    assert len({drawn_birds(1).splits["train"].records[0].picture.read() for _ in range(2)}) == 1


def test_captions_name_both_colours_and_test_sentences_are_unseen():
    birds = drawn_birds(1000)
    sentences = {}
    for name, split in birds.splits.items():
        sentences[name] = set()
        for record in split.records:
            bird = record.picture.bird
            assert birds.class_names[record.label] == bird.body != bird.wing
            assert all({bird.body, bird.wing} < set(c.split()) for c in record.captions)
            sentences[name] |= {c.removesuffix(f" {bird.scene}") for c in record.captions}
    assert not sentences["train"] & sentences["test"]
    known = set(re.findall(r"\w+", " ".join(sentences["train"])))
    assert set(re.findall(r"\w+", " ".join(NEW_SENTENCES).format(body="red", wing="red"))) <= known
    assert not set(NEW_SENTENCES) & set(SENTENCES)


def test_the_judge_reads_the_body_colour_of_training_crops(birds):
    split, (store,) = prepare(birds.splits["train"], [View(64)], PictureOptions())
    loader = Loader({"real": Pictures(store, [16, 32, 64])}, 150, 150, 0, torch.device("cpu"))
    truth = [birds.class_names[split.records[index].label] for index in loader.indices(0)]
    for number in range(3):
        judged = [body_colour(to_picture(image)) for image in loader.batch(0)[f"real.{number}"]]
        assert np.mean(np.array(judged) == truth) >= 0.99


def test_the_judge_sees_no_bird_where_there_is_none(birds):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))
    scenes = [decode(r.picture).crop((0, 0, 3, 96)) for r in birds.splits["test"].records]
    for picture in [noise, Image.new("RGB", (16, 16), "red"), *scenes]:
        assert body_colour(picture) is None
    assert not any(bird_mask(scene).any() for scene in scenes)


def test_mask_and_box_agree_with_the_drawing(birds):
    for record in birds.splits["train"].records[:40]:
        truth, mask = silhouette(record), bird_mask(decode(record.picture))
        assert (truth & mask).sum() / (truth | mask).sum() > 0.85
        x, y, width, height = record.box
        edges = np.array(Image.fromarray(truth).getbbox())
        assert np.abs(edges - (x, y, x + width, y + height)).max() <= 3


def test_place_and_size_vary_and_leave_background(birds):
    x, y, width, height = np.array([record.box for record in birds.splits["train"].records]).T
    assert min(np.ptp(x + width / 2), np.ptp(y + height / 2), np.ptp(width)) > 25
    assert (width * height).max() < 0.5 * 96 * 96
