"""Teaches a pretrained model the release's language, and saves it as a plain transformers model."""

import math
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from msgspec import Meta, structs

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress
from corpusmill.training.devices import pick_device, require_versions, total_memory
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import (
    decode_tokens,
    empty_network,
    encode_texts,
    fits_in_memory,
    frozen_dtype,
    load_pretrained,
    with_lora,
)
from corpusmill.training.recipes.base import TextRecipe, training_texts
from corpusmill.training.release import Release
from corpusmill.training.settings import TINY, TrainSettings
from corpusmill.training.vocabulary import extend_embeddings, extend_tokenizer, merge_new_rows, train_new_rows

# Apache-2.0, pretrained on 119 languages, and of an architecture that the trainer packs.
DEFAULT_BASE = "Qwen/Qwen3-0.6B-Base"
_BYTES_A_TRAINED_WEIGHT = 16  # The weight, its gradient and Adam's two averages, in fp32.
_MORE_BYTES_ON_A_GPU = 4  # Its 16-bit copy, and its share of the logits and of the head's second gradient.
_FULL_RATE_TIMES_WIDTH = 0.1  # Wider models need lower rates.
_LORA_RATE = 2e-4
_DOCUMENTS_FOR_THE_VOCABULARY = 50_000
_DOCUMENTS_FOR_ESTIMATES = 100
_BYTES_A_TOKEN = 2.5  # About what a base's tokenizer gives outside English.
_MOST_LETTERS_LOST = 0.005

Method = Literal["auto", "full", "lora"]


class AdaptSettings(TrainSettings, kw_only=True):
    """Unless they are given, the recipe chooses the learning rate, the batch size and the validation examples.

    A run with `minutes` also ends after about `epochs`, since a pretrained model soon learns a corpus by heart.
    """

    base: str = DEFAULT_BASE  # Any causal language model, by its folder or its name on the Hub.
    method: Method = "auto"  # `auto` trains all weights if that fits in memory, or else LoRA.
    extend_vocabulary: bool = False  # Add tokens for the language's own words to the base's tokenizer.
    # The most tokens to add; giving it turns `extend_vocabulary` on. By default, enough to shorten the text by 40%.
    new_tokens: Annotated[int, Meta(ge=1, le=2**17)] | None = None
    lora_rank: Annotated[int, Meta(ge=1, le=1024)] = 64  # A higher rank can learn more, and takes more memory.
    lora_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # The share of the adapter's inputs that a step leaves out.
    context_tokens: Annotated[int, Meta(ge=8)] = 1024  # The most tokens that the model reads at once.


class AdaptedModel(LanguageModel):
    def save(self, folder: Path) -> None:
        """The adapter and the new embeddings become part of the weights, so that loading needs only transformers."""
        merge_new_rows(self.network)
        if hasattr(self.network, "merge_and_unload"):
            self.network = self.network.merge_and_unload()
        super().save(folder)


class Adapt(TextRecipe[AdaptSettings]):
    settings_type = AdaptSettings

    def choose(self, given: Mapping[str, Any], release: Release, device: torch.device) -> dict[str, Any]:
        settings = self.resolve(self.settings(given), release)
        if settings.base == TINY:
            return {}
        width = empty_network(settings.base).get_input_embeddings().embedding_dim
        rate = _LORA_RATE if settings.method == "lora" else _FULL_RATE_TIMES_WIDTH / width
        # Off a GPU, one example takes seconds, and a short run needs its time for many steps.
        batch_size, validated = (16, 500) if device.type == "cuda" else (1, 16)
        chosen = {"learning_rate": float(f"{rate:.2g}"), "batch_size": batch_size, "validation_examples": validated}
        if settings.minutes:
            sizes = [len(text.encode()) for text in training_texts(release, _DOCUMENTS_FOR_ESTIMATES)]
            pieces = sum(1 + size // (_BYTES_A_TOKEN * settings.context_tokens) for size in sizes) / len(sizes)
            examples = settings.epochs * release.size("train") * pieces
            chosen["max_steps"] = math.ceil(examples / given.get("batch_size", batch_size))
        return chosen

    def resolve(self, settings: AdaptSettings, release: Release) -> AdaptSettings:
        base, method = settings.base, settings.method
        if base != TINY:
            if Path(base).is_dir():
                ModelRecord.locate(base)  # Refuses a model that is unfinished or damaged.
            method = _method(base, method, pick_device(settings.device))
        extend = settings.extend_vocabulary or bool(settings.new_tokens)
        method = "full" if method == "auto" else method
        return structs.replace(settings, method=method, extend_vocabulary=extend)

    def build(
        self, release: Release, settings: AdaptSettings, device: torch.device, progress: Progress
    ) -> LanguageModel:
        lora = settings.method == "lora"
        if lora:
            require_versions("peft")
        if settings.base == TINY:
            network, tokenizer = self.starting_point(release, settings)
        else:
            dtype = frozen_dtype(settings.base, device, settings.precision) if lora else torch.float32
            network, tokenizer = load_pretrained(settings.base, dtype=dtype)
        _require_letters(tokenizer, list(training_texts(release, _DOCUMENTS_FOR_ESTIMATES)), settings.base)
        pieces = {}
        if settings.extend_vocabulary:
            progress("Extending the vocabulary", 0, 1)
            pieces = extend_tokenizer(
                tokenizer, training_texts(release, _DOCUMENTS_FOR_THE_VOCABULARY), settings.new_tokens
            )
            extend_embeddings(network, tokenizer, pieces)
            progress("Extending the vocabulary", 1, 1, f"{len(pieces):,} new tokens")
        # Made from the bare network, which is how it knows that it may pack its batches.
        model = AdaptedModel(network, tokenizer)
        if lora:
            model.network = with_lora(network, settings.lora_rank, settings.lora_dropout)
        if pieces:
            train_new_rows(network, pieces)
        return model


def _method(base: str, wanted: Method, device: torch.device) -> Method:
    """Decided from the base's configuration, before its weights are downloaded."""
    parameters = empty_network(base).num_parameters()
    in_full = _BYTES_A_TRAINED_WEIGHT * parameters
    fits = fits_in_memory(in_full + _MORE_BYTES_ON_A_GPU * parameters * (device.type == "cuda"), device)
    method: Method = wanted if wanted != "auto" else "full" if fits else "lora"
    needed = in_full if method == "full" else frozen_dtype(base, device).itemsize * parameters
    if needed > (available := total_memory(device)):
        remedy = "Leave out the setting `method`" if method == "full" else "Choose a smaller `base=`"
        raise CorpusmillError(
            f"Training {base} {'in full' if method == 'full' else 'with LoRA'} needs over {needed / 2**30:.1f} GiB "
            f"of memory, and {device} has {available / 2**30:.1f}. {remedy}, or use a larger machine."
        )
    return method


def _require_letters(tokenizer: Any, texts: list[str], base: str) -> None:
    """A tokenizer that drops a language's letters would give a model that scores well and cannot write it."""

    def letters(text: str) -> int:
        return sum(unicodedata.category(letter)[0] in "LM" for letter in unicodedata.normalize("NFKD", text))

    kept = sum(letters(decode_tokens(tokenizer, tokens)) for tokens in encode_texts(tokenizer, texts))
    if kept < (1 - _MOST_LETTERS_LOST) * sum(map(letters, texts)):
        raise CorpusmillError(f"The tokenizer of {base} loses letters of this language. Choose another `base=`.")
