"""Text encoders that give a feature for each word, and one for the sentence."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.toolkit.nn import Recurrent, Spec, Specified, both_ways
from ganstack.toolkit.text import describe_lost_text, words

PROMPT_LENGTH = 64
"""The tokens that a trained model reads of a text, unless TEXT.WORDS_NUM is more."""


class Text(NamedTuple):
    words: Tensor
    """B x E x T, zero where a caption has ended."""
    sentence: Tensor
    """B x E."""
    mask: Tensor
    """B x T: 1 for a word and 0 for padding."""


def pad(captions: Sequence[Sequence[int]], length: int) -> tuple[np.ndarray, np.ndarray]:
    """Tokens and their mask. A caption without a known word is read as the one token 0."""
    tokens = np.zeros((len(captions), length), np.int64)
    mask = np.zeros(tokens.shape, np.float32)
    for row, caption in enumerate(captions):
        kept = caption[:length] or [0]
        tokens[row, : len(kept)], mask[row, : len(kept)] = kept, 1
    return tokens, mask


class TextEncoder(Specified, ABC):
    replayable = True
    """Whether it reads no value back, so that a step around it can be a CUDA graph."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.dimension: int = spec["dimension"]

    @abstractmethod
    def tokenise(self, text: str) -> list[int]: ...

    @abstractmethod
    def labels(self, tokens: Sequence[int]) -> list[str]:
        """How each token is written."""

    @abstractmethod
    def unknown(self, text: str) -> list[str]:
        """The words of `text` that it has no token for."""

    @abstractmethod
    def forward(self, tokens: Tensor, mask: Tensor) -> Text: ...

    def knows(self, word: str) -> bool:
        return not self.unknown(word)

    def read(self, captions: Sequence[Sequence[int]], length: int) -> Text:
        device = next(self.parameters()).device
        return self(*(torch.from_numpy(array).to(device) for array in pad(captions, length)))

    def review(self, texts: Sequence[str], length: int) -> list[str]:
        unknown = (word for text in texts for word in self.unknown(text))
        too_long = sum(len(self.tokenise(text)) > length for text in texts)
        return describe_lost_text(unknown, too_long, f"{length} words")


class Vocabulary:
    """Word 0 is padding. Unknown words are dropped, as in the original."""

    def __init__(self, known: Sequence[str]) -> None:
        self._numbers = {word: number for number, word in enumerate(known)}

    def number(self, word: str) -> int:
        """0 if unknown. The original's vocabularies spell "café" as "caf"."""
        return self._numbers.get(word) or self._numbers.get(
            word.encode("ascii", "ignore").decode(), 0
        )


class RNN_ENCODER(TextEncoder, Recurrent):
    """A bidirectional LSTM or GRU over a vocabulary of its own."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.vocabulary = Vocabulary(spec["words"])
        self.encoder = nn.Embedding(len(spec["words"]), 300)
        nn.init.uniform_(self.encoder.weight, -0.1, 0.1)
        self.drop = nn.Dropout(0.5)
        cell = {"LSTM": nn.LSTM, "GRU": nn.GRU}[spec["cell"]]
        self.rnn = cell(300, self.dimension // 2, batch_first=True, bidirectional=True)

    def tokenise(self, text: str) -> list[int]:
        return [number for word in words(text) if (number := self.vocabulary.number(word))]

    def labels(self, tokens: Sequence[int]) -> list[str]:
        return [self.spec["words"][token] for token in tokens]

    def unknown(self, text: str) -> list[str]:
        return [word for word in words(text) if not self.vocabulary.number(word)]

    def forward(self, tokens: Tensor, mask: Tensor) -> Text:
        ahead, back, last = both_ways(self.rnn, self.drop(self.encoder(tokens)), mask)
        sentence = torch.cat([last, back[:, 0]], 1)
        return Text(torch.cat([ahead, back], 2).mT * mask[:, None], sentence, mask)
