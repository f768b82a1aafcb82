"""The random numbers of an augmentation, kept so that other pictures can be treated alike."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


class RandomDraws:
    """Each draw has a row for each picture. `strength` is the chance of each change."""

    def __init__(self, strength: Tensor, script: Sequence[Tensor] = ()) -> None:
        self.strength, self._script = strength, script
        self._drawn: list[Tensor] = []

    def uniform(self, like: Tensor) -> Tensor:
        return self._draw(torch.rand_like, like)

    def normal(self, like: Tensor) -> Tensor:
        return self._draw(torch.randn_like, like)

    def again(self, rows: Tensor) -> "RandomDraws":
        """Draws that treat picture i as these have treated picture `rows[i]`."""
        return RandomDraws(self.strength, [drawn[rows] for drawn in self._drawn])

    def _draw(self, draw: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
        self._drawn.append(self._script[len(self._drawn)] if self._script else draw(like))
        return self._drawn[-1]
