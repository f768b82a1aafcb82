import contextlib
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from ganstack.data.images.decode import BadPicture, Encoded, decode, format_of
from ganstack.data.sources import open_dataset
from tests.data.photos import Held, encoded, photo

KINDS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM"]
RARER = ["HEIF", "JXL", "AVIF", "JPEG2000", "TGA", "QOI", "PCX", "SGI", "DDS"]

format_of(b"")  # Registers the plug-ins, for saving.


def pixels(picture, kind="PNG", background="white", **options):
    decoded = decode(Held(encoded(picture, kind, **options)), background)
    assert decoded.mode == "RGB"
    return np.asarray(decoded, int)


@pytest.mark.parametrize("kind", KINDS + RARER)
def test_each_format_is_read(kind):
    assert np.abs(pixels(Image.new("RGB", (9, 7), (200, 90, 30)), kind) - (200, 90, 30)).max() <= 5


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("1", 1, "PNG", (255, 255, 255)),
        ("L", 77, "JPEG", (77, 77, 77)),
        ("P", (10, 200, 30), "PNG", (10, 200, 30)),
        ("CMYK", (255, 0, 255, 0), "JPEG", (0, 255, 0)),
        ("CMYK", (0, 255, 255, 0), "TIFF", (255, 0, 0)),
        ("I;16", 100 * 257, "PNG", (100, 100, 100)),
        ("I;16", 100 * 257, "TIFF", (100, 100, 100)),
        ("I;16B", 100 * 257, "TIFF", (100, 100, 100)),
        ("F", 0.2, "TIFF", (51, 51, 51)),
        ("RGBA", (9, 9, 9, 0), "PNG", (0, 0, 255)),
        ("RGBA", (255, 0, 0, 51), "PNG", (51, 0, 204)),
        ("RGBA", (9, 9, 9, 0), "WEBP", (0, 0, 255)),
        ("LA", (255, 51), "PNG", (51, 51, 255)),
    ],
)
def test_each_mode_gives_its_colour_over_the_background(mode, colour, kind, expected):
    assert np.abs(pixels(Image.new(mode, (8, 8), colour), kind, "blue") - expected).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_a_transparent_palette_entry_shows_the_background(kind):
    picture = Image.new("P", (4, 4), (10, 200, 30))
    assert (pixels(picture, kind, "#102030", transparency=0) == (16, 32, 48)).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    [
        (1, np.asarray),
        (2, np.fliplr),
        (3, lambda a: np.rot90(a, 2)),
        (6, lambda a: np.rot90(a, -1)),
        (8, np.rot90),
    ],
)
def test_exif_orientation_is_applied(kind, orientation, upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    expected = upright(pixels(photo(48, 32), kind))
    assert np.array_equal(pixels(photo(48, 32), kind, exif=exif), expected)
    assert Encoded(Held(encoded(photo(48, 32), kind, exif=exif))).size == expected.shape[1::-1]


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "JXL"])
def test_a_phone_photo_is_turned_once(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo(96, 64).save(tmp_path / "a.jpg", exif=exif, quality=95)
    with Image.open(tmp_path / "a.jpg") as jpeg:  # Which JPEG XL wraps as it is.
        stored = Held(encoded(jpeg, kind, exif=exif.tobytes(), quality=95))
    assert Encoded(stored).size == (64, 96)
    assert np.abs(np.asarray(decode(stored), int) - np.rot90(photo(96, 64), -1)).mean() < 10


RAMP = np.linspace(0, 1, 256).reshape(16, 16)


def deep_colour_png(values):
    """Pillow cannot write one."""
    kind = {2: 4, 3: 2, 4: 6}[values.shape[2]]
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, kind, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("black", "white", "kind"),
    [
        *((0, 2**bits - 1, np.uint16) for bits in (8, 10, 12, 14, 16)),
        *((0, 255, np.int32), (0, 1, np.float32), (-1, 1, np.float32)),
        *((0, 255, np.float32), (0, 65535, np.float32)),
    ],
)
def test_greys_keep_their_meaning_at_any_depth(black, white, kind):
    values = black + RAMP * (white - black)
    picture = Image.fromarray((values if kind is np.float32 else values.round()).astype(kind))
    assert np.array_equal(pixels(picture, "TIFF")[..., 0], (255 * RAMP).round())


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_colours_keep_their_meaning_at_any_depth(bits):
    colours = np.stack([RAMP, RAMP.T, 1 - RAMP], 2)
    stored = deep_colour_png((colours * (2**bits - 1)).round())
    assert np.array_equal(decode(Held(stored)), (255 * colours).round())


