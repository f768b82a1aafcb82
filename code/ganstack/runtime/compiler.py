"""Compiling the parts of a step that a trainer marks as network passes."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from ganstack.runtime.devices import first_line
from ganstack.runtime.memory import is_out_of_memory

log = logging.getLogger(__name__)


class Compiler:
    """Whatever cannot be compiled runs as it is, after a warning."""

    def __init__(self) -> None:
        self.on = False
        self._compiled = cache(self._compile)

    def start(self, device: torch.device) -> None:
        torch.compiler.reset()
        try:
            torch.compile(_probe)(torch.ones(2, device=device))
        except Exception as error:  # Each backend and platform has types of its own.
            self._give_up(error)
            return
        log.info("Compiling the networks. The next step takes minutes. TRAIN.COMPILE turns it off.")
        self.on = True

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self._compiled(function) if self.on else function

    def _compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from torch._functorch import config

        compiled: Callable[..., Any] | None = torch.compile(function, dynamic=False)

        def run(*inputs: Any) -> Any:
            nonlocal compiled
            if compiled:
                try:
                    # Or the backward pass would be compiled mid-update, too late to go on without.
                    with config.patch(force_non_lazy_backward_lowering=True):
                        return compiled(*inputs)
                except RuntimeError as error:
                    if is_out_of_memory(error):
                        raise
                    compiled = None
                    self._give_up(error)
            return function(*inputs)

        return run

    def _give_up(self, error: Exception) -> None:
        self.on = False
        log.warning("This run cannot compile, so it goes on without. %s.", first_line(error))


def _probe(x: torch.Tensor) -> torch.Tensor:
    return x.sin() + 1
