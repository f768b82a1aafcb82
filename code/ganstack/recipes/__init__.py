"""The registry. A recipe is a folder whose `recipe.py` defines RECIPE, and its name here."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ganstack.config import Config, Entry, build, presets
from ganstack.errors import GanstackError, suggestion
from ganstack.storage.shipped import find_model, is_shipped

if TYPE_CHECKING:
    from ganstack.training.recipe import Recipe

# The first takes any config that no other claims.
MODULES = {
    "stackgan2": "ganstack.recipes.stackgan2.recipe",
    "stackgan1": "ganstack.recipes.stackgan1.recipe",
    "attngan": "ganstack.recipes.attngan.recipe",
    "damsm": "ganstack.recipes.damsm.recipe",
    "finegan": "ganstack.recipes.finegan.recipe",
    "turbo": "ganstack.recipes.turbo.recipe",
    "stylegan2": "ganstack.recipes.stylegan2.recipe",
    "inverter": "ganstack.recipes.inverter.recipe",
    "finegan_progressive": "ganstack.recipes.finegan_progressive.recipe",
    "vhe": "ganstack.recipes.vhe.recipe",
    "s2igan": "ganstack.recipes.s2igan.recipe",
    "cycle": "ganstack.recipes.cycle.recipe",
}


def recipe_named(name: str) -> "Recipe":
    return import_module(MODULES[name]).RECIPE


def recipes_that_can(capability: type) -> str:
    """For the message about a model that lacks it."""
    names = sorted(name for name in MODULES if issubclass(recipe_named(name).trained, capability))
    demos = [demo for name in names if (demo := f"demo_{name}") in presets()]
    hint = f" Try --cfg {demos[0]}." if demos else ""
    return f"Train one of the recipes that can: {', '.join(names)}.{hint}"


def configure(entries: Mapping[str, Entry]) -> Config:
    """The checked config of the recipe that `entries` name or imply. Its RECIPE is filled in."""
    name = _recipe_of(entries)
    recipe = recipe_named(name)
    # A run records its paths whole, which would turn a model's name into a folder's.
    if (key := entries.get(recipe.weights_key)) and is_shipped(model := find_model(Path(key.text))):
        entries = {**entries, recipe.weights_key: Entry(str(model), key.place)}
    cfg = build(recipe.keys, entries)
    cfg.RECIPE = name
    recipe.check(cfg)
    return cfg


def _recipe_of(entries: Mapping[str, Entry]) -> str:
    if (named := entries.get("RECIPE")) and named.text:
        if named.text.lower() not in MODULES:
            hint = suggestion(named.text.lower(), MODULES) or f" Choose from {', '.join(MODULES)}."
            raise GanstackError(f"{named.place}: there is no recipe {named.text!r}.{hint}")
        return named.text.lower()
    # Of several claims, the one that knows most of the keys is right, and the rest are typos.
    claimants = [name for name in MODULES if recipe_named(name).claims(entries)]
    return max(
        claimants or list(MODULES)[:1],
        key=lambda name: len(entries.keys() & {k.name.upper() for k in recipe_named(name).keys}),
    )
