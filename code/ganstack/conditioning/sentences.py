"""Sentence embeddings as a generator's condition, in training and in sampling."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ganstack.config.shared import Embeddings
from ganstack.data.images.store import WRITE_CAPTIONS
from ganstack.data.loader import Arrays, Batch, Field, stream
from ganstack.data.record import Split
from ganstack.errors import GanstackError
from ganstack.inference.sampler import Prompt, Sampler, embeddings_of
from ganstack.text import SentenceEncoder, make_encoder, restore_encoder
from ganstack.text.standardise import Standardiser
from ganstack.text.tokens import words
from ganstack.training.context import Context
from ganstack.training.start import Start

log = logging.getLogger(__name__)

TEXT_WEIGHT = "ca_net.fc.weight"
"""In the originals' generators, the weight that reads the embedding."""
_LEAST_COVERAGE = 0.75
_COMPARED_ROWS = 10_000


def is_precomputed(cfg: Embeddings, split: Split) -> bool:
    return cfg.TEXT.ENCODER.lower() == "auto" and split.embeddings(cfg.EMBEDDING_TYPE) is not None


def resolve_condition(ctx: Context[Embeddings], start: Start | None) -> None:
    """Makes GAN.B_CONDITION true or false. A model that is fine-tuned stays what it was."""
    if ctx.cfg["GAN.B_CONDITION"] != "auto":
        return
    if start and not start.is_original:
        conditional = start.config["GAN"]["B_CONDITION"]
    elif not (conditional := ctx.split.has_captions or is_precomputed(ctx.cfg, ctx.split)):
        log.info("The pictures have no captions, so the model trains unconditionally.")
    ctx.resolve({"GAN.B_CONDITION": conditional})


def needs_captions(ctx: Context[Embeddings]) -> bool:
    """For `ctx.pictures`, in a recipe that cannot learn from a picture without text."""
    require_text(ctx)
    return not is_precomputed(ctx.cfg, ctx.split)


def require_text(ctx: Context[Embeddings]) -> None:
    """Refuses data without any captions or embeddings, before long work."""
    if is_precomputed(ctx.cfg, ctx.split):
        return
    if ctx.cfg.EMBEDDING_TYPE == "speech" and ctx.cfg.TEXT.ENCODER.lower() == "auto":
        raise GanstackError(
            f"{ctx.data.location}: EMBEDDING_TYPE is speech, but there is no "
            "train/speech-embeddings.pickle. Add it, or drop that key to train on the captions."
        )
    require_captions(ctx, ctx.split.has_captions)


def require_captions(ctx: Context, present: bool) -> None:
    if not present:
        raise GanstackError(
            f"{ctx.data.location}: this model needs text, but the captions are missing. Put a "
            ".txt file beside each picture, or train without text: --cfg small. "
            f"{WRITE_CAPTIONS}"
        )


