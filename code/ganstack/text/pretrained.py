"""Sentence encoders from Hugging Face, by name or from a folder."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ganstack.errors import GanstackError
from ganstack.files import atomic, cache_folder
from ganstack.progress import counted
from ganstack.text.encoder import Lookup, SentenceEncoder, losses

log = logging.getLogger(__name__)

MAX_TOKENS = 256
_CHUNK = 64
_CACHE_VERSION = 1


@contextmanager
def from_hub(name: str, remedy: str) -> Iterator[None]:
    """Load a pretrained model quietly, and turn a failure into one message."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise GanstackError(f"Cannot load {name}: {cause}. {remedy}") from error


def open_text_model(name: str, revision: str | None) -> tuple[str, str | None, Any, Any]:
    """The name and revision that find this very model again, its encoder, and its tokeniser."""
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import cached_file

    remedy = (
        "TEXT.ENCODER takes a Hugging Face name, a folder, or `words`, which needs no download."
    )
    with from_hub(f"the text encoder {name}", remedy):
        options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        model = AutoModel.from_pretrained(name, **options)
        tokeniser = AutoTokenizer.from_pretrained(name, **options)
        if Path(name).is_dir():
            name = str(Path(name).absolute())
        elif revision is None:  # The cache keeps each commit in a folder of its name.
            revision = Path(cached_file(name, "config.json", local_files_only=True)).parent.name
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    return name, revision, model, tokeniser


class PretrainedEncoder(SentenceEncoder):
    """Unit vectors: the text tower's own output if the model has one, else the mean token."""

    def __init__(self, name: str, revision: str | None, device: torch.device) -> None:
        self._name, self._revision, model, self._tokeniser = open_text_model(name, revision)
        self._limit = min(self._tokeniser.model_max_length, MAX_TOKENS)
        if self._tokeniser.pad_token is None:
            self._tokeniser.pad_token = self._tokeniser.eos_token
        self._model = model.to(device, torch.float32).eval()
        self.dimension = self.encode(["a"]).shape[1]

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        has_tower = hasattr(self._model, "get_text_features")
        tokens = self._tokeniser(
            list(texts),
            # SigLIP reads the last position, so padding to the longest would tie texts together.
            padding="max_length" if has_tower else "longest",
            truncation=True,
            max_length=self._limit,
            return_tensors="pt",
        ).to(self._model.device)
        if has_tower:
            output = self._model.get_text_features(**tokens)
            vectors = getattr(output, "pooler_output", output)  # A tensor before transformers 5.
        else:
            states = self._model(**tokens).last_hidden_state
            vectors = (states * tokens["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(vectors, dim=1).cpu().numpy()

    def review(self, texts: Sequence[str]) -> list[str]:
        unknown_id = self._tokeniser.unk_token_id
        spoken = list({word: None for text in texts for word in text.split()})
        pieces = self._tokeniser(spoken, add_special_tokens=False)["input_ids"] if spoken else []
        unknown = (word for word, ids in zip(spoken, pieces, strict=True) if unknown_id in ids)
        return losses(unknown, self._too_long(texts), f"{self._limit} tokens")

    def state(self) -> dict[str, Any]:
        return {"kind": "pretrained", "name": self._name, "revision": self._revision}

    def lookup(self, captions: Sequence[str]) -> Lookup:
        path = cache_folder("text") / f"{self._fingerprint(captions)}.npy"
        if path.exists():
            log.info("Text: %s, with the captions' embeddings from the cache.", self._name)
        else:
            log.info("Text: encoding %d captions with %s, once.", len(captions), self._name)
            self._write_table(captions, path)
        table = np.load(path, mmap_mode="r")
        return lambda numbers: table[numbers]

    def _write_table(self, captions: Sequence[str], path: Path) -> None:
        by_length = np.argsort([len(caption) for caption in captions], kind="stable")
        chunks = np.array_split(by_length, range(_CHUNK, len(captions), _CHUNK))
        shape = (len(captions), self.dimension)
        too_long = 0
        with atomic(path) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": shape}
            )
            start, row_bytes = file.tell(), 4 * self.dimension
            for chunk in counted(chunks, "Encoding"):
                texts = [captions[number] for number in chunk]
                too_long += self._too_long(texts)
                # Plain writes, since a full disk under a memory map kills the process.
                for number, row in zip(chunk, self.encode(texts), strict=True):
                    file.seek(start + int(number) * row_bytes)
                    file.write(row.astype("<f4").tobytes())
        for remark in losses((), too_long, f"{self._limit} tokens"):
            log.warning(remark)

    def _too_long(self, texts: Sequence[str]) -> int:
        return sum(len(ids) > self._limit for ids in self._tokeniser(list(texts))["input_ids"])

    def _fingerprint(self, captions: Sequence[str]) -> str:
        files = sorted(Path(self._name).glob("*")) if Path(self._name).is_dir() else []
        stamps = [(path.name, path.stat().st_mtime_ns) for path in files]
        digest = hashlib.sha256(json.dumps([_CACHE_VERSION, self.state(), stamps]).encode())
        for caption in captions:
            digest.update(json.dumps(caption).encode())
        return digest.hexdigest()[:32]
