"""Encoded bytes to an upright 8-bit RGB picture."""

import io
import warnings
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ganstack.data.record import Blob
from ganstack.errors import GanstackError

MAX_PIXELS = 250_000_000
"""Above the 200 megapixels of the largest phone cameras."""

# Pillow's own limit is lower, and it has no setting but this one for the whole process.
if Image.MAX_IMAGE_PIXELS is not None and Image.MAX_IMAGE_PIXELS < MAX_PIXELS:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS:,} pixels; shrink it"
_DRAFT_ABOVE_PIXELS = 1_000_000


class BadPicture(GanstackError):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}.")
        self.place, self.cause = place, cause


class Encoded:
    """A picture whose header has been read. Whatever is wrong with it raises `BadPicture`."""

    def __init__(self, blob: Blob) -> None:
        self.name = blob.name
        self.data = read_bytes(blob)
        try:
            self._image = Image.open(io.BytesIO(self.data), formats=_formats())
            too_large = self._image.width * self._image.height > MAX_PIXELS
            # To find the EXIF data of a PNG, Pillow decodes all of it.
            orientation = (
                None if too_large else self._image.getexif().get(ExifTags.Base.Orientation)
            )
        except UnidentifiedImageError as error:
            raise BadPicture(self.name, _what_else(self.data)) from error
        except Image.DecompressionBombError as error:
            raise BadPicture(self.name, _TOO_LARGE) from error
        except Exception as error:
            raise self._damaged(error) from error
        if too_large:
            raise BadPicture(self.name, _TOO_LARGE)
        self.format, self.mode = self._image.format or "", self._image.mode
        width, height = self._image.size
        # Pillow turns a TIFF itself, and gives its upright size from the start.
        sideways = orientation in (5, 6, 7, 8) and self.format != "TIFF"
        self.size = (height, width) if sideways else (width, height)
        """Width and height when upright."""

    def decode(self, background: str = "white", shrink: int = 1) -> Image.Image:
        """A large JPEG may come out up to `shrink` times smaller, which is much quicker."""
        image = self._image
        try:
            if shrink > 1 and image.width * image.height > _DRAFT_ABOVE_PIXELS:
                image.draft(None, (max(1, image.width // shrink), max(1, image.height // shrink)))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb(image, background)
        except Exception as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> BadPicture:
        """Pillow's decoders raise a dozen kinds of exception on damaged files."""
        if "truncated" in str(error).lower():
            return BadPicture(self.name, "the file is cut off (truncated); copy or fetch it again")
        return BadPicture(self.name, f"the picture is damaged ({error or type(error).__name__})")


def decode(blob: Blob, background: str = "white") -> Image.Image:
    return Encoded(blob).decode(background)


def read_bytes(blob: Blob) -> bytes:
    try:
        return blob.read()
    except FileNotFoundError as error:
        raise BadPicture(blob.name, "the picture is missing") from error
    except OSError as error:
        raise BadPicture(blob.name, f"cannot read it ({error.strerror or error})") from error


@cache
def _formats() -> list[str]:
    """Never every format: for some, such as EPS, Pillow starts another program."""
    Image.init()
    wanted = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
    return [name for name in wanted if name in Image.OPEN]


def _what_else(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the picture; run `git lfs pull`"
    if data.lstrip()[:1] == b"<":
        return "this is a web page or other markup, not a picture; fetch it again"
    if data[4:11] == b"ftyphei":
        return "this is a HEIC picture; convert it to JPEG"
    return f"it is damaged, or in none of the formats {', '.join(_formats())}"


def _rgb(image: Image.Image, background: str) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip deep greys at 255, and not scale them.
        white = 1 if image.mode == "F" else 65535
        levels = np.nan_to_num(np.asarray(image, np.float32)) * (255 / white)
        image = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    figure = image.convert("RGBA")
    picture = Image.new("RGB", image.size, background)
    picture.paste(figure, mask=figure)
    return picture
