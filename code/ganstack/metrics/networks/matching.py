"""Which network judges whether pictures match their captions."""

import logging
from collections.abc import Sequence

import torch

from ganstack.errors import GanstackError
from ganstack.metrics.catalogue import OF_TEXT
from ganstack.metrics.networks.loading import OpenNetwork
from ganstack.metrics.networks.network import Network

log = logging.getLogger(__name__)

DEFAULT_MATCHER = "google/siglip-base-patch16-224"


def choose_matcher(
    name: str,
    features: Network | None,
    asked: Sequence[str],
    open_network: OpenNetwork,
    device: torch.device,
) -> Network | None:
    """The one named, else `features` if that reads text, else the default if a metric asks."""
    wanted = bool(set(asked) & set(OF_TEXT))
    if asked and not wanted:
        return None
    if not name and features and features.read:
        return features
    if not name and not wanted:
        return None
    if not name:
        log.info("Captions are matched by %s.", DEFAULT_MATCHER)
    matcher = open_network(name or DEFAULT_MATCHER, device)
    if matcher.read is None:
        raise GanstackError(
            f"{matcher.name} cannot read text, so it cannot match captions. "
            f"Use a model such as {DEFAULT_MATCHER}, or a DAMSM run."
        )
    return matcher
