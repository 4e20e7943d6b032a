"""How an article is laid out as tokens. Every layout covers the same text, so bits per byte compare across them."""

from collections.abc import Sequence
from typing import Any

import torch

from corpusmill.training.data import Example, sample
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import (
    TINY_SHAPE,
    TINY_VOCABULARY,
    fit_embeddings,
    load_pretrained,
    new_gpt2,
    train_tokenizer,
)
from corpusmill.training.progress import Progress
from corpusmill.training.recipes.base import Recipe, S, full_text
from corpusmill.training.release import Release, Row
from corpusmill.training.settings import TINY

_ARTICLES_FOR_A_TINY_TOKENIZER = 10_000


class NewsRecipe(Recipe[S]):
    """The start token, the title on a line of its own, the body, and the end token. Any causal model can read it."""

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
        rows = release.rows_at("train", ["title", "body"], sample(release.size("train"), most))
        return train_tokenizer(map(full_text, rows), (release.hash, most), size, special_tokens)
