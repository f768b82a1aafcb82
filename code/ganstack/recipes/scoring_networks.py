"""The networks that score: those that `metrics` knows, and our own trained matchers."""

from pathlib import Path

import safetensors
import torch

from ganstack.errors import GanstackError
from ganstack.metrics.networks.loading import load_network
from ganstack.metrics.networks.network import Matcher, Network, from_matcher
from ganstack.recipes.loading import load_trained
from ganstack.storage.run_folder import RunFolder


def open_network(spec: str, device: torch.device) -> Network:
    path = Path(spec).expanduser()
    if not spec or not _is_ours(path):
        return load_network(spec, device)
    trained = load_trained(path)
    if not isinstance(trained, Matcher):
        raise GanstackError(
            f"{path} is a {trained.cfg.RECIPE} model, which cannot judge pictures. "
            "Give a DAMSM run, or a network such as facebook/dinov2-small."
        )
    return from_matcher(str(path.absolute()), trained.cfg.RECIPE, trained, device)


def _is_ours(path: Path) -> bool:
    try:
        if path.is_dir():
            return RunFolder(path).config.is_file()
        with safetensors.safe_open(path, "pt") as file:
            return "ganstack" in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        return False
