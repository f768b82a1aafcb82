"""The two encoders, the decoder that both feed, and the discriminator of their codes."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ganstack.recipes.cycle.words import MARKS, Vocabulary
from ganstack.recipes.stackgan1.networks import encoder_widths
from ganstack.toolkit.losses import kl_to_normal
from ganstack.toolkit.nn import Conditioning, Encoder, Recurrent, Spec, both_ways, leaky

_GLIMPSES = 9


class Encoded(NamedTuple):
    """A caption or a picture, as the decoder and the generator take it."""

    code: Tensor
    mu: Tensor
    logvar: Tensor
    state: Tensor
    """What the code was made from."""
    memory: Tensor
    """B x T x C, for the decoder to attend to."""
    mask: Tensor
    """B x T: 0 where that is padding."""

    def kl(self) -> Tensor:
        return kl_to_normal(self.mu, self.logvar)


class CodeHead(Conditioning):
    def __init__(self, size: int) -> None:
        super().__init__(size, size, gated=False)
        self.activation = nn.LeakyReLU(0.01)


class _Reader(Recurrent):
    def __init__(self, words: Spec, size: int, bidirectional: bool) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(words)
        self.embedding = nn.Embedding(len(words["words"]) + MARKS, words["size"])
        self.embedding.requires_grad_(not words["frozen"])
        self.rnn = nn.GRU(words["size"], size, batch_first=True, bidirectional=bidirectional)


class TextEncoder(_Reader):
    def __init__(self, words: Spec, size: int) -> None:
        super().__init__(words, size, bidirectional=True)
        self.head = CodeHead(size)

    def forward(self, tokens: Tensor, eps: Tensor | None = None) -> Encoded:
        mask = (tokens != self.vocabulary.pad).float()
        ahead, back, last = both_ways(self.rnn, self.embedding(tokens), mask)
        code, mu, logvar = self.head(last, eps)
        return Encoded(code, mu, logvar, last, ahead + back, mask)


class ImageEncoder(nn.Module):
    def __init__(self, picture_size: int, width: int, size: int) -> None:
        super().__init__()
        widths = encoder_widths(picture_size, width)
        self.trunk = nn.Sequential(Encoder(widths), nn.MaxPool2d(2), nn.Flatten())
        self.state = nn.Linear(4 * widths[-1], size)
        self.glimpses = nn.Linear(4 * widths[-1], _GLIMPSES * size)
        self.head = CodeHead(size)

    def forward(self, images: Tensor, eps: Tensor | None = None) -> Encoded:
        features = self.trunk(images)
        state, memory = self.state(features), self.glimpses(features).unflatten(1, (_GLIMPSES, -1))
        code, mu, logvar = self.head(state, eps)
        return Encoded(code, mu, logvar, state, memory, torch.ones_like(memory[..., 0]))


class TextDecoder(_Reader):
    """A GRU that starts from a code, with Luong's "general" attention."""

    def __init__(self, words: Spec, size: int) -> None:
        super().__init__(words, size, bidirectional=False)
        self.keys = nn.Linear(size, size, bias=False)
        self.out = nn.Sequential(
            nn.Linear(2 * size, size), nn.Tanh(), nn.Linear(size, self.embedding.num_embeddings)
        )

    def forward(self, tokens: Tensor, hidden: Tensor, source: Encoded) -> tuple[Tensor, Tensor]:
        """Logits for the word after each of `tokens`, and the state to go on from."""
        states, last = self.rnn(self.embedding(tokens), hidden[None].float().contiguous())
        scores = states @ self.keys(source.memory).mT + source.mask.log()[:, None]
        return self.out(torch.cat([states, scores.softmax(2) @ source.memory], 2)), last[0]

    def error(self, tokens: Tensor, source: Encoded) -> Tensor:
        """The mean cross-entropy of each word and the end, given the true words before it."""
        logits, _ = self(tokens[:, :-1], source.code, source)
        targets = tokens[:, 1:].flatten()
        return cross_entropy(
            logits.flatten(0, 1).float(), targets, ignore_index=self.vocabulary.pad
        )

    def write(self, source: Encoded, most_words: int | None = None) -> list[str]:
        """Greedily, and with at least one word."""
        vocabulary, hidden = self.vocabulary, source.code
        tokens = torch.full((len(hidden), 1), vocabulary.start, device=hidden.device)
        for written in range(min(most_words or vocabulary.length, vocabulary.length)):
            logits, hidden = self(tokens[:, -1:], hidden, source)
            logits[..., [vocabulary.start, vocabulary.pad, vocabulary.unknown]] = -torch.inf
            if not written:
                logits[..., vocabulary.end] = -torch.inf
            tokens = torch.cat([tokens, logits.argmax(2)], 1)
        return [vocabulary.decode(row) for row in tokens.tolist()]


class LatentD(nn.Sequential):
    """A logit for "this state came from a picture, not from text"."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        for before, after in pairwise([size, width, width, width]):
            self.extend([nn.Linear(before, after), leaky()])
        self.append(nn.Linear(width, 1))
