"""One optimiser's update, which is skipped if it is not finite."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.optim import Optimizer

Rate = float | Callable[[], float]
"""A learning rate, or a schedule: a function of the run's position, never of hidden state."""


def adam(parameters: Sequence[Parameter]) -> Optimizer:
    """Adam as every original sets it."""
    return torch.optim.Adam(parameters, betas=(0.5, 0.999), fused=True)


class Update:
    def __init__(
        self,
        parameters: Iterable[Parameter],
        rate: Rate,
        method: Callable[[Sequence[Parameter]], Optimizer],
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.optimiser = method(self.parameters)
        self.skipped = torch.zeros((), device=self.parameters[0].device)
        """How many updates in a row were not finite. A tensor, so that no step waits for it."""
        self._rate = rate
        self._losses: list[Tensor] = []

    def backward(self, loss: Tensor) -> None:
        loss.backward()
        self._losses.append(loss.detach())

    @contextmanager
    def scope(self, others: Sequence[Parameter]) -> Iterator["Update"]:
        """Freeze `others`, so that nothing is spent on their gradients; step on leaving."""
        for parameter in others:
            parameter.requires_grad_(False)
        try:
            yield self
            self._step()
        finally:
            self._losses.clear()
            self.optimiser.zero_grad()
            for parameter in others:
                parameter.requires_grad_(True)

    def _step(self) -> None:
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        size = torch.nn.utils.get_total_norm(gradients, foreach=True)
        bad = (~torch.isfinite(size + sum(self._losses))).float()
        self.skipped = (self.skipped + 1) * bad
        for group in self.optimiser.param_groups:
            group["lr"] = self._rate() if callable(self._rate) else self._rate
        if self.optimiser.defaults.get("fused"):
            # A fused optimiser skips on the device: this is how GradScaler tells it to.
            self.optimiser.found_inf = bad  # type: ignore[attr-defined]
            self.optimiser.step()
        elif not bad:
            self.optimiser.step()
