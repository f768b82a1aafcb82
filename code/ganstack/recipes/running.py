"""Doing what a config says: train, resume or evaluate."""

import logging
import secrets
from collections.abc import Mapping
from pathlib import Path

import torch

from ganstack.config import Config, Entry, read_entries, value_of
from ganstack.engine.devices import choose_device
from ganstack.engine.run_folder import RunFolder
from ganstack.engine.scoring import for_training
from ganstack.engine.training import train
from ganstack.errors import GanstackError
from ganstack.recipes import configure, recipe_named
from ganstack.recipes.judges import open_network
from ganstack.recipes.loading import load_trained, weights_file

log = logging.getLogger(__name__)

_EVALUATION_SEED = 100


def start(cfg: Config, output_dir: Path | None, *, insist_on_gpu: bool) -> Path:
    """Train or evaluate. Returns the folder that was written."""
    if not cfg.TRAIN.FLAG:
        return _evaluate(cfg, output_dir, _device(cfg, insist_on_gpu))
    run = RunFolder.fresh(output_dir, cfg.DATASET_NAME, cfg.CONFIG_NAME)
    if cfg.SEED < 0:
        cfg.SEED = 1 + secrets.randbelow(10_000)
    _train(cfg, run, _device(cfg, insist_on_gpu), resuming=False)
    return run.path


def resume(folder: Path, overrides: Mapping[str, Entry], *, insist_on_gpu: bool) -> Path:
    run = RunFolder.existing(folder)
    cfg = configure({**read_entries(run.config), **overrides})
    if not cfg.TRAIN.FLAG:
        key = recipe_named(cfg.RECIPE).weights_key
        raise GanstackError(
            f"--resume only trains. To evaluate this run, use --cfg {run.config} "
            f"--set TRAIN.FLAG=false --set {key}={run.path}."
        )
    if cfg.SEED < 0:
        raise GanstackError(f"{run.config}: a run cannot resume without its SEED. Put it back.")
    _train(cfg, run, _device(cfg, insist_on_gpu), resuming=True)
    return run.path


def _train(cfg: Config, run: RunFolder, device: torch.device, *, resuming: bool) -> None:
    train(recipe_named(cfg.RECIPE), cfg, run, device, for_training(open_network), resuming=resuming)


def _evaluate(cfg: Config, output_dir: Path | None, device: torch.device) -> Path:
    recipe = recipe_named(cfg.RECIPE)
    if not (named := value_of(cfg, recipe.weights_key)):
        raise GanstackError(
            f"TRAIN.FLAG is false, but {recipe.weights_key} names nothing to evaluate. "
            f"Pass --set {recipe.weights_key}=FILE."
        )
    weights = weights_file(Path(named))
    trained = load_trained(weights, cfg).to(device)
    if trained.cfg.RECIPE != cfg.RECIPE:
        raise GanstackError(
            f"{weights} is a {trained.cfg.RECIPE} model, but the config is for {cfg.RECIPE}. "
            "Use the config.yml of its run, with --set TRAIN.FLAG=false."
        )
    if cfg.SEED < 0:
        cfg.SEED = _EVALUATION_SEED
    with torch.no_grad():
        return recipe.evaluate(cfg, trained, weights, output_dir)


def _device(cfg: Config, insist: bool) -> torch.device:
    return choose_device(cfg.GPU_ID if cfg.CUDA else "-1", insist=insist)
