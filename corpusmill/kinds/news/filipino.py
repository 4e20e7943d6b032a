"""Buñag and Esquivel, "Transformer-Based Conditional Language Models to Generate Filipino News Articles"."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from msgspec import Meta, structs

from corpusmill.config.model_record import ContextConfig
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress
from corpusmill.training.data import sample
from corpusmill.training.model import LanguageModel
from corpusmill.training.photo_features import PIXELS, RESNET, PhotoEncoder
from corpusmill.training.pretrained import ModelUnavailableError, encode_texts
from corpusmill.training.pseudo_attention import Context
from corpusmill.training.recipes.base import TextRecipe
from corpusmill.training.release import NO_CATEGORY, Release, Row
from corpusmill.training.sampling import Prompt, Sampling, sample_texts
from corpusmill.training.settings import TINY, Rate, TrainSettings

TITLE, BODY = "<|title|>", "<|body|>"
Conditions = Literal["auto", "none", "image", "category", "both"]
_MOST_TITLE_TOKENS = 48
_PHOTOS_FOR_CENTRING = 10_000


class PsaSettings(TrainSettings, kw_only=True):
    base: str = "jcblaise/gpt2-tagalog"
    pretrained: bool = True  # If false, the base lends only its shape and its tokenizer.
    condition_on: Conditions = "auto"
    image_encoder: str = "auto"
    separate_projections: bool = False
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
        available = conditions_in(release)
        conditions = available if settings.condition_on == "auto" else settings.condition_on
        if available != "both" and conditions not in ("none", available):
            lacking = "photos" if conditions != "category" and available != "image" else "two or more categories"
            raise CorpusmillError(f"The training split of {release.folder} lacks {lacking}. Leave out `condition_on=`.")
        encoder = settings.image_encoder
        if encoder == "auto":
            offline_trial = settings.base == TINY and conditions in ("image", "both") and not _resnet_is_available()
            encoder = PIXELS if offline_trial else RESNET
        elif encoder != PIXELS and Path(encoder).is_dir():
            encoder = str(Path(encoder).resolve())  # The model finds it again by this, from any working directory.
        return structs.replace(settings, condition_on=conditions, image_encoder=encoder)

    def build(self, release: Release, settings: PsaSettings, device: torch.device, progress: Progress) -> LanguageModel:
        network, tokenizer = self.starting_point(release, settings, [TITLE, BODY])
        if network.config.model_type != "gpt2":
            raise CorpusmillError(f"{settings.base} is a {network.config.model_type} model. This recipe takes a GPT-2.")
        if not settings.pretrained:
            network = type(network)(network.config)
        if settings.condition_on == "none":
            return LanguageModel(network, tokenizer)

        config = ContextConfig(
            layers=network.config.n_layer,
            width=network.config.n_embd,
            heads=network.config.n_head,
            category=settings.condition_on != "image",
            classes=release.classes,
            separate_projections=settings.separate_projections,
        )
        if settings.condition_on == "category":
            return LanguageModel(network, tokenizer, Context(config))
        # Whether the encoder loads or its features are cached must not move the random numbers.
        with torch.random.fork_rng(devices=[]):
            features = PhotoEncoder(settings.image_encoder, device).of_split(release, "train", progress).features
        if not len(features):
            raise CorpusmillError(f'No photo in {release.folder} is readable. Use `condition_on="category"`.')
        context = Context(
            structs.replace(config, image_encoder=settings.image_encoder, image_features=features.shape[1])
        )
        typical = np.array(features[sample(len(features), _PHOTOS_FOR_CENTRING)], np.float32)
        context.centre_photos_on(torch.from_numpy(typical))
        return LanguageModel(network, tokenizer, context)


def conditions_in(release: Release) -> Conditions:
    has_categories = len(set(release.categories("train").tolist()) - {NO_CATEGORY}) > 1
    if release.has_photos("train"):
        return "both" if has_categories else "image"
    return "category" if has_categories else "none"


def _resnet_is_available() -> bool:
    try:
        return PhotoEncoder(RESNET, torch.device("cpu")).width > 0
    except ModelUnavailableError:
        return False
