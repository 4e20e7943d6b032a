"""Buñag and Esquivel, "Transformer-Based Conditional Language Models to Generate Filipino News Articles"."""

from typing import Annotated, Any, ClassVar

import torch
from msgspec import Meta, structs

from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import encode_texts
from corpusmill.training.recipes.base import TextRecipe
from corpusmill.training.recipes.conditioning import ConditionedSettings, new_context, resolve_conditions
from corpusmill.training.release import Release, Row
from corpusmill.training.sampling import Prompt, Sampling, sample_texts
from corpusmill.training.settings import Rate

TITLE, BODY = "<|title|>", "<|body|>"
_MOST_TITLE_TOKENS = 48


class PsaSettings(ConditionedSettings, kw_only=True):
    base: str = "jcblaise/gpt2-tagalog"  # Any GPT-2, by its folder or its name on the Hub, or "tiny".
    pretrained: bool = True  # If this is false, only the base's architecture and tokenizer are used.
    context_tokens: Annotated[int, Meta(ge=8)] = 1024
    truncate: bool = True
    context_learning_rate: Rate | None = 3e-4


class FilipinoPsa(TextRecipe[PsaSettings]):
    """The title token, the title, the body token, the body and the end token."""

    settings_type = PsaSettings
    # Cut at the short context of a tiny model, few articles would keep their end token.
    tiny_defaults: ClassVar[dict[str, Any]] = TextRecipe.tiny_defaults | {
        "truncate": False,
        "context_learning_rate": 1e-3,
    }

    def openings(self, rows: list[Row], tokenizer: Any) -> list[list[int]]:
        title_token, body_token = tokenizer.convert_tokens_to_ids([TITLE, BODY])
        titles, bodies = (encode_texts(tokenizer, [row[part] or "" for row in rows]) for part in ("title", "body"))
        return [[title_token, *title, body_token, *body] for title, body in zip(titles, bodies, strict=True)]

    def titles(self, model: LanguageModel, blank: Prompt, count: int, sampling: Sampling) -> list[str]:
        title_token, body_token = model.tokenizer.convert_tokens_to_ids([TITLE, BODY])
        limits = structs.replace(sampling, max_tokens=_MOST_TITLE_TOKENS, min_words=1, max_words=None)
        written = sample_texts(model, [structs.replace(blank, tokens=[title_token])] * count, limits, [body_token])
        return [" ".join(title.text.split()) for title in written]

    def resolve(self, settings: PsaSettings, release: Release) -> PsaSettings:
        return resolve_conditions(settings, release)

    def build(self, release: Release, settings: PsaSettings, device: torch.device, progress: Progress) -> LanguageModel:
        network, tokenizer = self.starting_point(release, settings, [TITLE, BODY])
        if network.config.model_type != "gpt2":
            raise CorpusmillError(f"{settings.base} is a {network.config.model_type} model. This recipe takes a GPT-2.")
        if not settings.pretrained:
            network = type(network)(network.config)
        return LanguageModel(network, tokenizer, new_context(network, release, settings, device, progress))
