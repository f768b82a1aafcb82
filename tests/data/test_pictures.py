import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import Loader
from ganstack.data.pictures import Pictures, centre_crops
from ganstack.data.record import Problem
from ganstack.errors import GanstackError
from ganstack.sheets import to_picture
from tests.data.photos import encoded, photo, split_of

STREAM = PictureOptions(cache=False)


def store_of(pictures, view, boxes=None, options=STREAM, **fields):
    return prepare(split_of(pictures, boxes, **fields), [view], options)[1][0]


def stored(store, index=0):
    return next(iter(store.pictures(np.array([index]))))


def draw(field, count, seed=0):
    """`count` draws of the first picture."""
    arrays = field.read(np.zeros(count, int), np.random.default_rng(seed))
    return field.finish({part: torch.from_numpy(array) for part, array in arrays.items()})


def levels(image):
    return ((image + 1) * 127.5).round().to(torch.uint8).permute(1, 2, 0).numpy()


def locate(crop, whole):
    """The top, left and flip with which `crop` was cut from `whole`."""
    windows = np.lib.stride_tricks.sliding_window_view(whole, crop.shape)[:, :, 0]
    for flipped in (False, True):
        found = np.argwhere((windows == (crop[:, ::-1] if flipped else crop)).all((2, 3, 4)))
        if len(found):
            return (*found[0].tolist(), flipped)
    raise AssertionError("The crop is no part of the picture.")


def original_resize(picture, box, side):
    x, y, width, height = box
    r, cx, cy = int(max(width, height) * 0.75), int((2 * x + width) / 2), int((2 * y + height) / 2)
    edges = max(0, cx - r), max(0, cy - r), min(picture.width, cx + r), min(picture.height, cy + r)
    return transforms.Resize(side)(picture.crop(edges))


@given(
    st.integers(60, 150),
    st.integers(60, 150),
    st.tuples(*[st.integers(0, 20)] * 2, *[st.integers(25, 70)] * 2),
)
def test_stored_pixels_are_those_of_the_original_pipeline(width, height, box):
    picture = photo(width, height)
    expected = original_resize(picture, box, 38)
    assert np.array_equal(stored(store_of([picture], View(32), [box])), expected)


def test_crop_flip_and_pyramid_are_those_of_the_original_pipeline():
    picture, box = photo(150, 110), (20, 30, 90, 51)
    whole = np.asarray(original_resize(picture, box, 76))
    parts = draw(Pictures(store_of([picture], View(64), [box]), [16, 32, 64]), 6)
    normalise = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    for item in range(6):
        top, left, flipped = locate(levels(parts[""][item]), whole)
        crop = Image.fromarray(whole[top : top + 64, left : left + 64][:, :: -1 if flipped else 1])
        assert torch.allclose(parts[""][item], normalise(crop), atol=1e-6)
        for number, scale in enumerate([16, 32, 64]):
            difference = (
                parts[str(number)][item] - normalise(transforms.Resize(scale)(crop))
            ).abs()
            assert difference.max() <= 1.001 / 127.5
            assert difference.mean() <= 0.02 / 127.5


@pytest.mark.parametrize("flip", [True, False])
def test_every_place_and_flip_is_drawn(flip):
    store = store_of([photo(30, 20)], View(4, stored=6))
    crops = draw(Pictures(store, flip=flip), 300)[""]
    drawn = {locate(levels(crop), stored(store)) for crop in crops}
    assert drawn == {(top, left, f) for top in range(3) for left in range(6) for f in {False, flip}}


@pytest.mark.parametrize(
    ("view", "pad"),
    [
        (View(126, stored=149, around_box=False), False),
        (View(64), False),
        (View(64, stretch=True), False),
        (View(64, around_box=False), True),
    ],
)
def test_the_box_follows_its_subject(view, pad):
    picture = Image.new("RGB", (200, 150))
    picture.paste("red", (10, 40, 110, 100))
    store = store_of([picture], view, [(10, 40, 100, 60)], replace(STREAM, pad=pad))
    parts = draw(Pictures(store, boxes=True), 16)
    for image, box in zip(parts[""], parts["box"], strict=True):
        rows, columns = np.nonzero(((image[0] > 0) & (image[1] < 0)).numpy())
        seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert np.abs(box.numpy() - seen).max() <= 0.6


def test_boxes_that_are_needed_must_be_there():
    with pytest.raises(GanstackError, match="1 of the 2 pictures have none"):
        Pictures(store_of([photo(9, 9)] * 2, View(4), [(0, 0, 4, 4), None]), boxes=True)


def test_a_view_can_keep_the_boxes_out_of_the_crop():
    store = store_of([photo(60, 40)], View(40, 40, around_box=False), [(5, 5, 9, 9)])
    assert np.array_equal(stored(store), photo(60, 40))
    assert np.array_equal(centre_crops(store, [0])[0].permute(1, 2, 0), stored(store)[:, 10:50])


def test_stretching_gives_a_square():
    expected = photo(90, 30).resize((38, 38), Image.Resampling.BILINEAR)
    assert np.array_equal(stored(store_of([photo(90, 30)], View(32, stretch=True))), expected)


