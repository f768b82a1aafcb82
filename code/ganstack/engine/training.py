"""From a config to a finished run: check everything, then claim the folder and train."""

import logging
from contextlib import closing

import torch

from ganstack.config import Config, plain, value_of
from ganstack.data.record import Dataset
from ganstack.data.sources import open_dataset
from ganstack.data.splits import describe
from ganstack.engine.checkpoint import Checkpoint
from ganstack.engine.context import Context, Tally
from ganstack.engine.devices import seed_torch
from ganstack.engine.loop import Loop, limits_reached
from ganstack.engine.recipe import Recipe, Trainer
from ganstack.engine.run_folder import RunFolder
from ganstack.engine.sampler import Sampler
from ganstack.engine.scoring import RunScores
from ganstack.engine.snapshots import Snapshots
from ganstack.engine.watching import open_sinks, visdom_address
from ganstack.errors import GanstackError
from ganstack.metrics.loading import OpenNetwork, load_network

log = logging.getLogger(__name__)


def open_data(cfg: Config) -> Dataset:
    if not cfg.DATA_DIR:
        raise GanstackError("No data is named. Pass --data_dir FOLDER, or try --cfg demo.")
    data = open_dataset(cfg.DATA_DIR, cfg.DATASET_NAME)
    log.info("Data: %s", describe(data))
    return data


def train(
    recipe: Recipe,
    cfg: Config,
    run: RunFolder,
    device: torch.device,
    judges: OpenNetwork = load_network,
    *,
    resuming: bool,
) -> None:
    if cfg.TRAIN.BATCH_SIZE < 2:
        raise GanstackError("TRAIN.BATCH_SIZE is 1, but batch norm needs 2 or more to train.")
    visdom, data = visdom_address(cfg), open_data(cfg)

    earlier = None
    if first := recipe.prerequisite(cfg):
        inner = RunFolder(run.path / first.name, outer=run.path)
        # Once the main run has begun, what it stands on must not move.
        if not run.checkpoints():
            with run.claim(plain(recipe.keys, cfg, keep_paths=True), resuming=resuming):
                log.info("First comes %s, in %s.", first.name, inner.path)
                train(
                    first.recipe, first.cfg, inner, device, judges, resuming=inner.config.exists()
                )
        earlier, resuming = inner, True

    trainer = _start(recipe, cfg, data, run, device, earlier)
    ctx, phases = trainer.ctx, trainer.phases()
    scores = RunScores(ctx, run, judges) if issubclass(recipe.trained, Sampler) else None
    with (
        run.claim(plain(recipe.keys, cfg, keep_paths=True), resuming=resuming),
        closing(open_sinks(run, ctx.step, visdom)) as sink,
    ):
        snapshots = Snapshots(recipe, trainer, run, sink, scores)
        if run.checkpoints() and not run.model(ctx.step).exists():
            snapshots.publish()
        if all(limits_reached(ctx, phase) for phase in phases):
            log.info("This run is finished, at step %d. %s", ctx.step, _how_to_extend(trainer))
            return
        log.info("Run: %s, with seed %d, from step %d.", run.path, cfg.SEED, ctx.step)
        Loop(ctx, run, snapshots, sink).run(phases)


def _start(
    recipe: Recipe,
    cfg: Config,
    data: Dataset,
    run: RunFolder,
    device: torch.device,
    earlier: RunFolder | None,
) -> Trainer:
    """A trainer in the state of the newest checkpoint, or else at its beginning."""
    checkpoint = Checkpoint.read(run.checkpoints()[-1]) if run.checkpoints() else None
    memory = checkpoint.memory if checkpoint else None
    ctx = Context(cfg, data, device, memory, earlier.latest_model() if earlier else None)
    seed_torch(cfg.SEED, device)
    trainer = recipe.trainer(cfg, ctx)
    if checkpoint:
        checkpoint.restore(ctx)
        return trainer
    first = trainer.phases()[0]
    ctx.tallies[first.name] = Tally(steps=trainer.load_originals())
    for average in ctx.averages.values():
        average.restart()
    if limits_reached(ctx, first):
        raise GanstackError(
            f"The generator's file name puts it at step {ctx.step}, where this run would already "
            f"be over. {_how_to_extend(trainer)}"
        )
    return trainer


def _how_to_extend(trainer: Trainer) -> str:
    keys = limits_reached(trainer.ctx, trainer.phases()[0])
    limits = " and ".join(f"{key} (now {value_of(trainer.cfg, key)})" for key in keys)
    return f"To go on, raise {limits} with --set."
