"""A trained or published model, ready to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from corpusmill.config.model_record import CLASSIFIER, RECORD_FILE, ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.text import composed
from corpusmill.training.devices import explaining_memory, pick_device
from corpusmill.training.model import LanguageModel
from corpusmill.training.photo_features import PhotoEncoder
from corpusmill.training.pretrained import decode_tokens
from corpusmill.training.recipes import recipe_named
from corpusmill.training.recipes.base import Recipe, TextRecipe
from corpusmill.training.release import NO_CATEGORY, category_named
from corpusmill.training.sampling import Prompt, Sampling, sample_texts
from corpusmill.training.settings import TrainSettings

MEMORY_REMEDY = 'Use a smaller model, a larger machine, or `device="cpu"`.'


class Article(Struct):
    title: str | None  # None from a model that does not mark its titles; any title is then the body's first line.
    body: str
    stopped: bool  # The model ended it, and not a limit.

    def __str__(self) -> str:
        return f"{self.title}\n\n{self.body}" if self.title else self.body


@dataclass(frozen=True)
class Writer:
    name: str
    model: LanguageModel
    recipe: Recipe[Any]
    settings: TrainSettings
    record: ModelRecord | None  # None for a model that was trained elsewhere.

    @classmethod
    def load(cls, name: str | Path, device: str = "auto") -> "Writer":
        """`name` is a model's folder, or its name on the Hub."""
        folder, record = ModelRecord.locate(name)
        if record and record.recipe == CLASSIFIER:
            raise CorpusmillError(f"{name} is a classifier, which writes no text. Give a language model.")
        recipe = recipe_named(record.recipe) if record else TextRecipe()
        with explaining_memory(MEMORY_REMEDY):
            model = recipe.load(folder, pick_device(device))
        if model.context and not record:
            raise CorpusmillError(f"{Path(folder, RECORD_FILE)} is missing. Copy the model's folder again.")
        settings = recipe.settings(record.settings) if record else TrainSettings(context_tokens=model.context_tokens)
        model.context_tokens = min(model.context_tokens, settings.context_tokens)
        return cls(str(name), model, recipe, settings, record)

    def write(
        self,
        *,
        image: Path | str | None = None,
        category: str | None = None,
        title: str | None = None,
        prompt: str = "",
        count: int = 1,
        sampling: Sampling | None = None,
        progress: Progress = silent,
    ) -> list[Article]:
        """`count` texts whose bodies begin with `prompt`. Given no title either, a model may make one up."""
        sampling, tokenizer, prompt = sampling or Sampling(), self.model.tokenizer, composed(prompt).strip()
        title = title and composed(title)  # A release has no decomposed accents, so the model knows none.
        blank = self._blank_prompt(image, category)
        with explaining_memory(MEMORY_REMEDY):
            titles: Sequence[str | None] = [title] * count
            if not title and not prompt:
                titles = self.recipe.titles(self.model, blank, count, sampling)
            openings = self.recipe.openings([{"title": title, "body": prompt} for title in titles], tokenizer)
            prompts = [structs.replace(blank, tokens=tokens) for tokens in openings]
            bodies = sample_texts(self.model, prompts, sampling, progress=progress)
        return [
            Article(title, (prompt + self.continuation(opening, body.tokens)).strip(), body.stopped)
            for title, opening, body in zip(titles, openings, bodies, strict=True)
        ]

    def continuation(self, opening: Sequence[int], tokens: Sequence[int]) -> str:
        """Decoded after its opening, since some tokenizers drop the space that begins a text."""
        before = decode_tokens(self.model.tokenizer, opening)
        return decode_tokens(self.model.tokenizer, [*opening, *tokens]).removeprefix(before)

    def _blank_prompt(self, image: Path | str | None, category: str | None) -> Prompt:
        model = self.model
        if category and not model.reads_category:
            raise CorpusmillError(f"{self.name} was not trained on categories. Leave out `category=`.")
        blank = Prompt([], category_named(category, model.classes) if category else NO_CATEGORY)
        if image:
            if not model.image_encoder:
                raise CorpusmillError(f"{self.name} was not trained on photos. Leave out `image=`.")
            blank.photo = PhotoEncoder(model.image_encoder, model.device).of_file(Path(image))
        return blank
