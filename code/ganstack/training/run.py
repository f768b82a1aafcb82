"""From a config to a finished run: check everything, then claim the folder and train."""

import logging
from contextlib import AbstractContextManager, ExitStack, nullcontext

import torch

from ganstack.config import Config
from ganstack.config.shared import Attributes
from ganstack.data.record import NO_DATA, Dataset
from ganstack.data.sources import open_dataset
from ganstack.data.splits import describe
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import OwnData, SelfScoring
from ganstack.inference.sampler import Sampler
from ganstack.inference.translator import Translator
from ganstack.monitor.events import Sink
from ganstack.runtime.devices import seed_torch
from ganstack.runtime.distributed.group import ProcessGroup
from ganstack.runtime.memory import short_of_memory_for_networks, short_of_memory_in_steps
from ganstack.runtime.numerics import choose_precision, tuned_backends
from ganstack.storage.run_folder import RunFolder
from ganstack.training import acceleration
from ganstack.training.checkpoint import Checkpoint
from ganstack.training.context import Context, Position
from ganstack.training.loop import Loop, Observer, limits_reached
from ganstack.training.losses.adversarial import transform_names
from ganstack.training.recipe import Recipe, Trainer
from ganstack.training.scores.evaluator import Evaluator
from ganstack.training.scores.figures import OwnDataScores, OwnScores
from ganstack.training.scores.networks import ScoringNetworks
from ganstack.training.scores.scoring import SampleScores
from ganstack.training.scores.translations import TranslationScores
from ganstack.training.sinks import open_sinks, visdom_address
from ganstack.training.snapshots import Snapshots
from ganstack.training.step import enter

log = logging.getLogger(__name__)


def open_data(cfg: Config) -> Dataset:
    if not cfg.DATA_DIR:
        raise GanstackError("No data is named. Pass --data_dir FOLDER, or try --cfg demo.")
    reading = {"skip_unread": cfg.DATA.SKIP_BAD, "attributes": isinstance(cfg, Attributes)}
    data = open_dataset(cfg.DATA_DIR, cfg.DATASET_NAME, **reading)
    log.info("Data: %s", describe(data))
    return data


def train(
    recipe: Recipe,
    cfg: Config,
    run: RunFolder,
    device: torch.device,
    networks: ScoringNetworks,
    *,
    resuming: bool,
    group: ProcessGroup | None = None,
    observer: Observer | None = None,
) -> None:
    """Every process of the group calls this."""
    group = group or ProcessGroup()
    check_before_training(cfg)
    visdom = visdom_address(cfg)
    with group.leader_first():
        if issubclass(recipe.trained, OwnData):
            data = recipe.trained.read(cfg.DATA_DIR)
        else:
            data = open_data(cfg) if cfg.DATA_DIR or cfg.needs_data else NO_DATA

    def claim(cfg: Config, *, resuming: bool) -> AbstractContextManager[None]:
        config = cfg.stored(keep_paths=True)
        return run.claim(config, resuming=resuming) if group.leads else nullcontext()

    first_run = None
    if first := recipe.prerequisite(cfg):
        inner = RunFolder(run.path / first.name, outer=run.path)
        # Once the main run has begun, what it stands on must not move.
        if not group.announce(run.checkpoints()):
            with claim(cfg, resuming=resuming), short_of_memory_in_steps(first.batch_key):
                log.info("First comes %s, in %s.", first.name, inner.path)
                begun = inner.config.exists()
                try:
                    train(
                        first.recipe,
                        first.cfg,
                        inner,
                        device,
                        networks,
                        resuming=begun,
                        group=group,
                        observer=observer,
                    )
                finally:  # If it was refused, the same command must work once that is mended.
                    if group.leads and not resuming and not inner.config.exists():
                        run.config.unlink()
        elif not inner.models():
            raise GanstackError(
                f"These settings need a model in {inner.path}, which this run does not have. "
                "Resume it with the settings that it had, or start a new run."
            )
        first_run, resuming = inner, True

    with ExitStack() as stack:
        precision = choose_precision(cfg.TRAIN.PRECISION, device)
        stack.enter_context(tuned_backends(precision, deterministic=cfg.TRAIN.DETERMINISTIC))
        with group.leader_first():
            with short_of_memory_for_networks(cfg):
                trainer = _start(recipe, cfg, data, run, device, first_run, group)
            ctx, phases = trainer.ctx, trainer.phases()
            scores = _evaluator(recipe, ctx, run, networks) if trainer.scored else None
            stack.enter_context(claim(ctx.cfg, resuming=resuming))
        _agree_on_state(ctx)
        # A kill may have come between the checkpoint and the rest of its snapshot.
        unfinished = group.announce(bool(run.checkpoints()) and not run.model(ctx.step).exists())
        sink = open_sinks(run, ctx.step, visdom, unfinished=unfinished) if group.leads else Sink()
        stack.callback(sink.close)
        if scores and group.leads:
            scores.begin(ctx.step - 1 if unfinished else ctx.step)

        snapshots = Snapshots(trainer, run, sink, scores)
        if unfinished:
            snapshots.publish()
        if all(limits_reached(ctx, phase) for phase in phases):
            log.info("This run is finished, at step %d. %s", ctx.step, _how_to_extend(trainer))
            return
        where = run.path, cfg.SEED, ctx.step, acceleration.describe(ctx)
        log.info("Run: %s, with seed %d, from step %d (%s).", *where)
        Loop(trainer, run, snapshots, sink, observer).run(phases)


