"""The yardstick of time_to_quality.py: models against the photos of a test split."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from ganstack.data.pictures import PictureOptions
from ganstack.data.record import Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import hold_out
from ganstack.engine.score_samples import samples_of
from ganstack.metrics.features import cached_features, look
from ganstack.metrics.kid import kid
from ganstack.metrics.loading import load_network
from ganstack.metrics.pictures import PictureSet, choose, stored
from ganstack.metrics.scorer import Scorer
from ganstack.recipes.loading import load_trained

FEATURES = "facebook/dinov2-small@112"
MATCHER = "google/siglip-base-patch16-224"
SAMPLES = 300
_MOST_TEST, _MOST_TRAIN = 1000, 10_000
_SEED = 0


class Yardstick:
    def __init__(
        self, data: str, size: int, device: torch.device, features: str = FEATURES
    ) -> None:
        self._data, self._size, self._device = open_dataset(data), size, device
        self._train, test = hold_out(self._data, _SEED)
        self._test = self._some(test, _MOST_TEST)
        self._features = load_network(features, device)
        self._scorer = Scorer(self._photos(self._test), self._features, None, _SEED)

    def quality(self, model: Path) -> dict[str, float]:
        """KID, and how far the samples of one prompt differ, where two real photos have 1."""
        result = self._scorer.score(["kid", "caption_diversity"], *self._samples(model))
        return {"kid": result["kid"], "spread": result["caption_diversity"]}

    def kid_of_training_photos(self) -> float:
        """What a perfect model of the training split would score."""
        return kid(self._seen(self._some(self._train, _MOST_TEST)), self._seen(self._test))[0]

    def r_precision(self, model: Path) -> dict[str, float]:
        result = self._matching.score(["r_precision"], self._samples(model)[0])
        return {name: result[name] for name in ("r_precision", "r_precision_real")}

    def nearest_training_photo(self, model: Path) -> dict[str, list[float]]:
        """The least distance, the 5th percentile and the median. A copy would lie near 0."""
        train = self._seen(self._some(self._train, _MOST_TRAIN))
        drawn = look(self._samples(model)[0], [self._features])[self._features]["features"]
        shares = torch.tensor([0, 0.05, 0.5])
        return {
            name: torch.cdist(features, train).amin(1).quantile(shares).tolist()
            for name, features in (("nearest", drawn), ("nearest_real", self._seen(self._test)))
        }

    @cached_property
    def _matching(self) -> Scorer:
        """A part of the test split will do for its own R-precision, which is dear."""
        part = replace(self._test, records=self._test.records[:: len(self._test) // 100 or 1])
        return Scorer(self._photos(part), None, load_network(MATCHER, self._device), _SEED)

    def _samples(self, model: Path) -> tuple[PictureSet, PictureSet | None]:
        return samples_of(load_trained(model).to(self._device), self._test, SAMPLES, _SEED, {})

    def _some(self, split: Split, most: int) -> Split:
        return choose(self._data, split, most, _SEED, skip_bad=True)

    def _photos(self, split: Split) -> PictureSet:
        return stored(self._data, split, self._size, _SEED, PictureOptions())

    def _seen(self, split: Split) -> Tensor:
        return cached_features(self._photos(split), self._features)
