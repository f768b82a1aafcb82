"""The random numbers of an augmentation, kept so that other pictures can be treated alike."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


class Dice:
    """Each throw has a row for each picture. `strength` is the chance of each change."""

    def __init__(self, strength: Tensor, script: Sequence[Tensor] = ()) -> None:
        self.strength, self._script = strength, script
        self._thrown: list[Tensor] = []

    def uniform(self, like: Tensor) -> Tensor:
        return self._throw(torch.rand_like, like)

    def normal(self, like: Tensor) -> Tensor:
        return self._throw(torch.randn_like, like)

    def again(self, rows: Tensor) -> "Dice":
        """Dice that treat picture i as these have treated picture `rows[i]`."""
        return Dice(self.strength, [throw[rows] for throw in self._thrown])

    def _throw(self, draw: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
        self._thrown.append(self._script[len(self._thrown)] if self._script else draw(like))
        return self._thrown[-1]
