"""The best new model that a release and a budget allow, in any language."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, TypeVar

import torch
from msgspec import Meta

from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress
from corpusmill.training.data import sample
from corpusmill.training.model import LanguageModel
from corpusmill.training.optimisers import Muon
from corpusmill.training.recipes.base import TextRecipe, full_text
from corpusmill.training.recipes.conditioning import ConditionedSettings, Conditions, new_context, resolve_conditions
from corpusmill.training.recipes.new_network import HEAD_WIDTH, NewModel, new_qwen3
from corpusmill.training.recipes.sizing import Text, choose_settings
from corpusmill.training.release import Release, Row
from corpusmill.training.sentencepiece_bpe import train_bpe
from corpusmill.training.settings import TINY, Count, Rate, Schedule, Share

NO_BASE = "none"
_DOCUMENTS_MEASURED = 2000
_TOKENS_READ_FOR_EACH_LEARNED = 200  # More text barely changes a vocabulary.
_MOMENTUM, _BETAS = 0.9, (0.8, 0.98)
_EMBEDDING_RATE, _HEAD_RATE, _NORM_RATE = 1.5, 0.05, 0.3  # Times Muon's.


class PretrainSettings(ConditionedSettings, kw_only=True):
    """The recipe also chooses the context, the batch size, the steps, the learning rate and the weight decay."""

    base: str = NO_BASE  # "tiny" keeps to the smallest size, for trials.
    condition_on: Conditions = "none"  # What the model reads beside the text, which only corpusmill can give it.
    schedule: Schedule = "plateau"  # The learning rate stays level, then falls to zero over the last 70% of the steps.
    warmup: Share = 0.0  # The share of the steps over which the learning rate first rises.
    context_learning_rate: Rate | None = 3e-3  # The learning rate of the layers that read a photo and a category.
    layers: Count = 2  # The number of transformer blocks, chosen from the budget unless given.
    # The hidden size, a multiple of 64, chosen from the budget unless given.
    width: Annotated[int, Meta(ge=HEAD_WIDTH, multiple_of=HEAD_WIDTH)] = 128
    # The most tokens that the tokenizer learns, chosen from the budget unless given.
    vocabulary: Annotated[int, Meta(ge=320)] = 2048
    # The share of activations dropped in training, chosen from the number of epochs unless given.
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0


S = TypeVar("S", bound=PretrainSettings)


class Pretrain(TextRecipe[S]):
    """A subclass may lay out its examples in another way, with `special_tokens` of its own."""

    settings_type = PretrainSettings  # type: ignore[assignment]
    tiny_defaults: ClassVar[dict[str, Any]] = {}
    named_bases = (TINY, NO_BASE)
    special_tokens: ClassVar[tuple[str, ...]] = ()

    def text(self, row: Row) -> str:
        """About what `examples` makes of a row. The model is sized by it, and the tokenizer learns from it."""
        return full_text(row)

    def choose(self, given: Mapping[str, Any], release: Release, device: torch.device) -> dict[str, Any]:
        if (base := self.settings(given).base) not in (NO_BASE, TINY):
            raise CorpusmillError(f"This recipe makes a new model. To continue from {base}, use the recipe `adapt`.")
        return choose_settings(given, self._measure(release), device, 1 if base == TINY else None)

    def resolve(self, settings: S, release: Release) -> S:
        return resolve_conditions(settings, release)

    def new_tokenizer(self, release: Release, settings: S, size: int, special_tokens: Sequence[str] = ()) -> Any:
        count = 1 + int(size * _TOKENS_READ_FOR_EACH_LEARNED / self._measure(release).lengths.mean())
        key = release.hash, type(self).__qualname__, count
        return train_bpe(self._texts(release, count), key, size, special_tokens)

    def build(self, release: Release, settings: S, device: torch.device, progress: Progress) -> LanguageModel:
        tokenizer = self.new_tokenizer(release, settings, settings.vocabulary, self.special_tokens)
        tokens = self.tokenised(release, "train", tokenizer, settings, progress).tokens
        shape = settings.layers, settings.width, settings.context_tokens
        # Induction takes up one head of a block, and another must be free to look at the photo and the category.
        induction = settings.width > HEAD_WIDTH or settings.condition_on == "none"
        network = new_qwen3(tokenizer, tokens, *shape, settings.dropout, induction)
        return NewModel(network, tokenizer, new_context(network, release, settings, device, progress))

    def optimisers(self, model: LanguageModel, settings: S) -> list[torch.optim.Optimizer]:
        """Muon at `learning_rate` for the blocks' matrices, and Adam at rates in proportion for the rest."""
        rate, network = settings.learning_rate, model.network
        forgetting = rate * settings.weight_decay  # The share of each matrix that a step takes away.
        raised = rate * max(1, 1000 * forgetting) ** 0.5  # Or strong decay would keep these weights too small.
        groups = [
            (list(network.model.embed_tokens.parameters()), raised * _EMBEDDING_RATE, forgetting),
            (list(network.lm_head.parameters()), raised * _HEAD_RATE, forgetting),
            ([weight for weight in network.parameters() if weight.dim() == 1], rate * _NORM_RATE, 0.0),
        ]
        if model.context:
            groups.append((list(model.context.parameters()), settings.context_learning_rate or rate, forgetting))
        adam = torch.optim.AdamW(
            [{"params": weights, "peak_lr": peak, "weight_decay": lost / peak} for weights, peak, lost in groups],
            betas=_BETAS,
            eps=1e-10,
            fused=True,
        )
        matrices = [weight for weight in network.model.layers.parameters() if weight.dim() == 2]
        return [Muon(matrices, rate, settings.weight_decay, _MOMENTUM), adam]

    def _texts(self, release: Release, count: int) -> Iterator[str]:
        numbers = sample(release.size("train"), count)
        return map(self.text, release.rows_at("train", self.columns + self.optional_columns, numbers))

    def _measure(self, release: Release) -> Text:
        return Text.estimate(list(self._texts(release, _DOCUMENTS_MEASURED)), release.size("train"))
