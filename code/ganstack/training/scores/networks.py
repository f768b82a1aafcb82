"""Which network scores a run, and whether it may call a snapshot the best."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ganstack.errors import GanstackError
from ganstack.metrics.networks.inception import INCEPTION, InceptionUnavailable
from ganstack.metrics.networks.loading import OpenNetwork
from ganstack.metrics.networks.network import PIXELS, Network, pixels
from ganstack.nn.specified import Specified
from ganstack.training.context import Context

log = logging.getLogger(__name__)

DINO = "facebook/dinov2-small"
_SMALL_PICTURES = 128


class ScoringNetworks:
    """Opens each network once, for a run and its prerequisites."""

    def __init__(self, open_network: OpenNetwork) -> None:
        self.open: OpenNetwork = cache(open_network)
        self._absent: set[str] = set()

    def features(self, ctx: Context) -> Network:
        """The one that SCORE.FEATURES names, else the first that is fair and can be had."""
        if (named := ctx.cfg.SCORE.FEATURES).lower() != "auto" and named not in self._absent:
            try:
                return self.open(named, ctx.device)
            except InceptionUnavailable as error:
                self._do_without(named, error.cause)
        for name in _candidates(ctx):
            if name in self._absent:
                continue
            try:
                if not objection(network := self.open(name, ctx.device), ctx):
                    return network
            except InceptionUnavailable as error:
                self._do_without(name, error.cause)
            except GanstackError as error:
                self._do_without(name, str(error).partition(". ")[0])
        return pixels(ctx.device)

    def _do_without(self, name: str, cause: str) -> None:
        self._absent.add(name)
        log.warning("%s, so this run is scored without it.", cause)


def objection(network: Network, ctx: Context) -> str:
    """Why `network` may not pick this run's best snapshot. Empty if it may."""
    if network.name == PIXELS:
        return "" if _is_drawn(ctx) else "thumbnails cannot tell good pictures from bad"
    if not network.architecture:
        return f"{network.name} is a model of your own, not a generally pretrained network"
    # A generator learns to please the networks that it trains with, and so their relatives.
    family = re.split(r"v?\d|[_.-]", network.architecture.lower())[0]
    for name in (*_picture_networks(ctx), ctx.cfg.get("TEXT.ENCODER", "")):
        if family in _description(name):
            return f"{network.name} is a relative of {name}, which takes part in training"
    return ""


def _candidates(ctx: Context) -> list[str]:
    """Inception gives the standard figures. But it costs more than small pictures do to train on,
    and any network that has learnt ImageNet's classes leads a generator to flatter it."""
    if _is_drawn(ctx):
        return []
    if ctx.picture_size <= _SMALL_PICTURES:
        return [f"{DINO}@112", INCEPTION]
    return [DINO, INCEPTION] if any(_picture_networks(ctx)) else [INCEPTION, DINO]


def _is_drawn(ctx: Context) -> bool:
    """The built-in birds are flat colours, of which a thumbnail shows everything."""
    return ctx.cfg.DATA_DIR.startswith("builtin:")


def _picture_networks(ctx: Context) -> Iterator[str]:
    """The names of the backbones and encoders that look at pictures during training."""
    yield from (name for key, name in ctx.cfg.items() if key.endswith(".NETWORK"))
    for network in ctx.networks.values():
        for part in network.modules():
            if isinstance(part, Specified) and "backbone" in part.spec:
                yield part.spec["backbone"]


def _description(name: str) -> str:
    """A folder may be called anything, but its config names what it holds."""
    place, config = Path(name.removeprefix("local-dir:")), ""
    with suppress(OSError):
        config = (place / "config.json").read_text("utf-8", "replace")
    kinds = re.findall(r'"(?:architecture|model_type|tag)":\s*"([^"]*)"', config)
    return " ".join([place.name, *kinds]).lower()
