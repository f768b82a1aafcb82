"""Networks whose shape the config does not decide alone."""

from collections.abc import Mapping
from typing import Any

from torch import nn

Spec = Mapping[str, Any]
"""JSON from which a network is built again, ready for its weights."""


class Specified(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
