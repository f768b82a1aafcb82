"""Choosing the device."""

import logging

import torch

from ganstack.errors import GanstackError

log = logging.getLogger(__name__)


def choose_device(ids: str, *, insist: bool) -> torch.device:
    """The device for a GPU_ID: empty for the best there is, -1 for the CPU. Says which it is.

    An absent id is an error if the user has just asked for it, and a warning if it may only be
    left over in a file.
    """
    if ids == "-1":
        log.info("Device: CPU, %d threads.", torch.get_num_threads())
        return torch.device("cpu")
    present = torch.cuda.device_count()
    wanted = [int(number) for number in ids.split(",") if number]
    if absent := [number for number in wanted if number >= present]:
        has = f"GPUs 0 to {present - 1}" if present else "no GPU"
        if insist:
            raise GanstackError(
                f"--gpu {ids}: GPU {absent[0]} is absent; this machine has {has}. "
                "Leave --gpu out, or pass --gpu -1 for the CPU."
            )
        log.warning("GPU_ID names GPU %d, but this machine has %s.", absent[0], has)
    if not present:
        log.info("Device: CPU, %d threads (no GPU found).", torch.get_num_threads())
        return torch.device("cpu")
    usable = [number for number in wanted if number < present] or [0]
    if len(usable) > 1:
        log.warning("A run uses one GPU, so the others in GPU_ID stay idle.")
    log.info("Device: GPU %d, %s.", usable[0], torch.cuda.get_device_name(usable[0]))
    torch.cuda.set_device(usable[0])
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", usable[0])


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed what initialisation and dropout draw from. `torch.manual_seed` is too slow per step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