def test_padding_shows_the_whole_picture_on_the_background():
    options = replace(STREAM, pad=True, background="lime")
    store = store_of([photo(32, 16)], View(32), options=options)
    crop = levels(draw(Pictures(store, flip=False), 1)[""][0])
    assert np.array_equal(crop[8:24], photo(32, 16))
    assert (np.delete(crop, range(8, 24), 0) == (0, 255, 0)).all()


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (5000, 3), (2, 900)])
def test_any_shape_works_in_bounded_space(size, pad):
    store = store_of([photo(*size)], View(16), options=replace(STREAM, pad=pad))
    assert draw(Pictures(store), 2)[""].shape == (2, 3, 16, 16)
    assert store.shapes.prod() <= 5 * 19 * 19


def test_a_large_turned_jpeg_is_drafted_to_nearly_the_same_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    picture, box = photo(1403, 901), (101, 333, 500, 407)
    store = store_of([encoded(picture, "JPEG", exif=exif, quality=95)], View(32), [box])
    expected = np.asarray(original_resize(picture.rotate(-90, expand=True), box, 38), int)
    assert np.abs(stored(store) - expected).mean() < 2


def test_every_level_stays_in_range_and_comes_back():
    ramp = Image.fromarray(np.arange(256, dtype=np.uint8).reshape(16, 16))
    image = draw(Pictures(store_of([ramp], View(16, 16)), flip=False), 1)[""][0]
    assert image.abs().max() <= 1
    assert torch.allclose(image[0].flatten(), torch.linspace(-1, 1, 256), atol=1e-6)
    assert np.array_equal(to_picture(image), ramp.convert("RGB"))


def test_a_partner_replaces_the_picture():
    store = store_of([Image.new("RGB", (8, 8), colour) for colour in ("black", "white")], View(4))
    assert draw(Pictures(store, partner=lambda indices, rng: indices + 1), 3)[""].gt(0.99).all()


def test_streaming_the_cache_and_any_workers_give_the_same_batches():
    split = split_of([b"", *(photo(30 + 3 * n, 50 - n, n) for n in range(12))])

    def batches(cache, workers):
        options = PictureOptions(cache=cache, skip_bad=True, workers=workers)
        kept, stores = prepare(split, [View(16), View(10, 14, stretch=True)], options)
        fields = {"a": Pictures(stores[0], [8]), "b": Pictures(stores[1])}
        batches = Loader(fields, len(kept), 4, 1, torch.device("cpu")).batches(0, workers)
        return [next(batches) for _ in range(5)]

    torch.testing.assert_close(batches(True, 0), batches(False, 2), rtol=0, atol=0)
    torch.testing.assert_close(batches(True, 2), batches(False, 0), rtol=0, atol=0)


def flawed():
    good = photo(40, 40)
    pictures = [good, encoded(good, "JPEG")[:-200], good, good, good, photo(40, 40, 5)]
    boxes = [None, None, (0, 0, 0, 0), (50, 0, 9, 9), None, None]
    split = split_of(pictures, boxes, embeddings=lambda kind: np.arange(6))
    split.records[4] = replace(split.records[4], captions=())
    return split


@pytest.mark.parametrize("cache", [True, True, False])
def test_one_error_lists_every_problem(cache):
    given = [Problem("table.csv, row 7", "no such file")]
    with pytest.raises(GanstackError) as caught:
        prepare(
            flawed(), [View(8)], PictureOptions(cache=cache), needs_captions=True, problems=given
        )
    for part in [
        "5 problems",
        "table.csv, row 7: no such file",
        "p1.png: the file is cut off",
        "p2.png: its box (0, 0, 0, 0) is empty",
        "p3.png: its box (50, 0, 9, 9) lies outside",
        "p4.png: it has no caption",
        "ganstack data caption",
        "--set DATA.SKIP_BAD=true",
    ]:
        assert part in str(caught.value)


def test_skipping_keeps_rows_and_stores_aligned(caplog):
    with caplog.at_level(logging.WARNING):
        kept, (store,) = prepare(flawed(), [View(40, 40)], PictureOptions(skip_bad=True))
    assert [record.row for record in kept.records] == [0, 4, 5]
    assert len(kept.embeddings("cnn-rnn")) == 6
    assert np.array_equal(stored(store, 2), photo(40, 40, 5))
    assert "Skipped 3 unusable items" in caplog.text


def test_nothing_usable_no_captions_and_a_wrong_colour_are_each_named():
    with pytest.raises(GanstackError, match=r"no usable picture.\n.*empty"):
        prepare(split_of([b""]), [View(8)], PictureOptions(skip_bad=True))
    with pytest.raises(GanstackError, match="Did you mean white"):
        prepare(flawed(), [View(8)], PictureOptions(background="whiet"))
    bare = replace(flawed(), records=flawed().records[4:5])
    with pytest.raises(GanstackError, match="needs captions"):
        prepare(bare, [View(8)], STREAM, needs_captions=True)


@pytest.mark.parametrize(
    ("caption", "flips"), [("a bird that looks Left", {False}), ("a bright bird", {False, True})]
)
def test_a_picture_is_not_mirrored_if_its_caption_names_a_side(caption, flips):
    split = split_of([photo(16, 16)])
    split = replace(split, records=[replace(split.records[0], captions=("a bird", caption))])
    [store] = prepare(split, [View(16, 16)], STREAM)[1]
    crops = draw(Pictures(store), 20)[""]
    assert {locate(levels(crop), stored(store))[2] for crop in crops} == flips
