"""Gives captions to the pictures that have none, in an unpacked copy of the data.

The copy is a whole data set at every moment, and is itself the record of what is left to do.
"""

import hashlib
import json
import logging
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ganstack.data.images.cache import source_digest
from ganstack.data.images.scan import scan
from ganstack.data.reading.tables import MAX_LINES_BYTES, clean_captions
from ganstack.data.record import Dataset, Problem, Record
from ganstack.data.sources.layouts.unpacked import MARKER
from ganstack.data.sources.layouts.webdataset import PACK_VERSION, WRITTEN
from ganstack.data.sources.rows import parse_json
from ganstack.data.tools.captioners import Captioner
from ganstack.data.tools.pack import unpack
from ganstack.errors import GanstackError
from ganstack.files import atomic, read_text

log = logging.getLogger(__name__)

_BATCH = 8


def editable_copy(dataset: Dataset, out: Path, skip_bad: bool) -> None:
    """Unpacks the data into `out`, unless that is the data or its copy already."""
    if not (out / MARKER).is_file():
        unpack(dataset, out, skip_bad, source=_digest(dataset))
    elif out.resolve() == dataset.location.resolve():
        return
    elif _details(out / MARKER).get("source") != _digest(dataset):
        raise GanstackError(
            f"{out}: it is no copy of {dataset.location} as that is now. Name a new folder, or "
            f"caption what {out} holds by giving it as both DATA and --out."
        )


def add_captions(unpacked: Dataset, captioner: Captioner) -> None:
    # Test pictures first: a reader passes them over if only the other splits have captions.
    splits = reversed([*unpacked.splits.values()])
    lacking = [record for split in splits for record in split.records if not record.captions]
    look, written = partial(captioner.look, unpacked), 0
    with closing(scan(look, lacking, "Captioning")) as looks:
        pairs = zip(lacking, looks, strict=True)
        while batch := list(islice(pairs, _BATCH)):
            for _, seen in batch:
                if isinstance(seen, Problem):
                    log.warning("%s.", seen)
            sound = [(record, seen) for record, seen in batch if not isinstance(seen, Problem)]
            texts = captioner.describe([seen for _, seen in sound]) if sound else []
            for (record, _), text in zip(sound, texts, strict=True):
                written += _write(record, text, captioner.name)
    kept = len(unpacked.records) - len(lacking)
    log.info("Pictures captioned: %s. Already had a caption: %s.", f"{written:,}", f"{kept:,}")
    if left := len(lacking) - written:
        log.warning("Still without a caption: %s. %s", f"{left:,}", captioner.remedy)


def _write(record: Record, text: str, author: str) -> bool:
    picture = Path(record.picture.name)
    file, details = picture.with_suffix(".txt"), picture.with_suffix(".json")
    captions = clean_captions([text], str(file))
    # The user may have written one meanwhile.
    if not captions or (file.exists() and read_text(file, MAX_LINES_BYTES).strip()):
        return False
    facts: dict[str, Any] = _details(details) if details.exists() else {"ganstack": PACK_VERSION}
    facts[WRITTEN] = {"by": author, "text": captions[0]}
    # The mark goes first, so that no interruption leaves our caption looking like the user's.
    for path, content in ((details, json.dumps(facts)), (file, captions[0])):
        with atomic(path) as scratch:
            scratch.write_text(content, "utf-8")
    return True


def _details(path: Path) -> dict[str, Any]:
    details = parse_json(read_text(path, MAX_LINES_BYTES), str(path))
    if not isinstance(details, dict):
        raise GanstackError(f"{path}: expected a JSON object. Mend or remove the file.")
    return details


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for name, split in dataset.splits.items():
        for record in split.records:
            digest.update(json.dumps([name, record.key, record.captions, record.label]).encode())
            digest.update(source_digest(record))
    return digest.hexdigest()
