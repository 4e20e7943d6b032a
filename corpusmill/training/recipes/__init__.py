"""The recipes by name. Each is imported only when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from corpusmill.training.recipes.base import Recipe

# A name, and the `module:class` of its Recipe.
RECIPES = {
    "filipino-psa": "corpusmill.kinds.news.filipino:FilipinoPsa",
    "romanian-scratch": "corpusmill.kinds.news.romanian:RomanianScratch",
    "romanian-finetune": "corpusmill.kinds.news.romanian:RomanianFinetune",
    "vietnamese-poems": "corpusmill.kinds.poems.recipe:VietnamesePoems",
    "haiku": "corpusmill.kinds.haiku.recipe:Haiku",
}


def check_recipe_name(name: str) -> None:
    if name not in RECIPES:
        raise CorpusmillError(f"There is no recipe named `{name}`. Choose from {', '.join(RECIPES)}.")


def recipe_named(name: str) -> "Recipe[Any]":
    check_recipe_name(name)
    module, _, class_name = RECIPES[name].partition(":")
    return getattr(import_module(module), class_name)()
