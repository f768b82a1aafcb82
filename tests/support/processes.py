"""Real processes that start at once: they are forked from a server that has done the importing."""

import multiprocessing
import os
import signal
import socket
import sys
from contextlib import redirect_stderr

import torch

from ganstack.cli import main
from ganstack.recipes import MODULES
from ganstack.training import loop

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["ganstack.api.training", "torchvision", "tensorboardX", "timm", *MODULES.values()]
)


def start_training(flags):
    """Returns once the command is about to take its first step."""
    stepping = _FORKS.Event()
    process = _FORKS.Process(
        target=_announcing, args=(list(map(str, flags)), dict(os.environ), stepping)
    )
    process.start()
    assert stepping.wait(120)
    return process


def run_ranks(flags, notes, size=2, killed=None, number=signal.SIGKILL):
    """Run the command as torchrun would, and return the exit codes.

    `killed` is a rank and the call of `take_step` at which it gets the signal `number`. Each rank
    leaves its stderr and its last weights in the folder `notes`.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    common = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    processes = []
    for rank in range(size):
        environment = {**os.environ, **common, "WORLD_SIZE": str(size), "RANK": str(rank)}
        fatal = (killed[1], number) if killed and killed[0] == rank else None
        arguments = list(map(str, flags)), environment, notes / str(rank), fatal
        processes.append(_FORKS.Process(target=_rank, args=arguments))
        processes[-1].start()
    try:
        for rank, process in enumerate(processes):
            if not (killed and killed[0] == rank and number == signal.SIGSTOP):
                process.join(60)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def _announcing(flags, environment, stepping):
    os.environ.update(environment)
    take_step = loop.take_step

    def announcing(*args):
        stepping.set()
        loop.take_step = take_step
        return take_step(*args)

    loop.take_step = announcing
    sys.exit(main(flags))


def _rank(flags, environment, notes, fatal):
    from ganstack.runtime.distributed import gradients, group

    os.environ.update(environment)
    gradients.BUCKET_BYTES = 2000  # Several buckets, even for tiny networks.
    if environment.get("IMPATIENT"):
        group.SILENCE = 2
    take_step, contexts = loop.take_step, []

    def watched(ctx, *args):
        contexts.append(ctx)
        if fatal and len(contexts) == fatal[0]:
            os.kill(os.getpid(), fatal[1])
        return take_step(ctx, *args)

    loop.take_step = watched
    with notes.with_suffix(".txt").open("w") as file, redirect_stderr(file):
        code = main(flags)
    if contexts:
        networks = contexts[-1].networks
        weights = {name: dict(network.named_parameters()) for name, network in networks.items()}
        torch.save(weights, notes.with_suffix(".pt"))
    sys.exit(code)