@pytest.mark.parametrize(("white", "opaque"), [(4095, 65535), (4095, 4095), (65535, 65535)])
@pytest.mark.parametrize("channels", [[RAMP], [RAMP, RAMP.T, 1 - RAMP]], ids=["grey", "colour"])
def test_deep_pictures_with_opacity_keep_both(tmp_path, channels, white, opaque):
    colours, seen = np.dstack(channels), RAMP[..., None] > 0.25
    stored = deep_colour_png(np.dstack([colours * white, seen * opaque]).round())
    (tmp_path / "a.png").write_bytes(stored)
    expected = np.where(seen, (255 * colours).round(), [255, 255, 255])
    for blob in (Held(stored), open_dataset(tmp_path).splits["train"].records[0].picture):
        assert np.array_equal(decode(blob), expected)


@pytest.mark.parametrize(
    ("values", "cause"),
    [(RAMP * 5, "from 0 to 5,"), (RAMP * 4000 - 1000, "-1,000 to 3,000"), (RAMP * np.nan, "nan")],
)
def test_values_of_no_usual_range_are_refused_with_theirs(values, cause):
    with pytest.raises(BadPicture, match=cause):
        pixels(Image.fromarray(values.astype(np.float32)), "TIFF")


def test_the_pictures_of_a_data_set_share_one_scale(tmp_path):
    def first_after_adding(name, brightest):
        Image.fromarray((RAMP * brightest).astype(np.uint16)).save(tmp_path / name)
        return open_dataset(tmp_path).splits["train"].records[0].picture

    alone = first_after_adding("a.png", 2000).stamp()
    assert np.max(decode(first_after_adding("b.png", 4095))) == round(255 * 2000 / 4095)
    dark = first_after_adding("c.png", 65535)
    assert (np.max(decode(dark)), dark.stamp() != alone) == (round(255 * 2000 / 65535), True)
    with pytest.raises(BadPicture, match=r"0 to 4,095 .* another bit depth"):
        decode(open_dataset(tmp_path).splits["train"].records[1].picture)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_off_file_is_refused(kind):
    data = encoded(photo(90, 90), kind)
    with pytest.raises(BadPicture, match=r"half\.img: .*(cut off|damaged)"):
        decode(Held(data[: len(data) * 2 // 3], "half.img"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><p>Not found", "web page"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "damaged"),
        (encoded(photo(8, 8), "EPS"), "none of the formats"),
        (FileNotFoundError(2, "No such file"), "missing"),
        (PermissionError(13, "Permission denied"), "Permission denied"),
    ],
)
def test_what_is_not_a_picture_is_named(data, cause):
    with pytest.raises(BadPicture, match=cause):
        decode(Held(data))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = encoded(photo(8, 8))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(BadPicture, match="limit of 250,000,000 pixels"):
        Encoded(Held(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(KINDS), st.integers(20, 120), st.binary(min_size=1, max_size=4))
def test_any_damage_gives_a_picture_or_a_cause(kind, place, junk):
    data = encoded(photo(16, 16), kind)
    with contextlib.suppress(BadPicture):
        assert decode(Held(data[:place] + junk + data[place + len(junk) :])).mode == "RGB"


def profile_with_red_and_blue_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    return profile.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGB"), ("PNG", "RGBA"), ("TIFF", "RGB")])
@pytest.mark.parametrize(
    ("profile", "colour"),
    [(profile_with_red_and_blue_swapped(), (20, 90, 200)), (b"broken", (200, 90, 20))],
    ids=["whole", "broken"],
)
def test_colours_mean_what_their_profile_says(kind, mode, profile, colour):
    data = encoded(Image.new(mode, (4, 4), (200, 90, 20)), kind, icc_profile=profile)
    assert decode(Held(data)).getpixel((0, 0)) == pytest.approx(colour, abs=1)
