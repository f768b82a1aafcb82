"""From the name that a user gives to a network."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from ganstack.errors import GanstackError, suggestion
from ganstack.metrics.networks.inception import INCEPTION, inception, standard_weights
from ganstack.metrics.networks.network import PIXELS, Network, pixels
from ganstack.metrics.networks.pretrained import Pretrained, from_timm, from_transformers
from ganstack.text.pretrained import from_hub

OpenNetwork = Callable[[str, torch.device], Network]

_BUILT_IN = dict.fromkeys((INCEPTION, "inception-v3", "inception_v3", "inceptionv3"), INCEPTION)
_BUILT_IN |= dict.fromkeys((PIXELS, "none", "off"), PIXELS)
_SIZES = {INCEPTION: range(299, 300), PIXELS: range(1, 65)}
_OTHER_SIZES = range(14, 1025)
_LOOKS_LIKE_PATH = re.compile(r"^[./~]|\\|/.*/|/$|\.(pth?|bin|ckpt|safetensors|npz)$", re.I)
_CHOICES = (
    "A network is `inception`, `pixels`, a timm or Hugging Face name such as "
    "facebook/dinov2-small, the folder of such a model, or a file of weights. "
    "NAME@112 sets its input size."
)


def load_network(spec: str, device: torch.device) -> Network:
    """`spec` is a name or a path, and may end in `@SIZE`."""
    name, size = _parse(spec)
    if name == PIXELS:
        return pixels(device, size)
    path = standard_weights() if name == INCEPTION else Path(name).expanduser()
    if path.is_file() and path.with_name("config.json").is_file():
        path = path.parent
    if path.is_file():
        return _from_file(path.absolute(), size, device)
    if path.is_dir():
        name = str(path.resolve())
    elif _LOOKS_LIKE_PATH.search(name):
        raise GanstackError(f"{name}: there is no such file or folder. {_CHOICES}")
    with from_hub(f"the network {spec}", _CHOICES), _misfits(spec, _CHOICES):
        return _pretrained(name, size, local=path.is_dir()).network(name, size, device)


def _parse(spec: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(.+?)\s*@\s*([0-9]{1,9})\s*(?:px)?", spec.strip())
    name, size = (match[1], int(match[2])) if match else (spec.strip() or INCEPTION, None)
    name = _BUILT_IN.get(name.lower(), name)
    if size is not None and size not in (sizes := _SIZES.get(name, _OTHER_SIZES)):
        allowed = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else f"only {sizes[0]}"
        raise GanstackError(f"{spec}: this network takes an input size of {allowed} px.")
    return name, size


def _pretrained(name: str, size: int | None, *, local: bool) -> Pretrained:
    if local:
        config_file = Path(name, "config.json")
    elif "/" in name:
        from huggingface_hub import hf_hub_download

        name = re.sub(r"^hf[-_]hub:", "", name)
        config_file = Path(hf_hub_download(name, "config.json"))
    else:
        import timm

        if not timm.is_model(name):
            hint = suggestion(name.lower(), [INCEPTION, PIXELS, *timm.list_models()])
            raise GanstackError(f"There is no network {name!r}.{hint} {_CHOICES}")
        return from_timm(name, size)
    config = json.loads(config_file.read_bytes())
    if "architecture" in config:  # transformers has `architectures`.
        return from_timm(f"{'local-dir' if local else 'hf-hub'}:{name}", size)
    return from_transformers(name, config)


def _from_file(path: Path, size: int | None, device: torch.device) -> Network:
    """Bare weights do not say what they are for, so the file's name must."""
    state = _read_state(path)
    remedy = (
        "A file holds the weights of torch-fidelity's Inception-v3, or those of the timm "
        "architecture that it is named after, as resnet18.safetensors is."
    )
    with _misfits(str(path), remedy):
        if "Mixed_7c.branch_pool.conv.weight" in state and len(state["fc.bias"]) == 1008:
            _parse(f"{INCEPTION}@{size or 299}")
            return inception(path, state, device)
        model = from_timm(path.name.partition(".")[0], size, state)
        return model.network(str(path), size, device)


def _read_state(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # Damage surfaces as nearly any type.
        raise GanstackError(
            f"{path}: this is not a whole file of plain weights. "
            "Download it again, or save the network's state_dict()."
        ) from None


@contextmanager
def _misfits(name: str, remedy: str) -> Iterator[None]:
    """The libraries raise nearly any type for a model or a size that does not suit."""
    try:
        yield
    except GanstackError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise GanstackError(f"Cannot use {name} as a network: {cause}. {remedy}") from error
