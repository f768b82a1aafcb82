"""How a config's trainer looks at its pictures, found by asking the trainer itself."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from ganstack.config import Entry, entries_of
from ganstack.data.images.store import PictureStore
from ganstack.data.images.views import View
from ganstack.data.record import Dataset
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import OwnData
from ganstack.recipes import configure, recipe_named
from ganstack.recipes.dry_run import DryRun
from ganstack.training.context import Context
from ganstack.training.snapshots import model_file


class _Asked(Exception):
    def __init__(self, views: tuple[View, ...]) -> None:
        self.views = views


class _Listener(Context):
    """Stops a trainer as soon as it asks for pictures, before any is decoded."""

    def pictures(self, *views: View, needs_captions: bool = False) -> list[PictureStore]:
        raise _Asked(views)


def training_view(entries: Mapping[str, Entry], data: Dataset) -> View:
    """Of several, the largest that shows the subject."""
    recipe, cpu = recipe_named(configure(entries).RECIPE), torch.device("cpu")
    # No weights change a crop, so none are downloaded, and a prerequisite stays untrained.
    untrained = {
        key.name: False for key in recipe.settings.declared() if key.name.endswith(".PRETRAINED")
    }
    cfg = configure({**entries, **entries_of(untrained | {"SEED": 0}, "the preview")})
    no_pictures = f"{cfg.RECIPE} trains on no pictures with this config. Leave out --cfg."
    if issubclass(recipe.trained, OwnData):
        raise GanstackError(no_pictures)
    with TemporaryDirectory() as folder:
        prerequisite_model = None
        if first := recipe.prerequisite(cfg):
            prerequisite_model = Path(folder) / "prerequisite.safetensors"
            model_file(
                DryRun(first.cfg, cpu, data if "DATA.SHAPE" in cfg else None).trainer.trained()
            ).write(prerequisite_model)
        try:
            recipe.trainer(_Listener(cfg, data, cpu, prerequisite_model=prerequisite_model))
        except _Asked as asked:
            return max(asked.views, key=lambda view: (view.around_box, view.size))
    raise GanstackError(no_pictures)
