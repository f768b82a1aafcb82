"""From a path to a trained model, whichever recipe made it."""

from copy import deepcopy
from pathlib import Path

from ganstack.config import Config, entries_of
from ganstack.engine.model_file import ModelFile
from ganstack.engine.run_folder import weights_file
from ganstack.engine.sampler import Trained
from ganstack.engine.weights import is_original, load_state
from ganstack.errors import GanstackError
from ganstack.recipes import configure, recipe_named


def load_trained(path: Path, cfg: Config | None = None) -> Trained:
    """A run folder, a model file or, with its `cfg`, an original's file. It is on the CPU."""
    path = weights_file(path)
    if not is_original(path):
        stored = ModelFile.read(path)
        own = configure(entries_of(stored.config, str(path)))
        trained = recipe_named(own.RECIPE).trained(own, stored.assets)
        load_state(trained, stored.state, path)
    elif cfg is None:
        raise GanstackError(
            f"{path} holds weights but no settings. Name its config with --cfg, "
            "or give the run folder or an exported model."
        )
    else:
        trained = recipe_named(cfg.RECIPE).trained.from_original(deepcopy(cfg), path)
    return trained.eval().requires_grad_(False)
