"""Opening models from Hugging Face, by name or from a folder."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from ganstack.errors import GanstackError


@contextmanager
def from_hub(name: str, remedy: str) -> Iterator[None]:
    """Load a pretrained model quietly, and turn a failure into one message."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise GanstackError(f"Cannot load {name}: {cause}. {remedy}") from error


def loading_encoder(name: str) -> AbstractContextManager[None]:
    remedy = (
        "TEXT.ENCODER takes a Hugging Face name, a folder, or `words`, which needs no download."
    )
    return from_hub(f"the text encoder {name}", remedy)


@dataclass(frozen=True)
class TextModel:
    """What finds one very model again: a folder, or a name and a commit."""

    name: str
    revision: str | None

    @classmethod
    def pinned(cls, name: str, revision: str | None) -> Self:
        if Path(name).is_dir():
            return cls(str(Path(name).absolute()), revision)
        if revision is None:
            newest = cls(name, None)
            # The cache keeps each commit in a folder of its name.
            file = newest.find("modules.json") or newest.find("config.json", required=True)
            revision = file.parent.name if file else None
        return cls(name, revision)

    def find(self, file: str, *, required: bool = False) -> Path | None:
        from transformers.utils import cached_file

        path = cached_file(
            self.name, file, revision=self.revision, _raise_exceptions_for_missing_entries=required
        )
        return Path(path) if path else None

    def settings(self, file: str) -> Any:
        """The content of a JSON file; empty if the model has none."""
        path = self.find(file)
        return json.loads(path.read_bytes()) if path else {}

    def open(self, folder: str = "") -> tuple[Any, Any]:
        """Its encoder and its tokeniser. Once they are on this machine, no server is asked."""
        with suppress(OSError, ValueError, TypeError):  # The last is from a missing vocabulary.
            return self._open(folder, local=True)
        return self._open(folder, local=False)

    def _open(self, folder: str, *, local: bool) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer

        options: dict[str, Any] = {"revision": self.revision, "subfolder": folder}
        options |= {"local_files_only": local, "trust_remote_code": False}
        model = AutoModel.from_pretrained(self.name, **options)
        tokeniser = AutoTokenizer.from_pretrained(self.name, **options)
        if len(tokeniser) <= len(tokeniser.all_special_ids):  # It would know no word.
            raise ValueError("the files of its tokeniser are missing")
        return model.get_encoder() if hasattr(model, "decoder") else model, tokeniser