def check_before_training(cfg: Config) -> None:
    if cfg.TRAIN.BATCH_SIZE < 2:
        raise GanstackError("TRAIN.BATCH_SIZE is 1, but batch norm needs 2 or more to train.")
    acceleration.check(cfg)
    transform_names(cfg.get("TRAIN.AUGMENT.POLICY", ""))


def _start(
    recipe: Recipe,
    cfg: Config,
    data: Dataset,
    run: RunFolder,
    device: torch.device,
    first_run: RunFolder | None,
    group: ProcessGroup,
) -> Trainer:
    """A trainer in the state of the newest checkpoint, or else at its beginning."""
    checkpoint = Checkpoint.read(run.checkpoints()[-1]) if run.checkpoints() else None
    memory = checkpoint.memory if checkpoint else None
    ctx = Context(cfg, data, device, memory, first_run.chosen_model() if first_run else None, group)
    seed_torch(cfg.SEED, device)
    trainer = recipe.trainer(ctx)
    acceleration.accelerate(trainer)
    if checkpoint:
        checkpoint.restore(ctx)
    enter(ctx, trainer.phases()[0])
    if checkpoint:
        return trainer
    name, steps = trainer.phases()[0].name, trainer.load_originals()
    ctx.positions[name] = Position(steps, pictures=steps * ctx.pictures_per_step)
    for average in ctx.averages.values():
        average.restart()
    if limits_reached(ctx, trainer.phases()[0]):
        raise GanstackError(
            f"The generator's file name puts it at step {ctx.step}, where this run would already "
            f"be over. {_how_to_extend(trainer)}"
        )
    return trainer


def _evaluator(
    recipe: Recipe, ctx: Context, run: RunFolder, networks: ScoringNetworks
) -> Evaluator | None:
    """What the model can do decides how it is scored."""
    if issubclass(recipe.trained, OwnData):
        return OwnDataScores(ctx, run, recipe.trained.best_by)
    if issubclass(recipe.trained, SelfScoring):
        return OwnScores(ctx, run, recipe.trained.best_by)
    if issubclass(recipe.trained, Sampler):
        return SampleScores(ctx, run, networks)
    if issubclass(recipe.trained, Translator):
        return TranslationScores(ctx, run, recipe.trained.best_by)
    return None


def _agree_on_state(ctx: Context) -> None:
    """Unlike hardware may have made unlike first weights."""
    if len(set(ctx.group.gather((ctx.step, ctx.memory.get("pictures"))))) > 1:
        raise GanstackError(
            "The processes of this run see different pictures or checkpoints. Keep the data and "
            "the run folder where every machine reads them under the same path."
        )
    for network in (*ctx.networks.values(), *(mean.network for mean in ctx.averages.values())):
        ctx.group.copy_from_leader([*network.parameters(), *network.buffers()])


def _how_to_extend(trainer: Trainer) -> str:
    keys = limits_reached(trainer.ctx, trainer.phases()[0])
    limits = " and ".join(f"{key} (now {trainer.cfg[key]})" for key in keys)
    return f"To go on, raise {limits} with --set."
