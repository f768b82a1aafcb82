"""Choosing the devices."""

import logging

import torch

from ganstack.errors import GanstackError

log = logging.getLogger(__name__)


def choose_devices(ids: str, *, insist: bool) -> list[torch.device]:
    """The devices of a GPU_ID: empty for the best there is, -1 for the CPU. Says which they are.

    An absent one is an error if the user has just asked for it, and a warning if it may only be
    left over in a file.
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
        has = f"GPUs 0 to {present[-1]}" if present else "no GPU"
        if insist:
            raise GanstackError(
                f"--gpu {ids}: GPU {absent[0]} is absent; this machine has {has}. "
                "Leave --gpu out, or pass --gpu -1 for the CPU."
            )
        log.warning("GPU_ID names GPU %s, but this machine has %s.", absent[0], has)
    if not present:
        log.info("Device: CPU, %d threads (no GPU found).", torch.get_num_threads())
        return [torch.device("cpu")]
    usable = [int(name) for name in names if name in present] or [0]
    for index in usable:
        log.info("Device: GPU %d, %s.", index, torch.cuda.get_device_name(index))
    return [torch.device("cuda", index) for index in usable]


def choose_device(ids: str, *, insist: bool) -> torch.device:
    """For all but training, which take the first of several."""
    return use_device(choose_devices(ids.partition(",")[0], insist=insist)[0])


def use_device(device: torch.device) -> torch.device:
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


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
