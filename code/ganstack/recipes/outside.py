"""Recipes from outside the package: a user's file, or another installed package.

Importing a file runs it, so that happens only for a path that the user has just given.
What is stored holds a recipe's name, and no name leads to a file.
"""

import sys
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from ganstack.errors import GanstackError
from ganstack.training.recipe import Recipe

ENTRY_POINTS = "ganstack.recipes"


@dataclass(frozen=True)
class RecipeFile:
    path: Path
    recipe: Recipe

    @classmethod
    def run(cls, path: Path) -> "RecipeFile":
        """An error in the file keeps its traceback, which is what its author needs."""
        spec = spec_from_file_location(f"ganstack_recipe_{path.stem}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return cls(path, _checked(getattr(module, "RECIPE", None), str(path)))


def installed() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=ENTRY_POINTS)}


def load_installed(name: str) -> Recipe:
    point = installed()[name]
    return _checked(point.load(), f"The entry point {point.name} = {point.value}")


def _checked(found: object, source: str) -> Recipe:
    if not isinstance(found, Recipe):
        raise GanstackError(
            f"{source} gives no recipe. It needs `RECIPE = Recipe(...)`, as in "
            "docs/adding-a-recipe.md."
        )
    return found
