"""What the trainer needs from a recipe (settings, a model and examples), and the recipe for plain text."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import torch
from msgspec import structs

from corpusmill.config.cache import cached_for_release, digest
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.data import Dataset, Example, sample, write_examples
from corpusmill.training.model import LanguageModel
from corpusmill.training.optimisers import adamw
from corpusmill.training.photo_features import PhotoEncoder
from corpusmill.training.pretrained import (
    TINY_SHAPE,
    TINY_VOCABULARY,
    encode_texts,
    fit_embeddings,
    load_pretrained,
    new_gpt2,
    start_token,
    train_tokenizer,
)
from corpusmill.training.release import Release, Row
from corpusmill.training.sampling import Prompt, Sampling
from corpusmill.training.settings import TINY, TrainSettings, checked_settings

S = TypeVar("S", bound=TrainSettings)


def full_text(row: Row) -> str:
    return (f"{row['title']}\n" if row["title"] else "") + (row["body"] or "")


def training_texts(release: Release, most: int | None) -> Iterator[str]:
    """A seeded sample."""
    return map(full_text, release.rows_at("train", ["title", "body"], sample(release.size("train"), most)))


class Recipe(ABC, Generic[S]):
    settings_type: type[S] = TrainSettings  # type: ignore[assignment]
    # The defaults that differ where `base` is "tiny".
    tiny_defaults: ClassVar[dict[str, Any]] = {"context_tokens": 256, "learning_rate": 3e-3, "schedule": "linear"}
    named_bases: ClassVar[tuple[str, ...]] = (TINY,)  # These never mean a folder.
    columns: ClassVar[tuple[str, ...]] = ("body",)  # A release must have these.
    optional_columns: ClassVar[tuple[str, ...]] = ()
    example_settings: ClassVar[tuple[str, ...]] = ()  # The settings that `examples` reads: they key the token cache.

    @abstractmethod
    def build(self, release: Release, settings: S, device: torch.device, progress: Progress) -> LanguageModel:
        """The model as training starts. torch is already seeded, and the trainer moves the model to `device`."""

    @abstractmethod
    def examples(self, rows: list[Row], tokenizer: Any, settings: S) -> list[list[Example]]:
        """For each row, its examples: none, one or several."""

    def openings(self, rows: list[Row], tokenizer: Any) -> list[list[int]]:
        """The tokens that `generate` goes on from. A row has the user's prompt as `body`, and may have a `title`."""
        return [[start_token(tokenizer), *text] for text in encode_texts(tokenizer, list(map(full_text, rows)))]

    def titles(self, model: LanguageModel, blank: Prompt, count: int, sampling: Sampling) -> Sequence[str | None]:
        """Made up for `generate`, where the recipe marks titles. `blank` has the photo and the category."""
        return [None] * count

    def choose(self, given: Mapping[str, Any], release: Release, device: torch.device) -> dict[str, Any]:
        """Defaults that depend on the release, the device and the `given` settings, which are valid and prevail."""
        return {}

    def optimisers(self, model: LanguageModel, settings: S) -> list[torch.optim.Optimizer]:
        """Between them they update every trained weight. Each of their groups has a `peak_lr`."""
        return [adamw(model, settings)]

    def resolve(self, settings: S, release: Release) -> S:
        """Settle the settings that depend on the release. A resumed run keeps what was settled at its start."""
        return settings

    def load(self, folder: str | Path, device: torch.device) -> LanguageModel:
        """The trained model, from what `LanguageModel.save` wrote."""
        return LanguageModel.load(folder).place(device)

    def settings(self, given: Mapping[str, Any]) -> S:
        settings = checked_settings(self.settings_type, given)
        if settings.base == TINY:
            return checked_settings(self.settings_type, {**self.tiny_defaults, **given})
        if settings.base not in self.named_bases and (folder := Path(settings.base).expanduser()).is_dir():
            return structs.replace(settings, base=str(folder.resolve()))  # It is found again from any directory.
        return settings

    def tokenised(
        self, release: Release, split: Split, tokenizer: Any, settings: S, progress: Progress = silent
    ) -> Dataset:
        release.require(split, self.columns)

        def batches() -> Iterator[list[Example]]:
            done, total = 0, release.size(split)
            for rows in release.rows(split, self.columns + self.optional_columns):
                by_row = enumerate(self.examples(rows, tokenizer, settings), done)
                yield [example._replace(row=row) for row, examples in by_row for example in examples]
                done += len(rows)
                progress(f"Tokenising {split}", done, total)

        own_settings = [getattr(settings, name) for name in self.example_settings]
        # With the recipe's source in the key, tokens never outlive the code that laid them out.
        classes = [kind for kind in type(self).__mro__ if issubclass(kind, Recipe)]
        source = [(kind.__name__, inspect.getsource(sys.modules[kind.__module__])) for kind in classes]
        rules = tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else tokenizer.get_vocab()
        vocabulary = rules, tokenizer.bos_token_id, tokenizer.eos_token_id
        key = digest(split, version("corpusmill"), source, vocabulary, own_settings)
        folder = cached_for_release("tokens", release.hash, key, lambda folder: write_examples(folder, batches()))
        data = Dataset.open(folder)
        if not len(data.examples):
            raise CorpusmillError(f"The {split} split of {release.folder} has no text that this recipe can use.")
        return data

    def dataset(
        self, release: Release, split: Split, model: LanguageModel, settings: S, progress: Progress = silent
    ) -> Dataset:
        """The split's tokens, its categories, and its photos if the model looks at them."""
        data = self.tokenised(release, split, model.tokenizer, settings, progress)
        encoder = PhotoEncoder(model.image_encoder, model.device) if model.image_encoder else None
        photos = encoder.of_split(release, split, progress) if encoder else None
        classes = model.classes or release.classes
        return replace(data, categories=release.categories(split, classes), classes=classes, photos=photos)


_ARTICLES_FOR_A_TINY_TOKENIZER = 10_000


class TextRecipe(Recipe[S]):
    """The start token, the title on a line of its own, the body, and the end token. Any causal model can read it.

    Other layouts of a subclass cover the same text, so that bits per byte compare across them.
    """

    optional_columns = ("title",)

    def build(self, release: Release, settings: S, device: torch.device, progress: Progress) -> LanguageModel:
        return LanguageModel(*self.starting_point(release, settings))

    def starting_point(self, release: Release, settings: S, special_tokens: Sequence[str] = ()) -> tuple[Any, Any]:
        """The base's network and tokenizer, which hold `special_tokens`."""
        if settings.base == TINY:
            tokenizer = self.new_tokenizer(release, settings, TINY_VOCABULARY, special_tokens)
            return new_gpt2(tokenizer, settings.context_tokens, **TINY_SHAPE), tokenizer
        network, tokenizer = load_pretrained(settings.base)
        tokenizer.add_tokens(list(special_tokens), special_tokens=True)
        fit_embeddings(network, tokenizer)
        return network, tokenizer

    def examples(self, rows: list[Row], tokenizer: Any, settings: S) -> list[list[Example]]:
        return [
            [Example([*tokens, tokenizer.eos_token_id], len(full_text(row).encode()))] if row["body"] else []
            for row, tokens in zip(rows, self.openings(rows, tokenizer), strict=True)
        ]

    def new_tokenizer(self, release: Release, settings: S, size: int, special_tokens: Sequence[str] = ()) -> Any:
        most = _ARTICLES_FOR_A_TINY_TOKENIZER if settings.base == TINY else None
        return train_tokenizer(training_texts(release, most), (release.hash, most), size, special_tokens)
