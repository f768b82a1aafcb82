"""The yardstick of time_to_quality.py: models against the photos of a test split."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ganstack.data.loader import stream
from ganstack.data.pictures import PictureOptions, Pictures, View, prepare
from ganstack.data.record import Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import MIN_TO_HOLD_OUT, hold_out
from ganstack.engine.score_samples import samples_of
from ganstack.errors import GanstackError
from ganstack.metrics.features import cached_features
from ganstack.metrics.kid import kid
from ganstack.metrics.loading import load_network
from ganstack.metrics.pictures import CHUNK, PictureSet, choose, stored
from ganstack.metrics.scorer import Scorer
from ganstack.recipes.loading import load_trained
from ganstack.sheets import to_levels

FEATURES = "facebook/dinov2-small@112"
MATCHER = "google/siglip-base-patch16-224"
SAMPLES = 300
_MOST_TEST, _MOST_TRAIN = 1000, 10_000
_SEED = 0


def grid_strength(pictures: Tensor) -> float:
    """The power at periods of 2 and 4 pixels, over that of the frequencies nearby. Even is 1."""
    power = torch.fft.fft2(pictures.float().mean(1)).abs().square().mean(0)
    half, quarter = len(power) // 2, len(power) // 4
    ratios = []
    for first, second in product((0, quarter, half), repeat=2):
        if first or second:
            # On an axis only the axis compares: a picture's own edges put power all along it.
            rows, columns = (slice(at - 3, at + 4) if at else 0 for at in (first, second))
            ratios.append(power[first, second] / power[rows, columns].median())
    return float(torch.stack(ratios).log().mean().exp())


class Yardstick:
    def __init__(self, data: str, size: int, device: torch.device) -> None:
        self._data, self._size, self._device = open_dataset(data), size, device
        self._train, validation = hold_out(self._data, _SEED)
        test = self._data.splits.get("test") or validation
        if not (test and test.has_captions):
            raise GanstackError(
                f"{data}: the measure needs captions, and a test split or {MIN_TO_HOLD_OUT} "
                "pictures to hold some out of."
            )
        self._test = self._some(test, _MOST_TEST)
        self._features = load_network(FEATURES, device)
        self._scorer = Scorer(self._photos(self._test), self._features, None, _SEED)

    def quality(self, model: Path) -> dict[str, float]:
        """KID, and how far the samples of one prompt differ, where two real photos have 1."""
        samples, repeats = self._samples(model)
        spread = "caption_diversity" if repeats else "diversity"  # No text is one prompt.
        result = self._scorer.score(["kid", spread], samples, repeats)
        return {"kid": result["kid"], "spread": result[spread]}

    def kid_of_training_photos(self) -> float:
        return kid(self._seen(self._some(self._train, _MOST_TEST)), self._seen(self._test))[0]

    def r_precision(self, model: Path) -> dict[str, float]:
        result = self._matching.score(["r_precision"], self._samples(model)[0])
        return {name: result[name] for name in ("r_precision", "r_precision_real")}

    def nearest_training_photo(self, model: Path) -> dict[str, list[float]]:
        """The least distance, the 5th percentile and the median.

        They are of the samples, the test photos, and what a model that copied would draw.
        """
        train = self._some(self._train, _MOST_TRAIN)
        sets = {"nearest": self._samples(model)[0], "nearest_copy": self._copies(train)}
        seen = {name: cached_features(pictures, self._features) for name, pictures in sets.items()}
        seen["nearest_real"] = self._seen(self._test)
        photos, shares = self._seen(train), torch.tensor([0, 0.05, 0.5])
        return {
            name: torch.cdist(features, photos).amin(1).quantile(shares).tolist()
            for name, features in seen.items()
        }

    def checkerboard(self, model: Path) -> dict[str, float]:
        sets = {"grid": self._samples(model)[0], "grid_real": self._photos(self._test)}
        return {name: grid_strength(torch.cat([*each.chunks()])) for name, each in sets.items()}

    @cached_property
    def _matching(self) -> Scorer:
        """A part of the test split will do for its own R-precision, which is dear."""
        part = replace(self._test, records=self._test.records[:: len(self._test) // 100 or 1])
        return Scorer(self._photos(part), None, load_network(MATCHER, self._device), _SEED)

    def _samples(self, model: Path) -> tuple[PictureSet, PictureSet | None]:
        sets = samples_of(load_trained(model).to(self._device), self._test, SAMPLES, _SEED, {})
        if (size := sets[0].size) != self._size:
            raise GanstackError(f"{model} draws {size} px. Repeat the command with --size {size}.")
        return sets

    def _copies(self, split: Split) -> PictureSet:
        """Photos zoomed, cropped and mirrored: as far as any recipe's training moves them."""
        some = self._some(split, SAMPLES)
        _, [store] = prepare(some, [View(self._size)], PictureOptions(cache=False))
        field = Pictures(store)
        read = field.read(np.arange(len(some)), stream(_SEED, "copies"))
        crops = field.finish({name: torch.from_numpy(array) for name, array in read.items()})[""]
        return PictureSet(len(some), self._size, lambda: iter(to_levels(crops).split(CHUNK)), {})

    def _some(self, split: Split, most: int) -> Split:
        return choose(self._data, split, most, _SEED, skip_bad=True)

    def _photos(self, split: Split) -> PictureSet:
        return stored(self._data, split, self._size, _SEED, PictureOptions())

    def _seen(self, split: Split) -> Tensor:
        return cached_features(self._photos(split), self._features)
