"""Buzea, Trăușan-Matu and Rebedea, "Automatic Romanian Text Generation Using GPT-2"."""

from typing import Annotated, Any, ClassVar, Literal

import torch
from msgspec import Meta, structs

from corpusmill.progress import Progress
from corpusmill.training.data import Example
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import TINY_SHAPE, TINY_VOCABULARY, encode_texts, new_gpt2, pretrained_config
from corpusmill.training.recipes.base import TextRecipe
from corpusmill.training.release import Release, Row
from corpusmill.training.settings import TINY, Count, Rate, Share, TrainSettings

ROGPT2 = {size: f"readerbench/RoGPT2-{size}" for size in ("base", "medium", "large")}
PAPER_MODEL = "paper"


class ScratchSettings(TrainSettings, kw_only=True):
    base: str = PAPER_MODEL  # The paper's 131M model, "tiny", or any model, which lends only its shape.
    vocabulary: Annotated[int, Meta(ge=257)] = 60_000  # The most tokens that the new tokenizer may have.
    epochs: Count = 15
    learning_rate: Rate = 3e-5
    schedule: Literal["constant", "linear"] = "constant"
    warmup: Share = 0.0


class RomanianScratch(TextRecipe[ScratchSettings]):
    settings_type = ScratchSettings
    named_bases = (TINY, PAPER_MODEL)
    tiny_defaults: ClassVar[dict[str, Any]] = TextRecipe.tiny_defaults | {
        "vocabulary": TINY_VOCABULARY,
        "epochs": 3,
        "warmup": 0.05,
    }

    def build(
        self, release: Release, settings: ScratchSettings, device: torch.device, progress: Progress
    ) -> LanguageModel:
        """Any other base lends only its shape."""
        shape: dict[str, Any] = TINY_SHAPE if settings.base == TINY else {}
        if settings.base not in (TINY, PAPER_MODEL):
            config = pretrained_config(settings.base)
            shape = {"n_layer": config.num_hidden_layers, "n_embd": config.hidden_size}
            shape["n_head"] = config.num_attention_heads
        tokenizer = self.new_tokenizer(release, settings, settings.vocabulary)
        return LanguageModel(new_gpt2(tokenizer, settings.context_tokens, **shape), tokenizer)


class FinetuneSettings(TrainSettings, kw_only=True):
    base: str = ROGPT2["base"]  # RoGPT2's size ("base", "medium" or "large"), or any causal language model.
    learning_rate: Rate = 3e-5


class RomanianFinetune(TextRecipe[FinetuneSettings]):
    settings_type = FinetuneSettings
    named_bases = (TINY, *ROGPT2)

    def resolve(self, settings: FinetuneSettings, release: Release) -> FinetuneSettings:
        return structs.replace(settings, base=ROGPT2.get(settings.base, settings.base))


class RunningText(TextRecipe[TrainSettings]):
    """A body as one line, with no title and no end token: the layout in which models are compared with RoGPT2.

    RoGPT2 saw neither line breaks nor an end token in training. To our own models this looks like the middle of an
    article, which they did see. The first word stands in for the start token, and bears no loss.
    """

    def openings(self, rows: list[Row], tokenizer: Any) -> list[list[int]]:
        # A model such as Llama needs the start token that its tokenizer adds to every text.
        start = [token for token in tokenizer("a")["input_ids"][:1] if token == tokenizer.bos_token_id]
        lines = [" ".join((row["body"] or "").split()) for row in rows]
        return [[*start, *tokens] for tokens in encode_texts(tokenizer, lines)]

    def examples(self, rows: list[Row], tokenizer: Any, settings: TrainSettings) -> list[list[Example]]:
        bodies = [(row["body"] or "").split() for row in rows]
        firsts = self.openings([{"body": " ".join(words[:1])} for words in bodies], tokenizer)
        return [
            [Example(tokens, sum(1 + len(word.encode()) for word in words[1:]), len(first))] if words[1:] else []
            for words, first, tokens in zip(bodies, firsts, self.openings(rows, tokenizer), strict=True)
        ]
