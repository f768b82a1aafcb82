"""The figures of `benchmarks.quality`: pictures against the photos of a test split."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import product
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from benchmarks.subjects import SEED, Copies, Photos, Samples, Subject, shuffled
from ganstack.caches import cache_entry
from ganstack.data.loader import stream
from ganstack.data.record import Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import MIN_TO_HOLD_OUT, hold_out
from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.inference.sampler import Sampler, prompts_from
from ganstack.metrics.diversity import diversity
from ganstack.metrics.fid import fid
from ganstack.metrics.kid import kid
from ganstack.metrics.networks.network import Network
from ganstack.metrics.pictures import CHUNK
from ganstack.metrics.precision_recall import precision, recall
from ganstack.metrics.scorer import REPEATS
from ganstack.metrics.text_match import Caption, caption_pool, distractors_in, r_precision
from ganstack.progress import counted
from ganstack.recipes.scoring_networks import open_network
from ganstack.runtime.numerics import frozen_type

FIGURES = ("kid", "spread", "grid", "fid", "copies", "r_precision")
"""The methods of `Yardstick`, cheapest first. Each gives a value under its own name."""
OF_TEST_PHOTOS = ("grid", "copies", "r_precision")
"""The others compare with the test photos."""

_MOST_TEST = 1000
_COPIES = 300


class Framing(StrEnum):
    CROP = "crop"
    STRETCH = "stretch"


@dataclass(frozen=True)
class Method:
    """The networks, by the names that `ganstack score` takes, and how many pictures they see."""

    inception: str = "timm/inception_v3.tv_in1k"
    features: str = "facebook/dinov2-small@224"
    searcher: str = "facebook/dinov2-small@112"
    matcher: str = "google/siglip-base-patch16-224"
    samples: int = 500
    matched: int = 1000
    photos: int = 0
    framing: Framing = Framing.CROP

    def networks_of(self, figure: str) -> list[str]:
        others = {"fid": self.inception, "copies": self.searcher, "r_precision": self.matcher}
        return [] if figure == "grid" else [others.get(figure, self.features)]


class Yardstick:
    def __init__(self, data: str, size: int, method: Method, device: torch.device) -> None:
        dataset = open_dataset(data)
        train, test = hold_out(dataset, SEED)
        if "test" in dataset.splits:
            train, test = dataset.splits["train"], dataset.splits["test"]
        train, self._split = _captioned(train), _captioned(test or Split("test", ()))
        self._split = replace(self._split, records=self._split.records[: method.photos or None])
        if not (train and self._split):
            raise GanstackError(
                f"{data}: the measure needs captions, and a test split or {MIN_TO_HOLD_OUT} "
                "pictures to hold some out of."
            )
        self._size, self._method, self._device = size, method, device
        # A GPU has no need to trade exactness for speed here.
        self._type = frozen_type("auto", device) if device.type == "cpu" else torch.float32
        self._networks: dict[str, Network] = {}
        stretch = method.framing == Framing.STRETCH
        self.train, self.test = (Photos(s, size, stretch) for s in (train, self._split))
        self.copied = Copies(train, size, stretch)

    def protocol(self) -> dict[str, Any]:
        """Figures compare only where this is the same."""
        counts = {"training_photos": self.train.count, "test_photos": self.test.count}
        return {**counts, "size": self._size, **asdict(self._method)}

    def samples_of(self, sampler: Sampler) -> Samples:
        """For the test photos' captions in turn."""
        count = max(2 * self.test.count, self._method.samples, self._method.matched)
        rows = [number % self.test.count for number in range(count)]
        prompts = prompts_from(sampler.to(self._device), self._split, rows, SEED)
        samples = Samples(sampler, prompts, self._size, "samples")
        if sampler.takes != "nothing":
            owns = (self._split.records[row].captions for row in rows)
            samples.captions = [Caption(p.text, own) for p, own in zip(prompts, owns, strict=True)]
        return samples

    def fid(self, subject: Subject) -> dict[str, float]:
        see = partial(self._see, self._method.inception)
        return {"fid": fid(see(subject, 2 * self.test.count), see(self.test, self.test.count))}

    def kid(self, subject: Subject) -> dict[str, float]:
        sets = self.features(subject), self.features(self.test)
        return {"kid": kid(*sets)[0], "precision": precision(*sets), "recall": recall(*sets)}

    def spread(self, subject: Subject) -> dict[str, float]:
        """How far the samples of one caption differ, where two test photos have 1."""
        if isinstance(subject, Samples) and subject.captions:
            some = subject.prompts[: max(2, self._method.samples // (4 * REPEATS))]
            prompts = [prompt for prompt in some for _ in range(REPEATS)]
            repeats = Samples(subject.sampler, prompts, self._size, "repeats")
            groups = self._see(self._method.features, repeats, repeats.count).split(REPEATS)
        else:
            groups = [self.features(subject)]
        return {"spread": diversity(groups, self.features(self.test))}

    def grid(self, subject: Subject) -> dict[str, float]:
        parts = _chunks(min(self._method.samples, subject.count))
        power = sum(self._of(subject, rows, "power", spectrum) for rows in parts)
        return {"grid": grid_strength(power)}

    def copies(self, subject: Subject) -> dict[str, list[float]]:
        """Distances to the nearest training photo: the least, the 5th percentile and the median.

        The training photos stand for a model that copies, so they are moved as training does.
        """
        see, most = partial(self._see, self._method.searcher), self._method.samples
        seen = see(self.copied, _COPIES) if subject is self.train else see(subject, most)
        nearest = torch.cdist(seen, see(self.train, self.train.count)).amin(1)
        return {"copies": nearest.quantile(torch.tensor([0, 0.05, 0.5])).tolist()}

    def r_precision(self, subject: Subject) -> dict[str, float | None]:
        if not (captions := subject.captions[: self._method.matched]):
            return {"r_precision": None}
        pool = caption_pool(captions, self.test.captions)
        texts = dict(zip(pool, self._read(pool), strict=True))
        seen = self._see(self._method.matcher, subject, len(captions))
        rng, distractors = stream(SEED, "distractors"), distractors_in(pool, captions)
        return {"r_precision": r_precision(seen, captions, texts, distractors, rng)}

    def features(self, subject: Subject) -> Tensor:
        most = _MOST_TEST if subject is self.test else self._method.samples
        return self._see(self._method.features, subject, most)

    def _see(self, name: str, subject: Subject, most: int) -> Tensor:
        network = self._network(name)

        def features(pixels: Tensor) -> Tensor:
            pixels = pixels.to(self._device, memory_format=torch.channels_last)
            return network.see(pixels)["features"]

        parts = counted(_chunks(min(most, subject.count)), f"Looking through {network.label}")
        run, what = partial(self._run, features), self._identity(network)
        return torch.cat([self._of(subject, rows, what, run) for rows in parts])

    def _read(self, texts: Sequence[str]) -> Tensor:
        network = self._network(self._method.matcher)
        if not network.read:
            raise GanstackError(f"{network.name} cannot read text. Give a CLIP or SigLIP model.")
        what, rows = self._identity(network), []
        for part in counted(_chunks(len(texts)), "Reading captions"):
            some = texts[part.start : part.stop]
            rows.append(_cached(f"{what} {some!r}", partial(self._run, network.read, some)))
        return torch.cat(rows)

    def _of(
        self, subject: Subject, rows: range, what: str, compute: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Photos are cached a chunk at a time, so a command that is stopped loses nothing."""
        if digest := subject.digest(rows):
            return _cached(f"{what} {digest}", lambda: compute(subject.pixels(rows)))
        return compute(subject.pixels(rows))

    @torch.no_grad()
    def _run(self, network: Callable[[Any], Tensor], inputs: Any) -> Tensor:
        with torch.autocast("cpu", enabled=self._type == torch.bfloat16):
            return network(inputs).float().cpu().contiguous()

    def _network(self, name: str) -> Network:
        if name not in self._networks:
            self._networks[name] = open_network(name, self._device)
        return self._networks[name]

    def _identity(self, network: Network) -> str:
        return f"{network.weights} {network.resizing} {network.normalising} {self._type}"


def spectrum(pictures: Tensor) -> Tensor:
    """The power of their brightness at each frequency, summed over the pictures."""
    return torch.fft.fft2(pictures.float().mean(1)).abs().square().sum(0)


def grid_strength(power: Tensor) -> float:
    """The power at periods of 2 and 4 pixels, over that of the frequencies nearby. Even is 1."""
    half, quarter = len(power) // 2, len(power) // 4
    ratios = []
    for first, second in product((0, quarter, half), repeat=2):
        if first or second:
            # On an axis only the axis compares: a picture's own edges put power all along it.
            rows, columns = (slice(at - 3, at + 4) if at else 0 for at in (first, second))
            ratios.append(power[first, second] / power[rows, columns].median())
    return float(torch.stack(ratios).log().mean().exp())


def _captioned(split: Split) -> Split:
    return shuffled(replace(split, records=[record for record in split.records if record.captions]))


def _chunks(count: int) -> list[range]:
    return [range(count)[first : first + CHUNK] for first in range(0, count, CHUNK)]


def _cached(identity: str, compute: Callable[[], Tensor]) -> Tensor:
    path = cache_entry("quality", hashlib.sha256(identity.encode()).hexdigest())
    if not path.exists():
        content = safetensors.torch.save({"": compute().contiguous()})
        with atomic(path) as partial_file:
            partial_file.write_bytes(content)
    return safetensors.torch.load(path.read_bytes())[""]
