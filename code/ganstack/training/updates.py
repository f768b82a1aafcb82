"""One optimiser's update, which is skipped if it is not finite."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from string import digits
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.optim import Optimizer

from ganstack.runtime.distributed.gradients import averaged
from ganstack.runtime.distributed.group import ProcessGroup
from ganstack.runtime.lockstep import Lockstep

Rate = float | Callable[[], float]
"""A learning rate, or a schedule: a function of the run's position, never of hidden state."""
Method = Callable[[Sequence[Parameter]], Optimizer]

_FIRST_SCALE = 2.0**14
_SCALE_GROWTH = 2 ** (1 / 2000)


def is_discriminator(update: str) -> bool:
    """By its name, such as `D`, `D0` or `MD`. Every other update is on the generator's side."""
    return update.rstrip(digits).endswith("D")


def adam(parameters: Sequence[Parameter], betas: tuple[float, float] = (0.5, 0.999)) -> Optimizer:
    """Adam, by default as every original sets it."""
    return torch.optim.Adam(parameters, betas=betas, fused=True)


class Update:
    """No method reads a value back from the device, so a whole step can be replayed as a graph."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        rate: Rate,
        method: Method,
        *,
        group: ProcessGroup | None = None,
        lockstep: Lockstep | None = None,
        scaled: bool = False,
        max_norm: float = 0,
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.optimiser = method(self.parameters)
        self._device = self.parameters[0].device
        self.skipped = torch.zeros((), device=self._device)
        """How many updates in a row were not finite."""
        self.scale = torch.full((), _FIRST_SCALE, device=self._device) if scaled else None
        """What losses are multiplied by, so that small gradients survive in float16."""
        self.followers: list[Update] = []
        """They learn from this one's backward pass, and step or skip when it does."""
        self.norms: list[Tensor] | None = None
        """If it is a list, each step adds its gradient's norm, from before any clipping."""
        self.is_open = False
        self._max_norm, self._resting = max_norm, False
        self._rate, self._rate_set = rate, -1.0
        self._group, self._lockstep = (
            group or ProcessGroup(),
            lockstep or Lockstep(torch.default_generator),
        )
        self._losses: list[Tensor] = []
        self._clips: dict[int, tuple[list[Parameter], float]] = {}
        for settings in self.optimiser.param_groups:
            if self._device.type == "cuda" and "capturable" in settings:
                settings.update(capturable=True, lr=torch.zeros((), device=self._device))
        self.optimiser._warned_capturable_if_run_uncaptured = True
        self.set_rate()

    @property
    def moved(self) -> list[Parameter]:
        return [p for update in (self, *self.followers) for p in update.parameters]

    def restart(self) -> None:
        """Forget the optimiser's moments."""
        self.optimiser.state.clear()

    def set_rate(self) -> None:
        """The engine calls this before each step."""
        rate = self._rate() if callable(self._rate) else self._rate
        if rate != self._rate_set:
            self._rate_set = rate
            for settings in self.optimiser.param_groups:
                settings["lr"] = (
                    settings["lr"].fill_(rate) if torch.is_tensor(settings["lr"]) else rate
                )

    def backward(self, loss: Tensor, *, retain_graph: bool = False) -> None:
        """May be called several times in a scope. The gradients add up."""
        if self._resting:
            return
        self._losses.append(loss.detach().float())
        if self._lockstep.count > 1:
            loss = loss / self._lockstep.count
        if self.scale is not None:
            loss = loss.float() * self.scale
        shared = self._group.size > 1 and self._lockstep.is_last
        with (
            torch.autocast(self._device.type, enabled=False),
            averaged(self.moved, self._group) if shared else nullcontext(),
        ):
            loss.backward(retain_graph=retain_graph)

    def clip(self, parameters: Iterable[Parameter], norm: float) -> None:
        """Limit the norm of these parameters' gradient, once that of all batches is known."""
        parameters = list(parameters)
        self._clips[id(parameters[0])] = parameters, norm

    @contextmanager
    def scope(self, others: Sequence[Parameter], *, resting: bool = False) -> Iterator["Update"]:
        """Freeze `others`, so that nothing is spent on their gradients; step on leaving.

        While it is `resting`, it takes no gradient and no step.
        """
        self._resting = resting
        try:
            _require_gradients(others, False)
            try:
                self.is_open = True
                yield self
            finally:
                self.is_open = False
                _require_gradients(others, True)
            self._lockstep.meet(None, lambda _: self._forget() if resting else self._step())
        except BaseException:
            self._forget()
            raise

    def state(self) -> dict[str, Any]:
        return {**self.optimiser.state_dict(), "scale": self.scale}

    def fits(self, stored: Mapping[str, Any]) -> bool:
        """Moments are matched by position, and a fused optimiser never checks their size."""
        shapes = dict(enumerate(parameter.shape for parameter in self.parameters))
        return all(
            moment.shape == shapes.get(number)
            for number, moments in stored["state"].items()
            for moment in moments.values()
            if torch.is_tensor(moment) and moment.ndim
        )

    def restore(self, stored: Mapping[str, Any]) -> None:
        """Only the moments are taken. The settings are those of this run, on this device."""
        groups = self.optimiser.state_dict()["param_groups"]
        self.optimiser.load_state_dict({"state": stored["state"], "param_groups": groups})
        for parameter, moments in self.optimiser.state.items():
            for name, moment in moments.items():
                # A fused optimiser walks them all in the order of the parameter's memory.
                if name != "step" and torch.is_tensor(moment) and moment.shape == parameter.shape:
                    moments[name] = torch.empty_like(parameter).copy_(moment)
        if self.scale is not None and stored.get("scale") is not None:
            self.scale.copy_(stored["scale"])

    @torch.no_grad()
    def _step(self) -> None:
        gradients = [p.grad for p in self.moved if p.grad is not None]
        if self.scale is not None:
            torch._foreach_mul_(gradients, 1 / self.scale)
        loss = torch.stack(self._losses).sum()
        self._group.wait(self._group.start_sum(loss))
        size = torch.nn.utils.get_total_norm(gradients, foreach=self._device.type != "mps")
        bad = ~torch.isfinite(size + loss)
        if self.norms is not None:
            self.norms.append(size)
        if self._max_norm:
            torch.nn.utils.clip_grads_with_norm_(self.moved, self._max_norm, size)
        for parameters, norm in self._clips.values():
            torch.nn.utils.clip_grad_norm_(parameters, norm)
        for update in (self, *self.followers):
            update._step_unless(bad)

        if self.scale is not None:
            # An overflow is how the scale finds its level, and no fault until it has reached 1.
            overflow = bad & loss.isfinite() & (self.scale > 1)
            self.scale.mul_(torch.where(overflow, 0.5, torch.where(bad, 1.0, _SCALE_GROWTH)))
            bad = bad & ~overflow
        self.skipped.add_(1).mul_(bad)
        self._forget()

    def _step_unless(self, bad: Tensor) -> None:
        if self.optimiser.defaults.get("fused") and self._device.type != "mps":
            # This is how GradScaler tells a fused optimiser to skip.
            self.optimiser.found_inf = bad.float()  # type: ignore[attr-defined]
            self.optimiser.step()
            return
        moments = self.optimiser.state
        kept = {(p, name): value.clone() for p in moments for name, value in moments[p].items()}
        weights = [parameter.clone() for parameter in self.parameters]
        self.optimiser.step()
        for parameter, weight in zip(self.parameters, weights, strict=True):
            torch.where(bad, weight, parameter, out=parameter)
            for name, value in moments.get(parameter, {}).items():
                if value.device == bad.device:
                    before = kept.get((parameter, name), value.new_zeros(()))
                    torch.where(bad, before, value, out=value)

    def _forget(self) -> None:
        self._losses.clear()
        self._clips.clear()
        for update in (self, *self.followers):
            update.optimiser.zero_grad()


def _require_gradients(parameters: Sequence[Parameter], wanted: bool) -> None:
    for parameter in parameters:
        parameter.requires_grad_(wanted)
