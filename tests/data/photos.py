"""Small pictures and splits for the tests of the picture pipeline."""

import io
import zlib
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ganstack.data.record import Record, Split


@dataclass
class Held:
    """A picture in memory that counts its reads."""

    data: bytes | OSError
    name: str = "picture"
    reads: list = field(default_factory=list)

    def stamp(self):
        return str(zlib.crc32(self.data)) if isinstance(self.data, bytes) else "unknown"

    def read(self):
        self.reads.append(1)
        if isinstance(self.data, OSError):
            raise self.data
        return self.data


def photo(width, height, seed=0):
    """Smooth blotches, so that every place differs and filters matter."""
    blotches = np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8)
    return Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def split_of(pictures, boxes=None, **fields):
    """Pictures may be images, bytes or the error that reading raises."""
    records = [
        Record(
            f"p{row}",
            Held(encoded(item) if isinstance(item, Image.Image) else item, f"folder/p{row}.png"),
            (f"caption {row}",),
            box=boxes[row] if boxes else None,
            row=row,
        )
        for row, item in enumerate(pictures)
    ]
    return Split("train", records, **fields)
