"""What a run keeps on disk: metrics.jsonl, pictures and TensorBoard events."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tensorboardX import SummaryWriter

from ganstack.files import atomic
from ganstack.monitor.events import Preview, Sink
from ganstack.sheets import save_png


def read_metrics(path: Path) -> Iterator[dict[str, Any]]:
    """The whole lines of a metrics.jsonl. A killed run may have left half of one."""
    if path.exists():
        with path.open(encoding="utf-8") as file:
            yield from (json.loads(line) for line in file if line.endswith("}\n"))


class MetricsFile(Sink):
    """One JSON object a line. Lines after `start` are dropped, as those steps will run again."""

    def __init__(self, path: Path, start: int) -> None:
        self._path = path
        kept = [json.dumps(row) + "\n" for row in read_metrics(path) if row["step"] <= start]
        with atomic(path) as partial:
            partial.write_text("".join(kept), encoding="utf-8")

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        finite = {tag: value if math.isfinite(value) else None for tag, value in values.items()}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **finite}) + "\n")


class PictureFiles(Sink):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        for preview in previews:
            save_png(preview.picture, self._folder / preview.file)


class TensorBoard(Sink):
    def __init__(self, folder: Path, start: int) -> None:
        # The suffix keeps a run that is resumed within the second from overwriting its file.
        suffix = f".{len(list(folder.glob('events.*')))}"
        self._writer = SummaryWriter(str(folder), purge_step=start + 1, filename_suffix=suffix)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            if math.isfinite(value):
                self._writer.add_scalar(tag, value, step)

    def previews(self, step: int, previews: Sequence[Preview]) -> None:
        for preview in previews:
            pixels = np.asarray(preview.picture.convert("RGB"))
            self._writer.add_image(preview.tag, pixels, step, dataformats="HWC")
            if preview.captions:
                # TensorBoard renders Markdown; the indent makes each caption literal text.
                lines = (f"    {' '.join(caption.split())}" for caption in preview.captions)
                self._writer.add_text(f"{preview.tag}_captions", "\n".join(lines), step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
