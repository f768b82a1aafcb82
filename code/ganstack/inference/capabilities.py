"""What a model can do. A command asks for one of these, and never for a recipe."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ganstack.data.images.shapes import Shape
from ganstack.data.images.store import PictureStore
from ganstack.data.images.views import View
from ganstack.data.loader import Batch, stream
from ganstack.data.record import Attribute, Dataset, Split
from ganstack.inference.sampler import Rows, Sampler, Trained
from ganstack.metrics.disentanglement import factor_vae, factors_of, mig
from ganstack.metrics.pictures import PictureSet


@dataclass(frozen=True)
class Examples:
    """Real pictures to judge a model on, in the order of their records."""

    split: Split
    pictures: PictureSet

    def batches(self, device: torch.device) -> Iterator[Tensor]:
        """In [-1, 1]."""
        return (chunk.to(device) / 127.5 - 1 for chunk in self.pictures.chunks())


class SelfScoring(Trained):
    """It is judged by figures of its own, at each snapshot and by `ganstack score`.

    `real` is None only if its settings say that it needs no data, and there is none.
    """

    best_by: str
    """The one of its `scores` whose lowest value picks the best snapshot."""
    shape: Shape
    """In which it takes real pictures."""

    @abstractmethod
    def scores(self, real: Examples | None, seed: int) -> dict[str, float]: ...

    @abstractmethod
    def sheet(self, real: Examples | None, seed: int) -> Rows:
        """What it does, for a user to see."""


class OwnData(Trained):
    """It learns from something other than pictures, so it reads DATA_DIR and `score --real` itself.

    The engine holds out some of the records, and judges each snapshot on those.
    """

    best_by: str
    """The one of its `scores` whose lowest value picks the best snapshot."""

    @classmethod
    @abstractmethod
    def read(cls, location: str) -> Dataset:
        """A record for each item, with the item's bytes in place of a picture's."""

    @abstractmethod
    def scores(self, data: Dataset, split: Split) -> dict[str, float]:
        """On a part of what `read` gave."""


class Captioner(Sampler):
    """It can also say what a picture shows: `ganstack caption`."""

    view: View
    """How it has learnt to see pictures."""

    @abstractmethod
    def caption(self, images: Tensor, most_words: int | None = None) -> list[str]:
        """A line of text for each picture."""


class PictureEncoder(Trained):
    """It guesses the latents of pictures for the generator `sampler`, which may be itself:
    `ganstack encode`, and `project --encoder`."""

    sampler: Sampler

    @abstractmethod
    def encode(self, images: Tensor) -> Batch:
        """The part of a latent that it knows."""

    @torch.no_grad()
    def factor_scores(self, real: Examples, seed: int) -> dict[str, float]:
        """MIG and the FactorVAE score of the controls, or else of the whole code.

        Empty unless the pictures have attributes.
        """
        if not (factors := factors_of(real.split.records)).size:
            return {}
        chunks = []
        for latent in map(self.encode, real.batches(self.device)):
            parts = [self.sampler.control_values(latent)] if self.sampler.controls else []
            chunks.append(torch.cat([each.flatten(1) for each in parts or latent.values()], 1))
        codes = torch.cat(chunks).float().cpu().numpy()
        scores = {"MIG": mig(codes, factors)}
        if factors.shape[1] > 1:
            scores["FactorVAE"] = factor_vae(codes, factors, stream(seed, "votes"))
        return scores


class Labeller(Trained):
    """It predicts the attributes of pictures: `ganstack label`."""

    view: View
    groups: Sequence[str]
    """The names of those attributes."""

    @abstractmethod
    def label(self, images: Tensor) -> list[dict[str, Attribute]]: ...


class StyleSampler(Sampler):
    """It draws from a style for each layer: `--mix_styles`, `--truncation_cutoff` and `ppl`.

    The styles follow from the input `z`. An input `styles` takes their place.
    """

    @property
    @abstractmethod
    def size(self) -> int:
        """The side of its pictures."""

    @property
    def slots(self) -> int:
        """How many styles a picture has, from coarse to fine. At 0, it takes no cutoff."""
        return 0

    @abstractmethod
    def styles(self, inputs: Batch) -> Tensor:
        """B x slots x w_dim."""

    def truncated_below(self, inputs: Batch, amount: float, cutoff: int) -> Batch:
        """As `truncated`, but the slots from `cutoff` on keep their styles."""
        return self.crossed(inputs, self.truncated(inputs, amount), slice(cutoff))

    @abstractmethod
    def bands(self) -> dict[str, slice]:
        """The slots of the coarse, the middle and the fine styles, by a label."""

    def crossed(self, inputs: Batch, donor: Batch, slots: slice) -> Batch:
        """`inputs` with the styles of `donor` in these slots."""
        styles = self.styles(inputs).clone()
        styles[:, slots] = self.styles(donor)[:, slots]
        return inputs | {"styles": styles}


def slots_of(sampler: Sampler) -> int:
    """0 for a model without styles."""
    return sampler.slots if isinstance(sampler, StyleSampler) else 0


@dataclass(frozen=True)
class Reading:
    """What a `Classifier` makes of each picture."""

    features: np.ndarray
    """A row for each picture. Pictures of one kind have rows that lie close together."""
    codes: Mapping[str, np.ndarray]
    """The likeliest value of each code that it reads."""


class Classifier(Sampler):
    """It can learn from its own samples to read its `codes` in real ones: `ganstack cluster`."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The side of the pictures that it reads."""

    @property
    @abstractmethod
    def class_count(self) -> int:
        """How many kinds of picture it tells apart."""

    @property
    @abstractmethod
    def has_classifiers(self) -> bool:
        """Whether it can read pictures without further steps."""

    @abstractmethod
    def classify(self, store: PictureStore, steps: int, seed: int) -> Reading:
        """Read the pictures, after learning from `steps` batches of its own samples."""
