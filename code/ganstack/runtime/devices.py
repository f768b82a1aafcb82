"""Choosing the devices."""

import logging
import sys

import torch

from ganstack.errors import GanstackError

log = logging.getLogger(__name__)

_BUILDS = "https://pytorch.org/get-started/locally"


def choose_devices(ids: str, *, insist: bool) -> list[torch.device]:
    """The devices of a GPU_ID: empty for the best there is, -1 for the CPU. Says which they are.

    One that is absent or unusable is an error if the user has just asked for it, and otherwise a
    warning.
    """
    names = [name for name in ids.split(",") if name]
    if names and set(names) == {"-1"}:
        shared = f", shared by {len(names)} processes" if len(names) > 1 else ""
        log.info("Device: CPU, %d threads%s.", torch.get_num_threads(), shared)
        return [torch.device("cpu")] * len(names)
    if names == ["mps"] and torch.backends.mps.is_available():
        log.info("Device: Apple GPU.")
        return [torch.device("mps")]

    present = [str(index) for index in range(torch.cuda.device_count())]
    if absent := [name for name in names if name not in present]:
        has = f"GPUs 0 to {present[-1]}" if present else _no_gpu()
        if insist:
            raise GanstackError(
                f"--gpu {ids}: GPU {absent[0]} is absent; this machine has {has}. "
                "Leave --gpu out, or pass --gpu -1 for the CPU."
            )
        log.warning("GPU_ID names GPU %s, but this machine has %s.", absent[0], has)
    if not present:
        log.info("Device: CPU, %d threads (found %s).", torch.get_num_threads(), _no_gpu())
        return [torch.device("cpu")]
    usable = [int(name) for name in names if name in present] or [0]
    try:
        _try_gpu(usable[0])  # Each further one is tried by its own process.
    except GanstackError as error:
        if insist and names:
            raise
        log.warning("%s", error)
        return choose_devices("-1", insist=False)
    for index in usable:
        log.info("Device: GPU %d, %s.", index, torch.cuda.get_device_name(index))
    return [torch.device("cuda", index) for index in usable]


def choose_device(ids: str, *, insist: bool) -> torch.device:
    """For all but training, which take the first of several."""
    return use_device(choose_devices(ids.partition(",")[0], insist=insist)[0])


def use_device(device: torch.device) -> torch.device:
    if device.type == "cuda":
        _try_gpu(device.index)
        torch.cuda.set_device(device)
    return device


def first_line(error: Exception) -> str:
    """The cause, without the pages of advice that PyTorch adds."""
    return str(error).strip().partition("\n")[0].rstrip(".:") or type(error).__name__


def _try_gpu(index: int) -> None:
    """PyTorch also lists a GPU that is too old or too new for it, lacks a driver, or is full."""
    try:
        torch.ones(1, device=torch.device("cuda", index)).add(1).item()
    except Exception as error:  # Each cause has a type of its own.
        raise GanstackError(
            f"PyTorch {torch.__version__} sees GPU {index} but cannot use it "
            f"({first_line(error)}). See that it is free, update its driver, or install a build "
            f"for it from {_BUILDS}. --gpu -1 chooses the CPU."
        ) from error


def _no_gpu() -> str:
    """With the cause, where that may be other than the hardware."""
    if torch.backends.mps.is_available():
        return "no GPU but Apple's, which takes --gpu mps"
    if sys.platform == "darwin" or torch.version.cuda or torch.version.hip:
        return "no GPU"
    usual = ", which is what pip installs on Windows" if sys.platform == "win32" else ""
    return (
        f"no GPU that PyTorch can use: {torch.__version__} is a CPU-only build{usual}. "
        f"For an NVIDIA GPU, install a CUDA build from {_BUILDS}"
    )


def generator_of(device: torch.device) -> torch.Generator:
    """What initialisation, dropout and augmentation draw from."""
    if device.type == "cuda":
        torch.cuda.init()
        return torch.cuda.default_generators[device.index]
    return (
        torch.mps._get_default_mps_generator() if device.type == "mps" else torch.default_generator
    )


def seed_torch(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` is too slow for every step."""
    torch.default_generator.manual_seed(seed)
    generator_of(device).manual_seed(seed)


def synchronise(device: torch.device) -> None:
    """Wait until the device has done all that it was given."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
