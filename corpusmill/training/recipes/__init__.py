"""The recipes of the `corpusmill.recipes` entry points. Each is imported only when it is used."""

from typing import TYPE_CHECKING, Any

from corpusmill.errors import CorpusmillError
from corpusmill.registry import registered

if TYPE_CHECKING:
    from corpusmill.training.recipes.base import Recipe


def recipe_names() -> list[str]:
    return sorted(registered("recipes"))


def check_recipe_name(name: str) -> None:
    if name not in recipe_names():
        raise CorpusmillError(
            f"There is no recipe named `{name}`. Choose from {', '.join(recipe_names())}, "
            "or install the package that adds it."
        )


def recipe_named(name: str) -> "Recipe[Any]":
    """The name may come from a model's folder, so it only ever picks among the installed recipes."""
    from corpusmill.training.recipes.base import Recipe

    check_recipe_name(name)
    point = registered("recipes")[name]
    try:
        recipe = point.load()
    except (ImportError, AttributeError) as error:
        raise CorpusmillError(f"Cannot load the recipe `{name}`: {error}. Install its package again.") from error
    if not (isinstance(recipe, type) and issubclass(recipe, Recipe)):
        raise CorpusmillError(f"The recipe `{name}` is {point.value}, which is no subclass of Recipe. Make it one.")
    return recipe()
