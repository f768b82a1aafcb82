"""A picture as text, for pages and messages that must stand alone."""

import base64
import io

from PIL.Image import Image

_LONGEST_SIDE = 1200
_LARGEST_LOSSLESS = 600 * 800


def data_uri(picture: Image) -> str:
    picture = picture.convert("RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    kind = "png" if picture.width * picture.height <= _LARGEST_LOSSLESS else "jpeg"
    encoded = io.BytesIO()
    picture.save(encoded, kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
