"""Forming a group: under torchrun, or by starting a process for each further device."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from unittest.mock import patch

import torch
import torch.distributed as dist

from ganstack.errors import GanstackError
from ganstack.runtime.devices import use_device
from ganstack.runtime.distributed.group import ProcessGroup, joined

_MEETING = "GANSTACK_MEETING"
"""For a process that the leader started: the file through which they find each other."""
_FAREWELL = 10


def follows() -> bool:
    """Whether this process was started to help another."""
    return int(os.environ.get("RANK", 0)) > 0 and _launched()


@contextmanager
def lead(devices: Sequence[torch.device]) -> Iterator[tuple[ProcessGroup, torch.device]]:
    """The group for these devices, and the leader's own. Under torchrun, each machine has them."""
    if _launched():
        with _meet(devices) as place:
            yield place
    elif len(devices) > 1:
        with _helpers(len(devices)) as store, _meet(devices, store) as place:
            yield place
    else:
        yield ProcessGroup(), use_device(devices[0])


@contextmanager
def follow() -> Iterator[tuple[ProcessGroup, torch.device]]:
    meeting = os.environ.get(_MEETING)
    with _meet([], dist.FileStore(meeting, -1) if meeting else None) as place:
        yield place


def _launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


@contextmanager
def _meet(
    devices: Sequence[torch.device], store: dist.Store | None = None
) -> Iterator[tuple[ProcessGroup, torch.device]]:
    """The leader has the `devices`, and tells the others."""
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", len(devices)))
    local = int(os.environ.get("LOCAL_RANK", 0))
    if store is None:
        store, _, _ = next(dist.rendezvous("env://"))
        devices = _for_torchrun(devices)
    store.set(f"here/{rank}", "")
    # torchrun keeps its store when it starts a failed job again.
    store = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
    if rank == 0:
        store.set("devices", " ".join(map(str, devices)))
    devices = [torch.device(name) for name in store.get("devices").decode().split()]
    device = use_device(devices[local % len(devices)])
    nccl = device.type == "cuda" and len(set(devices)) == len(devices) and dist.is_nccl_available()
    with joined(store, rank, size, nccl=nccl, child=_MEETING in os.environ) as group:
        yield group, device


def _for_torchrun(devices: Sequence[torch.device]) -> Sequence[torch.device]:
    """Unless the user has listed them, process i of a machine takes its GPU i."""
    count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if not devices or devices[0].type != "cuda" or len(devices) >= count:
        return devices[:count]
    if count > (present := torch.cuda.device_count()):
        raise GanstackError(
            f"{count} processes run on this machine, but it has {present} GPUs. "
            "Lower --nproc-per-node."
        )
    return [torch.device("cuda", index) for index in range(count)]


@contextmanager
def _helpers(size: int) -> Iterator[dist.Store]:
    """They talk over the loopback interface, and share this process's threads between them."""
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    names = () if sys.platform == "win32" else ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
    threads = torch.get_num_threads()
    with ExitStack() as stack:
        meeting = str(Path(stack.enter_context(TemporaryDirectory())) / "store")
        place = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": str(size)}
        own = dict.fromkeys(names, loopback) | os.environ | place
        stack.enter_context(patch.dict(os.environ, own))
        torch.set_num_threads(share := max(1, threads // size))
        stack.callback(torch.set_num_threads, threads)
        common = {**os.environ, _MEETING: meeting, "OMP_NUM_THREADS": share}
        common["PYTHONPATH"] = os.pathsep.join(sys.path)  # The same code, installed or not.
        helpers = [
            stack.enter_context(_helper(common | {"RANK": rank, "LOCAL_RANK": rank}))
            for rank in range(1, size)
        ]
        store = dist.FileStore(meeting, -1)
        while not store.check([f"here/{rank}" for rank in range(1, size)]):
            if any(helper.poll() is not None for helper in helpers):
                raise GanstackError("A process for another device did not start. See above.")
            sleep(0.05)
        yield store


@contextmanager
def _helper(environment: dict[str, object]) -> Iterator[subprocess.Popen[bytes]]:
    """It has its own session, so Ctrl-C reaches only the leader, who then tells it to stop."""
    helper = subprocess.Popen(
        [sys.executable, "-m", "ganstack"],
        env={name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield helper
        with suppress(subprocess.TimeoutExpired):
            helper.wait(_FAREWELL)
    finally:
        helper.kill()
        helper.wait()
