"""The token features of a Hugging Face model, in place of the RNN."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.recipes.damsm.text import Text, TextEncoder
from ganstack.toolkit.nn import Spec
from ganstack.toolkit.text import TextModel, loading_encoder, token_limit


class FrozenModel:
    """Not a module, so that files hold its pinned name and not its weights."""

    def __init__(self, name: str, revision: str | None) -> None:
        with loading_encoder(name):
            source = TextModel.pinned(name, revision)
            model, self.tokeniser = source.open()
        self.name, self.revision = source.name, source.revision
        self._model = getattr(model, "text_model", model).float().eval()
        self.width: int = self._model.config.hidden_size

        # What the model expects around a text, such as [CLS] and [SEP].
        bare, framed = self.tokenise("a"), self.tokeniser("a")["input_ids"]
        start = framed.index(bare[0])
        self._before, self._after = framed[:start], framed[start + len(bare) :]
        self.room = token_limit(self.tokeniser, model.config) - len(framed) + len(bare)
        """The most tokens that it can read."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def tokenise(self, text: str) -> list[int]:
        return self.tokeniser(text, add_special_tokens=False, verbose=False)["input_ids"]

    @torch.no_grad()
    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """B x T x width, each token normalised, since models differ widely in scale."""
        lengths = mask.sum(1).long().tolist()
        framed = [
            tokens.new_tensor([*self._before, *row[:length], *self._after])
            for row, length in zip(tokens.tolist(), lengths, strict=True)
        ]
        ids = nn.utils.rnn.pad_sequence(framed, batch_first=True)
        seen = nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in framed], batch_first=True)
        states = self._model.to(ids.device)(input_ids=ids, attention_mask=seen).last_hidden_state
        states = F.layer_norm(states[:, len(self._before) :][:, : max(lengths)], [self.width])
        return F.pad(states, (0, 0, 0, tokens.shape[1] - max(lengths)))


class PretrainedTokens(TextEncoder):
    """Only two linear maps train: one for each token, and one for their mean."""

    replayable = False

    def __init__(self, spec: Spec) -> None:
        frozen = FrozenModel(spec["name"], spec["revision"])
        super().__init__({**spec, "name": frozen.name, "revision": frozen.revision})
        self.frozen = frozen
        self.to_word = nn.Linear(frozen.width, self.dimension)
        self.to_sentence = nn.Linear(frozen.width, self.dimension)

    def tokenise(self, text: str) -> list[int]:
        return self.frozen.tokenise(text)

    def labels(self, tokens: Sequence[int]) -> list[str]:
        return [self.frozen.tokeniser.decode([token]).strip() for token in tokens]

    def unknown(self, text: str) -> list[str]:
        unknown = self.frozen.tokeniser.unk_token_id
        return [word for word in text.split() if unknown in self.tokenise(word)]

    def review(self, texts: Sequence[str], length: int) -> list[str]:
        return super().review(texts, min(length, self.frozen.room))

    def forward(self, tokens: Tensor, mask: Tensor) -> Text:
        if mask.shape[1] > self.frozen.room:
            mask = F.pad(mask[:, : self.frozen.room], (0, mask.shape[1] - self.frozen.room))
        features = self.frozen.features(tokens, mask) * mask[..., None]
        # Bounded as an RNN's outputs are, since both attentions take raw dot products.
        words = self.to_word(features).tanh().mT * mask[:, None]
        sentence = self.to_sentence(features.sum(1) / mask.sum(1, keepdim=True)).tanh()
        return Text(words, sentence, mask)
