"""What a run keeps on disk: metrics.jsonl and pictures."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ganstack.files import atomic, writing
from ganstack.monitor.events import Preview, Sink
from ganstack.sheets import save_png

SHOWS_REAL = "shows_real"


def read_metrics(path: Path) -> Iterator[dict[str, Any]]:
    """The whole lines of a metrics.jsonl. A killed run may have left half of one."""
    if path.is_file():
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    yield json.loads(line)


def append(path: Path, data: bytes) -> None:
    """All of it or none, so that a log goes on whole once the disk has room again."""
    with writing(path), path.open("ab", buffering=0) as file:
        end, rest = file.tell(), memoryview(data)
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(end)
            raise


class MetricsFile(Sink):
    """One JSON object a line."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def rewind(self, step: int, redone: Mapping[str, float] | None) -> None:
        last = step if redone is None else step - 1
        kept = [json.dumps(row) + "\n" for row in read_metrics(self._path) if row["step"] <= last]
        with atomic(self._path) as partial:
            partial.write_text("".join(kept) + (_line(step, redone) if redone else ""), "utf-8")

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        append(self._path, _line(step, values).encode())


def _line(step: int, values: Mapping[str, float]) -> str:
    finite = {tag: value if math.isfinite(value) else None for tag, value in values.items()}
    return json.dumps({"step": step, **finite}) + "\n"


class PictureFiles(Sink):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        for preview in previews:
            marks = {SHOWS_REAL: "yes"} if preview.real else {}
            save_png(preview.picture, self._folder / preview.file, **marks)
