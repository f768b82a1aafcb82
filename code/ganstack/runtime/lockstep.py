"""Gradient accumulation for steps that hold several updates.

The generator's update must meet the discriminator that all batches have just updated, so one batch
cannot finish its step before the next begins. Each therefore runs the step as a coroutine, and they
meet at the end of every update, just as the processes of several devices do.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from greenlet import getcurrent, greenlet

Result = TypeVar("Result")
Value = TypeVar("Value")


class Lockstep:
    def __init__(self, generator: torch.Generator) -> None:
        self.count = 1
        """How many batches are under way."""
        self.is_last = True
        """Whether all the others already wait at the next meeting."""
        self._generator = generator

    def meet(self, value: Value, action: Callable[[Sequence[Value]], None]) -> None:
        """Wait for the other batches. `action` runs once, on the values that they bring."""
        if self.count == 1:
            action([value])
            return
        drawn, parent = self._generator.get_state(), getcurrent().parent
        assert parent is not None
        with torch.enable_grad():  # Coroutines share the thread's mode.
            parent.switch((value, action))
        self._generator.set_state(drawn)

    def run(self, steps: Sequence[Callable[[], Result]]) -> list[Result]:
        if len(steps) == 1:
            return [steps[0]()]
        coroutines, self.count = [greenlet(step) for step in steps], len(steps)
        try:
            while True:
                brought: list[Any] = []
                for coroutine in coroutines:
                    self.is_last = coroutine is coroutines[-1]
                    brought.append(coroutine.switch())
                if all(coroutine.dead for coroutine in coroutines):
                    return brought
                values, actions = zip(*brought, strict=True)
                actions[-1](values)
        finally:
            for coroutine in coroutines:
                coroutine.throw()  # After an error, the others unwind their scopes.
            self.count, self.is_last = 1, True
