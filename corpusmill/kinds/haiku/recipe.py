"""A small language model of haiku, to fill the database. The paper's was an LSTM; this is a GPT-2."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import torch
from msgspec import Meta

from corpusmill.progress import Progress
from corpusmill.training.data import Example
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import (
    TINY_SHAPE,
    TINY_VOCABULARY,
    encode_texts,
    load_pretrained,
    new_gpt2,
    start_token,
    train_tokenizer,
)
from corpusmill.training.recipes.base import Recipe
from corpusmill.training.release import Release, Row
from corpusmill.training.settings import TINY, Count, Rate, Share, TrainSettings

SMALL = "small"
_NEW_SHAPES: dict[str, dict[str, Any]] = {TINY: TINY_SHAPE, SMALL: TINY_SHAPE | {"n_layer": 4, "n_embd": 256}}


class HaikuSettings(TrainSettings, kw_only=True):
    base: str = SMALL
    vocabulary: Annotated[int, Meta(ge=257)] = TINY_VOCABULARY  # The size of a new model's tokenizer.
    context_tokens: Annotated[int, Meta(ge=8)] = 64
    batch_size: Count = 64
    epochs: Count = 10
    learning_rate: Rate = 1e-3
    weight_decay: Share = 0.1


class Haiku(Recipe[HaikuSettings]):
    """The start token, the haiku on one line, and the end token."""

    settings_type = HaikuSettings
    tiny_defaults: ClassVar[dict[str, Any]] = {"learning_rate": 3e-3, "epochs": 6}
    named_bases = tuple(_NEW_SHAPES)

    def settings(self, given: Mapping[str, Any]) -> HaikuSettings:
        """A pretrained base would forget its Japanese at the rate that suits a new model."""
        pretrained = str(given.get("base", SMALL)) not in _NEW_SHAPES
        return super().settings({"learning_rate": 1e-4, "epochs": 3, **given} if pretrained else given)

    def build(
        self, release: Release, settings: HaikuSettings, device: torch.device, progress: Progress
    ) -> LanguageModel:
        if settings.base not in _NEW_SHAPES:
            return LanguageModel(*load_pretrained(settings.base))
        tokenizer = train_tokenizer(release.bodies("train"), (release.hash, "haiku"), settings.vocabulary)
        return LanguageModel(new_gpt2(tokenizer, settings.context_tokens, **_NEW_SHAPES[settings.base]), tokenizer)

    def examples(self, rows: list[Row], tokenizer: Any, settings: HaikuSettings) -> list[list[Example]]:
        texts = [row["body"] or "" for row in rows]
        return [
            [Example([start_token(tokenizer), *tokens, tokenizer.eos_token_id], len(text.encode()))] if text else []
            for text, tokens in zip(texts, encode_texts(tokenizer, texts), strict=True)
        ]
