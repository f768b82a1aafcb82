"""What a model's tokens must look like, where its tokeniser does not say."""

from collections.abc import Sequence
from typing import Any

_WITHOUT_LIMIT = 8192


def token_limit(tokeniser: Any, config: Any) -> int:
    positions = getattr(config.get_text_config(), "max_position_embeddings", -1)
    return min(tokeniser.model_max_length, positions if positions > 0 else _WITHOUT_LIMIT)


def is_siglip(config: Any) -> bool:
    """It learned from lower case padded to the full length, and reads the last position."""
    return config.model_type.startswith("siglip")


def tower_tokens(tokeniser: Any, config: Any, texts: Sequence[str]) -> Any:
    """The arguments of `get_text_features`."""
    return tokeniser(
        [text.lower() if is_siglip(config) else text for text in texts],
        padding="max_length" if is_siglip(config) else "longest",
        truncation=True,
        max_length=token_limit(tokeniser, config),
        return_tensors="pt",
    )