class Sentences(Field):
    """The embedding of one random caption of each picture. Resolves TEXT.DIMENSION.

    What we encode is standardised, without which a generator ignores its text. Precomputed
    embeddings stay as they are. `inherited` is the encoder state of a generator that training
    continues from.

    Pictures without a caption share one embedding of their own, so they teach a generator to draw
    and leave the meaning of words alone. If there are any, the part "known" is false for them, and
    a loss that tells captions apart must leave them out.
    """

    def __init__(
        self, ctx: Context[Embeddings], inherited: Mapping[str, Any] | None = None
    ) -> None:
        cfg, split = ctx.cfg, ctx.split
        saved = ctx.memory.get("sentences", {})
        self.encoder_state = saved.get("encoder", inherited)
        self._blank: np.ndarray | None = None
        if self.encoder_state is None and is_precomputed(cfg, split):
            self._use_precomputed(cfg, split)
            some = self._lookup(self._first[:: 1 + len(split) // _COMPARED_ROWS])
            ctx.notice_change("embeddings", hashlib.sha256(some.tobytes()).hexdigest())
        elif self.encoder_state is None and saved:
            raise GanstackError(
                "This run was trained on precomputed embeddings and cannot change its encoder. "
                "Resume it with TEXT.ENCODER auto, on data that has the embeddings pickle."
            )
        else:
            self._use_encoder(ctx)
        saved = ctx.remember("sentences", self._fit)
        self._standardiser = None
        if self.encoder_state is not None:
            self._standardiser = Standardiser(
                *(saved[n].to(ctx.device) for n in ("mean", "matrix"))
            )
        dimension = self._lookup(self._first[:1]).shape[1]
        ctx.resolve({"TEXT.DIMENSION": dimension})
        if not self._counts.all():
            # Not zeros: a network that normalises its condition would magnify rounding errors.
            blank = stream(0, "no caption").standard_normal((1, dimension), np.float32)
            self._blank = self.raw(torch.from_numpy(blank).to(ctx.device)).cpu().numpy()
            log.warning(
                "%s of the %s training pictures have no caption. They train too, but teach no "
                "words. %s",
                *(f"{np.sum(self._counts == 0):,}", f"{len(split):,}", WRITE_CAPTIONS),
            )

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        counts = self._counts[indices]
        numbers = self._first[indices] + rng.integers(counts.clip(min=1))
        rows = np.array(self._lookup(numbers), np.float32)
        if self._blank is None:
            return {"": rows}
        rows[counts == 0] = self._blank
        return {"": rows, "known": counts > 0}

    def finish(self, tensors: Batch) -> Batch:
        if self._standardiser is None:
            return tensors
        return tensors | {"": self._standardiser.apply(tensors[""])}

    def raw(self, embeddings: Tensor) -> Tensor:
        """The embeddings of a batch as the encoder gave them, which is how a sampler takes them."""
        return self._standardiser.undo(embeddings) if self._standardiser else embeddings

    def fold_into(self, linear: nn.Module) -> None:
        """Make a linear layer that learned on this field take raw embeddings."""
        if self._standardiser:
            self._standardiser.fold_into(linear)

    def unfold_from(self, linear: nn.Module) -> None:
        if self._standardiser:
            self._standardiser.unfold_from(linear)

    def _use_precomputed(self, cfg: Embeddings, split: Split) -> None:
        table = split.embeddings(cfg.EMBEDDING_TYPE)
        assert table is not None
        each = table.shape[1]
        log.info("Text: the precomputed %s embeddings, %d a picture.", cfg.EMBEDDING_TYPE, each)
        self._first = np.array([record.row for record in split.records]) * each
        self._counts = np.full(len(split), each)
        self._lookup = lambda numbers: table[numbers // each, numbers % each]

    def _use_encoder(self, ctx: Context[Embeddings]) -> None:
        records = ctx.split.records
        require_captions(ctx, ctx.split.has_captions)
        captions = [caption for record in records for caption in record.captions]
        if self.encoder_state is None:
            encoder = make_encoder(ctx.cfg.TEXT.ENCODER, captions, ctx.device)
        else:
            encoder = restore_encoder(self.encoder_state, ctx.device)
            own = self.encoder_state.get("name", "words")
            if own == "words":
                check_coverage(ctx, set(self.encoder_state["features"]).__contains__)
            if Path(ctx.cfg.TEXT.ENCODER).name.lower() not in ("auto", Path(own).name.lower()):
                log.warning("The generator has learned from the encoder %s, and keeps it.", own)
                ctx.resolve({"TEXT.ENCODER": own})
        if not encoder.dimension:
            raise GanstackError(f"{ctx.data.location}: the captions hold no words.")
        self.encoder_state = encoder.state()
        self._counts = np.array([len(record.captions) for record in records])
        self._first = np.where(self._counts, np.cumsum(self._counts) - self._counts, 0)
        self._lookup = encoder.lookup(captions)

    def _fit(self) -> dict[str, Any]:
        if self.encoder_state is None:
            return {"encoder": None}
        known = self._counts > 0
        fitted = Standardiser.fit(self._lookup, self._first[known], self._counts[known])
        return {"encoder": self.encoder_state, "mean": fitted.mean, "matrix": fitted.matrix}


def mismatches(batch: Batch, wrong: Tensor, fake: Tensor, rows: Tensor | slice) -> Tensor:
    """The logits to teach as `wrong`, for pictures that were paired with the captions of `rows`.

    No picture contradicts a missing caption. Its fake stands in, which keeps the loss in balance.
    """
    known = batch.get("embedding.known")
    return wrong if known is None else torch.where(known[rows], wrong, fake[rows])


class SentenceSampler(Sampler):
    """A sampler with the input `embedding`. Its asset `encoder` is None if that was precomputed."""

    def __init__(self, cfg: Embeddings, assets: Mapping[str, Any]) -> None:
        super().__init__(cfg, assets)
        self.takes = "text" if assets.get("encoder") else "embedding"

    @classmethod
    def holding(cls, cfg: Embeddings, start: Start) -> Self:
        """With a `.pth` file as its `generator`, and the encoder that the file or `cfg` names."""
        encoder, name = start.assets.get("encoder"), cfg.TEXT.ENCODER
        if encoder is None and name.lower() not in ("auto", "words"):
            encoder = {"kind": "pretrained", "name": name, "revision": None, "reading": None}
        if (encoder or start.assets) and TEXT_WEIGHT in start.state:
            cfg = cfg.replace({"TEXT.DIMENSION": start.state[TEXT_WEIGHT].shape[1]})
        sampler = cls(cfg, {"encoder": encoder})
        start.load(sampler.get_submodule("generator"))
        return sampler

    @cached_property
    def encoder(self) -> SentenceEncoder:
        return restore_encoder(self.assets["encoder"], self.device)

    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        if self.takes == "nothing":
            return {}
        rows = embeddings_of(self, prompts, lambda texts: self.encoder.encode(texts))
        return {"embedding": torch.from_numpy(rows).float()}

    def review(self, prompts: Sequence[Prompt]) -> list[str]:
        texts = [prompt.text for prompt in prompts if prompt.embedding is None]
        return self.encoder.review(texts) if texts and self.takes == "text" else []


def all_prompts(sampler: Sampler, split: Split) -> list[list[Prompt]]:
    """Every caption, or precomputed embedding, of every record: what evaluation draws."""
    if sampler.takes == "text":
        if lacking := [record.key for record in split.records if not record.captions]:
            raise GanstackError(
                f"{len(lacking)} of the {split.name} pictures have no caption, such as "
                f"{lacking[0]}. Add their captions, or take them out of the split. {WRITE_CAPTIONS}"
            )
        return [[Prompt(text) for text in record.captions] for record in split.records]
    table = split.embeddings(kind := sampler.cfg["EMBEDDING_TYPE"])
    if table is None:
        raise GanstackError(
            f"The data's {split.name} split has no {kind} embeddings pickle, "
            "and this generator was trained on those. Add the pickle, or name the generator's "
            "encoder with TEXT.ENCODER."
        )
    return [[Prompt(embedding=row) for row in table[record.row]] for record in split.records]


def count_terms(ctx: Context, terms_in: Callable[[str], list[str]] = words) -> Counter[str]:
    """Over the training captions, for a recipe that has a vocabulary of its own."""
    captions = (text for record in ctx.split.records for text in record.captions)
    if not (counts := Counter(term for text in captions for term in terms_in(text))):
        raise GanstackError(f"{ctx.data.location}: the captions hold no words.")
    return counts


def check_coverage(ctx: Context, knows: Callable[[str], bool]) -> None:
    """For a vocabulary that came with earlier weights, and so may be that of other captions."""
    if ctx.resumed:  # It has been told.
        return
    counts = count_terms(ctx)
    share = sum(count for word, count in counts.items() if knows(word)) / counts.total()
    if share < _LEAST_COVERAGE:
        log.warning(
            "The weights to start from know only %d%% of the words in these captions, and cannot "
            "learn the others.",
            100 * share,
        )
