"""The contract between the engine and a recipe."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

import torch
from torch import Tensor

from ganstack.config import Config
from ganstack.data.loader import Batch, Field
from ganstack.inference.sampler import Trained
from ganstack.monitor.events import Preview
from ganstack.training.context import Context, Position, S

Losses = dict[str, Tensor]
"""Scalars by tag. The terminal shows those whose tag ends in `_loss`."""


def under(group: str, terms: Losses) -> Losses:
    """The unweighted terms of a loss, which TensorBoard then shows together."""
    return {f"{group}/{name}": term for name, term in terms.items()}


def total(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack([*terms]).sum()


Method = TypeVar("Method", bound=Callable[..., Any])


def network_pass(method: Method) -> Method:
    """Marks a trainer's method that only runs networks and losses, on positional arguments.

    The engine may compile it, or run it again in place of keeping its activations. It must not
    take a gradient itself, as a penalty does.
    """

    @wraps(method)
    def run(trainer: "Trainer", *inputs: Any) -> Any:
        return trainer.ctx.run_pass(method, trainer, *inputs)

    return cast(Method, run)


class Writable(Protocol):
    """A file to be, such as a `legacy.pth.Original`."""

    def write(self, path: Path) -> None: ...


@dataclass(frozen=True)
class Phase:
    """A stretch of training with one kind of step. TRAIN.MAX_STEPS and MAX_MINUTES bound each."""

    name: str
    step: Callable[[Batch], Losses]
    length: int
    """In steps."""
    length_key: str
    """The key that a user raises to make it longer."""
    snapshot_due: Callable[[int], bool]
    """Given the steps done in this phase."""
    fields: Mapping[str, Field]
    begin: Callable[[], object] = lambda: None
    """Runs before its first step."""
    prepare: Callable[[Position], object] = lambda position: None
    """Runs before each step, outside any graph. It sets what follows the position: a fade, say."""
    batch_size: int = 0
    """In place of TRAIN.BATCH_SIZE."""
    epochs: int = 0
    """The length, if that is counted in epochs."""


class Trainer(ABC, Generic[S]):
    """Builds its networks in `ctx`, and says what a batch holds and what a step does with it."""

    fields: dict[str, Field]
    """What a batch holds, noise included, so that a step is a function of its batch."""

    replayable = False
    """Whether a step may be recorded as a CUDA graph. It must then read no value back, copy none
    from the host, and depend on the run's position only through rates and `ctx.every`."""

    scored = True
    """False leaves all judging to `validate` and `previews`, and calls no snapshot best."""

    def __init__(self, ctx: Context[S]) -> None:
        self.ctx = ctx

    @property
    def cfg(self) -> S:
        return self.ctx.cfg

    @abstractmethod
    def step(self, batch: Batch) -> Losses: ...

    @abstractmethod
    def trained(self) -> Trained:
        """The model as of now, in evaluation mode, sharing nothing with the training state."""

    def originals(self, trained: Any) -> Mapping[str, Writable]:
        """The files that the original writes into Model/ at a snapshot, by name."""
        return {}

    def previews(self, trained: Any) -> list[Preview]:
        """The pictures that the original writes into Image/. The engine adds a captioned sheet."""
        return []

    def validate(self, trained: Any) -> dict[str, float]:
        """Figures of the recipe's own, logged at each snapshot."""
        return {}

    def load_originals(self) -> int:
        """Start a new run from the `.pth` files that the config names. Returns their step."""
        return 0

    def skip_ahead(self) -> None:
        """For measuring: if steps grow dearer within a phase, make them as they are at its end."""

    def snapshot_due(self, steps: int) -> bool:
        return steps % self.cfg.TRAIN.SNAPSHOT_INTERVAL == 0

    def phases(self) -> list[Phase]:
        """In order. A resumed run may leave out those that are behind it."""
        epochs, key = self.cfg.TRAIN.MAX_EPOCH, "TRAIN.MAX_EPOCH"
        length = self.ctx.steps_for_epochs(epochs)
        return [
            Phase("train", self.step, length, key, self.snapshot_due, self.fields, epochs=epochs)
        ]


@dataclass(frozen=True)
class Prerequisite:
    """A run that comes first, in the subfolder `name`. It leaves `ctx.prerequisite_model`."""

    name: str
    recipe: "Recipe[Any]"
    cfg: Config
    batch_key: str = "TRAIN.BATCH_SIZE"
    """The outer run's key that sets this one's batch."""


@dataclass(frozen=True)
class Recipe(Generic[S]):
    settings: type[S]
    trainer: Callable[[Context[S]], Trainer]
    trained: type[Trained]
    evaluate: Callable[[S, Any, Path, Path | None], Path] | None = None
    """TRAIN.FLAG false: takes the trained model, its file, and a folder to use in place of the
    original's, if the user gave one. Returns the folder that it wrote."""
    tiny: Mapping[str, Any] = field(default_factory=dict)
    """Settings under which a step takes milliseconds. The tests of every recipe use them."""
    weights_key: str = "TRAIN.NET_G"
    """The key that names the model to evaluate."""
    prerequisite: Callable[[S], Prerequisite | None] = lambda cfg: None
