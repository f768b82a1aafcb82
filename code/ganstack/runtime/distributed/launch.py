"""Forming a group: under torchrun, or by starting a process for each further device.

PyTorch's launchers do not suit the second way: they take over Ctrl-C, and the caller cannot lead.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import torch
import torch.distributed as dist

from ganstack.errors import GanstackError
from ganstack.runtime.devices import use_device
from ganstack.runtime.distributed.group import ProcessGroup, joined

_MEETING = "GANSTACK_MEETING"
"""If the leader has started the others: the file through which they find each other."""
_FAREWELL = 10


def follows() -> bool:
    """Whether this process was started to help another."""
    return int(os.environ.get("RANK", 0)) > 0 and _launched()


@contextmanager
def lead(devices: Sequence[torch.device]) -> Iterator[tuple[ProcessGroup, torch.device]]:
    """The group for these devices, and the leader's own. Under torchrun, each machine has them."""
    if _launched():
        with _meet(_for_torchrun(devices)) as place:
            yield place
    elif len(devices) > 1:
        with _helpers(len(devices)), _meet(devices) as place:
            yield place
    else:
        yield ProcessGroup(), use_device(devices[0])


def follow() -> AbstractContextManager[tuple[ProcessGroup, torch.device]]:
    return _meet([])


@contextmanager
def _meet(devices: Sequence[torch.device]) -> Iterator[tuple[ProcessGroup, torch.device]]:
    """Take the place that the environment names. The leader has `devices`, and tells the others."""
    rank, local = (int(os.environ.get(name, 0)) for name in ("RANK", "LOCAL_RANK"))
    size, meeting = int(os.environ["WORLD_SIZE"]), os.environ.get(_MEETING)
    store = dist.FileStore(meeting, -1) if meeting else next(dist.rendezvous("env://"))[0]
    store.set(f"here/{rank}", "")
    # torchrun keeps its store when it starts a failed job again.
    store = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
    if rank == 0:
        store.set("devices", " ".join(map(str, devices)))
    devices = [torch.device(name) for name in store.get("devices").decode().split()]
    device = use_device(devices[local % len(devices)])
    nccl = device.type == "cuda" and len(set(devices)) == len(devices) and dist.is_nccl_available()
    with joined(store, rank, size, nccl=nccl, child=bool(meeting)) as group:
        yield group, device


def _launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def _for_torchrun(devices: Sequence[torch.device]) -> Sequence[torch.device]:
    """Unless the user has listed them, process i of a machine takes its GPU i."""
    count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if devices[0].type != "cuda" or len(devices) >= count:
        return devices[:count]
    if count > (present := torch.cuda.device_count()):
        raise GanstackError(
            f"{count} processes run on this machine, but it has {present} GPUs. "
            "Lower --nproc-per-node."
        )
    return [torch.device("cuda", index) for index in range(count)]


@contextmanager
def _helpers(size: int) -> Iterator[None]:
    """They talk over the loopback interface, and share this process's threads between them."""
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    names = () if sys.platform == "win32" else ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
    threads = torch.get_num_threads()
    with ExitStack() as stack:
        meeting = str(Path(stack.enter_context(TemporaryDirectory())) / "store")
        place = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": str(size), _MEETING: meeting}
        stack.callback(os.environ.update, os.environ.copy())
        own = {name: loopback for name in names if name not in os.environ} | place
        for name, value in own.items():
            os.environ[name] = value
            stack.callback(os.environ.pop, name)
        torch.set_num_threads(share := max(1, threads // size))
        stack.callback(torch.set_num_threads, threads)
        common = {**os.environ, "OMP_NUM_THREADS": share}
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
        yield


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
