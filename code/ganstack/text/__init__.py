"""The tokeniser and the text encoders."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ganstack.text.encoder import SentenceEncoder
from ganstack.text.reading import Reading
from ganstack.text.transformer import PretrainedEncoder
from ganstack.text.words import WordEncoder

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_DIMENSION = 384

_UNRECORDED = {"most_tokens": 256}
"""Generators whose file gives no reading learned from the mean of at most so many tokens."""


def make_encoder(name: str, captions: Sequence[str], device: torch.device) -> SentenceEncoder:
    """The encoder that TEXT.ENCODER names, for these training captions."""
    if name.lower() == "words":
        return WordEncoder.fit(captions)
    return PretrainedEncoder(DEFAULT_ENCODER if name.lower() == "auto" else name, None, device)


def restore_encoder(state: Mapping[str, Any], device: torch.device) -> SentenceEncoder:
    if state["kind"] == "words":
        return WordEncoder(state["features"])
    # Null stands for the model's own reading.
    stored = state.get("reading", _UNRECORDED)
    return PretrainedEncoder(state["name"], state["revision"], device, stored and Reading(**stored))
