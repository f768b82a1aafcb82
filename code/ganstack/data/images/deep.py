"""Pictures of more than 8 bits share one scale, so that a dark one stays darker than the rest."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ganstack.data.images.decode import BadPicture, Encoded, as_png, is_deep, read_bytes
from ganstack.data.images.levels import Span
from ganstack.data.record import Blob

ENDINGS = (".png", ".tif", ".tiff", ".pgm", ".pnm", ".pfm", ".jp2", ".j2k", ".jxl")
"""Those of the formats that may be deep."""

_SAMPLE = 64
_SHALLOWER = (1, 255, 1023, 4095)


class Scale:
    """The values of a spread of the data's pictures, found when first needed."""

    def __init__(self, pictures: Sequence[Blob]) -> None:
        self._sample = pictures[:: len(pictures) // _SAMPLE + 1]
        self._spans: list[Span] | None = None
        self._lock = threading.Lock()

    def span(self, floats: bool) -> Span | None:
        with self._lock:
            if self._spans is None:
                self._spans = [span for picture in self._sample if (span := _span(picture))]
        alike = [span for span in self._spans if span.floats == floats]
        return Span.over(alike) if alike else None


def _span(picture: Blob) -> Span | None:
    with suppress(BadPicture, ValueError):  # Either is reported when the picture is used.
        if is_deep(data := read_bytes(picture)):
            span = Span.of(Encoded(picture, data).values())
            span.levels()
            return span
    return None


@dataclass(frozen=True, slots=True)
class Scaled:
    """A Blob that gives a deep picture as a PNG of 8 bits, and any other as it is."""

    stored: Blob
    scale: Scale

    @property
    def name(self) -> str:
        return self.stored.name

    def stamp(self) -> str:
        spans = [self.scale.span(floats) for floats in (False, True)]
        return self.stored.stamp() + "".join(f":{span}" for span in spans if span)

    def read(self) -> bytes:
        if not is_deep(data := self.stored.read()):
            return data
        picture = Encoded(self.stored, data)
        own = Span.of(picture.values())
        others = self.scale.span(own.floats) or own
        try:
            levels = Span.over([own, others]).levels()
            if not levels.hold(own):
                own.levels()
        except ValueError as error:
            raise BadPicture(self.name, str(error)) from None
        if any(0.75 * white <= own.high <= white < levels.white / 15 for white in _SHALLOWER):
            raise BadPicture(
                self.name,
                f"its values run {own} and those of other pictures {others}, so it is either "
                "nearly black or of another bit depth; save them all at one depth",
            )
        return as_png(picture.in_8_bits(levels))


def as_stored(picture: Blob) -> Blob:
    return picture.stored if isinstance(picture, Scaled) else picture
