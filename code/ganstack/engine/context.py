"""What the engine offers a trainer, and the state that it keeps for it."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn import Parameter
from torch.optim import Optimizer

from ganstack.config import Config
from ganstack.data.loader import Batch, Field, Loader
from ganstack.data.pictures import PictureOptions, PictureStore, View, prepare
from ganstack.data.record import Dataset
from ganstack.data.splits import hold_out
from ganstack.data.store import problems_in
from ganstack.engine.average import Average, Network
from ganstack.engine.updates import Rate, Update, adam
from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

# The same for every run, so that their scores compare and their caches are shared.
_SPLIT_SEED = 0

Json = TypeVar("Json")


@dataclass
class Tally:
    """How far one phase has come."""

    steps: int = 0
    seconds: float = 0.0


class Context:
    """A trainer registers its networks and updates here, and the engine saves and restores them."""

    def __init__(
        self,
        cfg: Config,
        data: Dataset,
        device: torch.device,
        memory: Mapping[str, Any] | None = None,
        earlier: Path | None = None,
    ) -> None:
        self.cfg, self.data, self.device = cfg, data, device
        self.earlier = earlier
        """The model file that the recipe's prerequisite left, if it has one."""
        self.split, self.scoring_split = hold_out(data, _SPLIT_SEED)
        self.memory = dict(memory or {})
        self.tallies: dict[str, Tally] = {}
        self.networks: dict[str, nn.Module] = {}
        self.averages: dict[str, Average] = {}
        self.updates: dict[str, Update] = {}
        self._frozen_during: dict[str, list[Parameter]] = {}

    @property
    def step(self) -> int:
        """Steps done, over all phases."""
        return sum(tally.steps for tally in self.tallies.values())

    @property
    def steps_per_epoch(self) -> int:
        return len(self.split) // self.cfg.TRAIN.BATCH_SIZE

    @property
    def epoch(self) -> int:
        """Whole epochs done."""
        return self.step // self.steps_per_epoch

    def pictures(self, *views: View, needs_captions: bool = False) -> list[PictureStore]:
        """Check and cache the training pictures. `split` then holds only the usable records."""
        problems = list(self.data.problems)
        if self.scoring_split and "test" not in self.data.splits:
            problems += problems_in(
                self.scoring_split, self.cfg.WORKERS, needs_captions=needs_captions
            )
        self.split, stores = prepare(
            self.split,
            views,
            picture_options(self.cfg),
            needs_captions=needs_captions,
            problems=problems,
        )
        self._fit_batch()
        digest = hashlib.sha256("\n".join(r.key for r in self.split.records).encode()).hexdigest()
        if self.memory.get("pictures", digest) != digest:
            log.warning("The training pictures have changed since the checkpoint.")
        self.memory["pictures"] = digest
        return stores

    def remember(self, name: str, make: Callable[[], Json]) -> Json:
        """Plain values or tensors, such as a vocabulary: made once, then from the checkpoint."""
        if name not in self.memory:
            self.memory[name] = make()
        return self.memory[name]

    def network(self, name: str, network: Network) -> Network:
        self.networks[name] = network.to(self.device)
        return network

    def average(self, name: str) -> Average:
        """Follow a registered network with a moving average, which moves after every step."""
        settings = self.cfg.TRAIN.EMA
        self.averages[name] = Average(self.networks[name], settings.DECAY, settings.RAMP)
        return self.averages[name]

    def optimise(
        self,
        name: str,
        parameters: Iterable[Parameter],
        rate: Rate,
        method: Callable[[Sequence[Parameter]], Optimizer] = adam,
    ) -> None:
        """Declare the update `name`. Parameters that need no gradient are left out."""
        self.updates[name] = Update(parameters, rate, method)
        everything = {p for update in self.updates.values() for p in update.parameters}
        for other, update in self.updates.items():
            self._frozen_during[other] = list(everything - set(update.parameters))

    def update(self, name: str) -> AbstractContextManager[Update]:
        """`with ctx.update("D0") as update: update.backward(loss)`."""
        return self.updates[name].scope(self._frozen_during[name])

    def loader(self, fields: Mapping[str, Field], purpose: str) -> Loader:
        """Batches of the training split. Each purpose has its own order and random numbers."""
        size, batch_size = len(self.split), self.cfg.TRAIN.BATCH_SIZE
        return Loader(fields, size, batch_size, self.cfg.SEED, self.device, purpose)

    def settled(
        self,
        average: Average[Network],
        fields: Mapping[str, Field],
        forward: Callable[[Network, Batch], object],
    ) -> Network:
        """A copy of `average` for sampling, whose batch norms have seen `forward` of `fields`."""
        batches = map(self.loader(fields, "settle").batch, range(self.cfg.TRAIN.EMA.BATCHES))
        return average.settled(batches, forward)

    def _fit_batch(self) -> None:
        size, train = len(self.split), self.cfg.TRAIN
        if size < 2:
            raise GanstackError(f"{self.data.location}: training needs at least 2 usable pictures.")
        if size < train.BATCH_SIZE:
            log.info("The batch is reduced from %d to the %d pictures.", train.BATCH_SIZE, size)
            train.BATCH_SIZE = size


def picture_options(cfg: Config) -> PictureOptions:
    return PictureOptions(
        flip=cfg.DATA.FLIP,
        pad=cfg.DATA.PAD,
        background=cfg.DATA.BACKGROUND,
        cache=cfg.DATA.CACHE,
        skip_bad=cfg.DATA.SKIP_BAD,
        workers=cfg.WORKERS,
    )
