"""The recipes of the `corpusmill.recipes` entry points. Each is imported only when it is used."""

from typing import TYPE_CHECKING, Any

from corpusmill.config.model_record import CLASSIFIER
from corpusmill.errors import CorpusmillError
from corpusmill.registry import load_registered, registered

if TYPE_CHECKING:
    from corpusmill.training.recipes.base import Recipe


def recipe_names() -> list[str]:
    return sorted({CLASSIFIER, *registered("recipes")})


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
    if name == CLASSIFIER:
        raise CorpusmillError(f"`{name}` trains no language model, which is needed here. Choose another recipe.")
    recipe = load_registered("recipes", name)
    if not (isinstance(recipe, type) and issubclass(recipe, Recipe)):
        raise CorpusmillError(f"The recipe `{name}` must be a subclass of Recipe.")
    if missing := sorted(recipe.__abstractmethods__):
        raise CorpusmillError(f"The recipe `{name}` lacks the method `{missing[0]}`. Add it to the class.")
    return recipe()
