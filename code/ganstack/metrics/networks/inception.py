"""The standard network of FID and the Inception score: torch-fidelity's Inception-v3."""

import hashlib
import io
import logging
import os
import shutil
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import torch
from torch import Tensor

from ganstack.errors import GanstackError
from ganstack.files import atomic
from ganstack.metrics.networks.network import Network, Seen, label_of

log = logging.getLogger(__name__)

INCEPTION = "inception"
FILE_NAME = "weights-inception-2015-12-05-6726825d.pth"
URL = f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{FILE_NAME}"
SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
_TIMEOUT_SECONDS = 5


class InceptionUnavailable(GanstackError):
    def __init__(self, cause: object) -> None:
        self.cause = f"Inception-v3 cannot be downloaded ({cause})"
        super().__init__(
            f"{self.cause}. Give --features one of: a copy of {URL}; a timm or Hugging Face name, "
            "such as facebook/dinov2-small or timm/resnet18.a1_in1k; or `pixels`, which needs no "
            "download."
        )


def standard_weights() -> Path:
    """The file, from torch-fidelity's own place for it, or else downloaded to there."""
    path = Path(torch.hub.get_dir(), "checkpoints", FILE_NAME)
    if path.exists():
        return path
    if not (url := os.environ.get("GANSTACK_INCEPTION_URL", URL)):
        raise InceptionUnavailable("GANSTACK_INCEPTION_URL is empty")
    try:
        # torch's own download has no timeout, and would hang behind a firewall.
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, atomic(path) as partial:
            log.info("Downloading Inception-v3 (96 MB) to %s, once.", path.parent)
            with partial.open("wb") as file:
                shutil.copyfileobj(response, file)
            if _file_hash(partial) != SHA256:
                raise ValueError("what arrived is cut short or is another file")
    except (OSError, ValueError, HTTPException, GanstackError) as error:
        cause = error.__cause__ if isinstance(error, GanstackError) else error
        raise InceptionUnavailable(getattr(cause, "reason", cause)) from error
    return path


def inception(path: Path, state: Mapping[str, Tensor], device: torch.device) -> Network:
    """`state` is what `path` holds. Raises RuntimeError if it is another network's."""
    from torch_fidelity import FeatureExtractorInceptionV3

    # torch-fidelity would run any code in a file, so it gets only the tensors that we read.
    tensors = io.BytesIO()
    torch.save(state, tensors)
    tensors.seek(0)
    model = FeatureExtractorInceptionV3(INCEPTION, ["2048", "logits_unbiased"], tensors).to(device)

    def see(pictures: Tensor) -> Seen:
        return dict(zip(("features", "logits"), model(pictures), strict=True))

    weights = _file_hash(path)
    name, label = ("inception-v3", "") if weights == SHA256 else (str(path), label_of(path.stem))
    resizing = "TensorFlow's bilinear to 299 px"
    return Network(
        name, label, weights, resizing, device, see, classifies=True, architecture=INCEPTION
    )


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
