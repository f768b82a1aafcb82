"""The registry: our own recipes, those of installed packages, and files that the user names."""

from collections.abc import Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path

from ganstack.config import Config, Entry, presets
from ganstack.errors import GanstackError, suggestion
from ganstack.recipes.outside import RecipeFile, installed, load_installed
from ganstack.storage.shipped import find_shipped, is_shipped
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
    "infogan": "ganstack.recipes.infogan.recipe",
    "gansformer": "ganstack.recipes.gansformer.recipe",
    "directions": "ganstack.recipes.directions.recipe",
    "encoder": "ganstack.recipes.encoder.recipe",
    "vae": "ganstack.recipes.vae.recipe",
    "classifier": "ganstack.recipes.classifier.recipe",
    "colourise": "ganstack.recipes.colourise.recipe",
    "feature_transfer": "ganstack.recipes.feature_transfer.recipe",
}


FILES: dict[str, RecipeFile] = {}
"""Those that the user has named in this process."""


def recipe_named(name: str) -> Recipe:
    if name in MODULES:
        return import_module(MODULES[name]).RECIPE
    return FILES[name].recipe if name in FILES else load_installed(name)


def add_recipe(file: str | PathLike[str]) -> str:
    """Run a Python file that defines RECIPE, so that its runs and models can be used.

    Args:
        file: Code that you trust. A relative path starts at the working directory.

    Returns:
        The recipe's name, which is that of the file in lower case, without `.py`.

    Raises:
        GanstackError: For bad input, with the cause and the remedy.
    """
    path = Path(file).expanduser().absolute()
    if path.suffix != ".py" or not path.is_file():
        raise GanstackError(f"{path}: there is no such Python file. Check the recipe's path.")
    if (name := path.stem.lower()) in MODULES:
        raise GanstackError(f"{path}: ganstack has its own recipe {name}. Rename the file.")
    FILES[name] = RecipeFile.run(path)
    return name


def recipes_that_can(capability: type) -> str:
    """For the message about a model that lacks it."""
    names = sorted(name for name in MODULES if issubclass(recipe_named(name).trained, capability))
    if not names:
        return "docs/adding-a-recipe.md shows a recipe that can."
    demos = [demo for name in names if (demo := f"demo_{name}") in presets()]
    hint = f" Try --cfg {demos[0]}." if demos else ""
    return f"Train one of the recipes that can: {', '.join(names)}.{hint}"


def configure(entries: Mapping[str, Entry]) -> Config:
    """The checked config of the recipe that `entries` name or imply. Its RECIPE is filled in.

    It runs no recipe's file, so `entries` may come from a stranger's model.
    """
    name = _recipe_of(entries)
    recipe = recipe_named(name)
    # A run records its paths whole, which would turn a model's name into a folder's.
    key = entries.get(recipe.weights_key)
    if key and is_shipped(model := find_shipped(Path(key.text))):
        entries = {**entries, recipe.weights_key: Entry(str(model), key.place)}
    return recipe.settings.parse(entries).replace({"RECIPE": name}).checked()


def _recipe_of(entries: Mapping[str, Entry]) -> str:
    if (named := entries.get("RECIPE")) and named.text:
        if (name := named.text.lower()) in MODULES or name in FILES or name in installed():
            return name
        known = [*MODULES, *FILES, *installed()]
        hint = suggestion(name, known) or f" Choose from {', '.join(known)}."
        raise GanstackError(
            f"{named.place}: there is no recipe {named.text!r}.{hint} For a recipe from outside "
            "ganstack, install its package, or name its file with --recipe FILE.py "
            "(in Python, ganstack.add_recipe)."
        )
    # Of several claims, the one that knows most of the keys is right, and the rest are typos.
    kinds = {name: recipe_named(name).settings for name in MODULES}
    claimants = [name for name in MODULES if kinds[name].claims(entries)]
    return max(
        claimants or list(MODULES)[:1],
        key=lambda name: len(entries.keys() & {k.name.upper() for k in kinds[name].declared()}),
    )
