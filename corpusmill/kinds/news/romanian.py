"""Buzea, Trăușan-Matu and Rebedea, "Automatic Romanian Text Generation Using GPT-2"."""

from typing import Annotated, Any, ClassVar, Literal

import torch
from msgspec import Meta, structs

from corpusmill.progress import Progress
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import TINY_SHAPE, TINY_VOCABULARY, load_pretrained, new_gpt2
from corpusmill.training.recipes.base import TextRecipe
from corpusmill.training.release import Release
from corpusmill.training.settings import TINY, Count, Rate, Share, TrainSettings

ROGPT2 = {size: f"readerbench/RoGPT2-{size}" for size in ("base", "medium", "large")}
PAPER_MODEL = "paper"


class ScratchSettings(TrainSettings, kw_only=True):
    base: str = PAPER_MODEL
    vocabulary: Annotated[int, Meta(ge=257)] = 60_000
    epochs: Count = 15
    learning_rate: Rate = 3e-5
    schedule: Literal["constant", "linear"] = "constant"
    warmup: Share = 0.0


class RomanianScratch(TextRecipe[ScratchSettings]):
    settings_type = ScratchSettings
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
            config = load_pretrained(settings.base)[0].config
            shape = {"n_layer": config.num_hidden_layers, "n_embd": config.hidden_size}
            shape["n_head"] = config.num_attention_heads
        tokenizer = self.new_tokenizer(release, settings, settings.vocabulary)
        return LanguageModel(new_gpt2(tokenizer, settings.context_tokens, **shape), tokenizer)


class FinetuneSettings(TrainSettings, kw_only=True):
    base: str = ROGPT2["base"]
    learning_rate: Rate = 3e-5


class RomanianFinetune(TextRecipe[FinetuneSettings]):
    settings_type = FinetuneSettings

    def resolve(self, settings: FinetuneSettings, release: Release) -> FinetuneSettings:
        return structs.replace(settings, base=ROGPT2.get(settings.base, settings.base))
