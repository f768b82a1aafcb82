"""The events of a run, and the base of everything that receives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PIL.Image import Image


@dataclass(frozen=True)
class Progress:
    phase: str
    step: int
    """Steps done in the whole run."""
    fraction: float
    """How much of this phase is done, by whichever limit is nearest."""
    images_per_second: float
    seconds_left: float


@dataclass(frozen=True)
class Preview:
    tag: str
    """Its name in TensorBoard."""
    file: str
    """Its name under Image/."""
    picture: Image
    captions: Sequence[str] = ()
    windows: tuple[str, str] | None = None
    """Where visdom shows the picture and the captions, if the original has names for both."""


class Sink:
    """Receives the events that it overrides. None of them may change the training state."""

    def progress(self, progress: Progress) -> None:
        """After every step, so it must be cheap."""

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        """Losses every TRAIN.LOG_INTERVAL steps, and scores."""

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        """The last event of a snapshot."""

    def close(self) -> None:
        """The run has ended, for whatever reason."""


class Broadcast(Sink):
    def __init__(self, sinks: Sequence[Sink]) -> None:
        self._sinks = sinks

    def progress(self, progress: Progress) -> None:
        for sink in self._sinks:
            sink.progress(progress)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        for sink in self._sinks:
            sink.scalars(step, values)

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        for sink in self._sinks:
            sink.previews(step, previews)

    def close(self) -> None:
        for sink in self._sinks:
            sink.close()
