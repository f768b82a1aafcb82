"""Compiling the parts of a step that a trainer marks as network passes."""

import logging
from collections.abc import Callable
from typing import Any

import torch

log = logging.getLogger(__name__)


class Compiler:
    def __init__(self) -> None:
        self.on = False
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}

    def start(self, device: torch.device) -> None:
        """Without a working C compiler, say so and stay off."""
        torch.compiler.reset()
        try:
            torch.compile(_probe)(torch.ones(2, device=device))
        except Exception as error:  # Each backend and platform has types of its own.
            cause = str(error).strip().partition("\n")[0].rstrip(".:")
            log.warning("This machine cannot compile, so training goes on without. %s.", cause)
            return
        log.info("Compiling the networks. The next step takes minutes. TRAIN.COMPILE turns it off.")
        self.on = True

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not self.on:
            return function
        if function not in self._compiled:
            self._compiled[function] = torch.compile(function, dynamic=False)
        return self._compiled[function]


def _probe(x: torch.Tensor) -> torch.Tensor:
    return x.sin() + 1
