"""Fitting a trainer to its device, as TRAIN.COMPILE and the keys beside it ask."""

import logging

import torch

from ganstack.config import Config
from ganstack.errors import GanstackError
from ganstack.nn.recompute import Block
from ganstack.runtime.graphs import Graphs
from ganstack.training.context import Context
from ganstack.training.recipe import Trainer

log = logging.getLogger(__name__)

WORTH_COMPILING = 30 * 60
"""Seconds of training that must be left: a tenth saved then repays three minutes of compiling."""


def check(cfg: Config) -> None:
    if cfg.TRAIN.RECOMPUTE and cfg.TRAIN.COMPILE is True:
        raise GanstackError("TRAIN.RECOMPUTE and TRAIN.COMPILE do not combine. Turn one off.")


def accelerate(trainer: Trainer) -> None:
    """After the networks have their first weights, and before any optimiser has state."""
    ctx, train = trainer.ctx, trainer.cfg.TRAIN
    networks = [*ctx.networks.values(), *(mean.network for mean in ctx.averages.values())]
    for module in (module for network in networks for module in network.modules()):
        if isinstance(module, Block):
            module.recompute = train.RECOMPUTE
        if ctx.device.type == "cuda":
            _lay_channels_last(module)
    _try_room_to_train(ctx)
    alone = ctx.batches_per_step == 1 and not train.RECOMPUTE
    if train.COMPILE is True:
        ctx.compiler.start(ctx.device)
    # Graphs or compiling, never both: recording a compiled step has failed on a GPU.
    wanted = train.CUDA_GRAPHS and not ctx.compiler.on
    if ctx.device.type == "cuda" and wanted and trainer.replayable and alone:
        ctx.graphs = Graphs()


def reconsider(ctx: Context, seconds_left: float) -> None:
    """Once the pace of a run is known, compile it if that will repay the wait."""
    train = ctx.cfg.TRAIN
    barred = train.DETERMINISTIC or train.RECOMPUTE or _replays(ctx) or ctx.compiler.on
    free = train.COMPILE == "auto" and not barred
    if free and ctx.device.type == "cuda" and seconds_left > WORTH_COMPILING:
        ctx.compiler.start(ctx.device)


def describe(ctx: Context) -> str:
    parts = [ctx.precision]
    parts += ["compiled"] if ctx.compiler.on else []
    parts += ["CUDA graphs"] if _replays(ctx) else []
    if ctx.batches_per_step > 1:
        parts.append(f"{ctx.batches_per_step} batches of {ctx.batch_size} a step")
    return ", ".join(parts)


def _replays(ctx: Context) -> bool:
    return ctx.graphs is not None and ctx.graphs.on


def _try_room_to_train(ctx: Context) -> None:
    """The first step adds two moments for each weight, and gradients, whatever the batch size."""
    groups = [update.parameters for update in ctx.updates.values()]
    largest = max(groups, key=lambda group: sum(map(torch.numel, group)), default=[])
    held = [torch.empty_like(weight) for group in (*groups, *groups, largest) for weight in group]
    del held
    if ctx.device.type == "cuda":
        torch.cuda.empty_cache()


def _lay_channels_last(module: torch.nn.Module) -> None:
    """Tensor cores want that layout, and maps follow the weights that make them."""
    for parameter in module.parameters(recurse=False):
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
