"""Batched, cached generation for any causal model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import torch
from msgspec import Struct, structs
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache, DynamicLayer

from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.training.data import passes
from corpusmill.training.devices import to_device, total_memory
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import decode_tokens
from corpusmill.training.release import NO_CATEGORY

_ROOM = 64  # Tokens.


class Prompt(Struct):
    tokens: Sequence[int]  # At least the start token.
    category: int = NO_CATEGORY
    photo: np.ndarray | None = None  # Its features.


class _RoomyLayer(DynamicLayer):
    """Keys and values with room to grow. The stock layer copies them all for each new token and each row that ends."""

    _store: list[Tensor]  # Keys and values, each (row, head, position, head width).

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        new, start = (key_states, value_states), self.get_seq_length()
        end = start + key_states.shape[2]
        if not start:
            self._store = [states[:, :, :0] for states in new]
        if (lacking := end - self._store[0].shape[2]) > 0:
            self._store = [functional.pad(store, (0, 0, 0, lacking + _ROOM)) for store in self._store]
        for store, states in zip(self._store, new, strict=True):
            store[:, :, start:end] = states
        self.is_initialized = True
        return self._show(end)

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        moved = (beam_idx != torch.arange(len(beam_idx), device=beam_idx.device)).nonzero()[:, 0]
        for store in self._store:
            store[moved] = store[beam_idx[moved]]
        self._store = [store[: len(beam_idx)] for store in self._store]
        self._show(self.get_seq_length())

    def _show(self, length: int) -> tuple[Tensor, Tensor]:
        self.keys, self.values = (store[:, :, :length] for store in self._store)
        return self.keys, self.values


class Decoder:
    """A network with its cache of keys and values, fed a token at a time. `logits` are for each row's next one."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Prompt]) -> None:
        self.network, device = model.network, model.device
        longest = max(len(prompt.tokens) for prompt in prompts)
        tokens = np.zeros((len(prompts), longest), np.int64)
        mask = np.zeros_like(tokens)
        for row, prompt in enumerate(prompts):
            tokens[row, -len(prompt.tokens) :] = prompt.tokens
            mask[row, -len(prompt.tokens) :] = 1
        self.mask = to_device(mask, device)
        self.positions = (self.mask.cumsum(1) - 1).clamp(min=0)
        self.cache = DynamicCache(config=self.network.config)
        if model.packed:
            self.cache.layers = [_RoomyLayer() for _ in self.cache.layers]
        if model.context:
            # The context's keys and values start the cache. They take no positions.
            missing = np.full(model.context.config.image_features, np.nan)
            photos = np.array([missing if prompt.photo is None else prompt.photo for prompt in prompts], np.float32)
            categories = torch.tensor([prompt.category for prompt in prompts], device=device)
            slots = model.context(to_device(photos, device), categories)
            for layer, (keys, values) in enumerate(slots):
                self.cache.update(keys, values, layer)
            self.mask = functional.pad(self.mask, (slots.shape[4], 0), value=1)
        self._forward(to_device(tokens, device))

    def keep(self, rows: Tensor) -> None:
        """Only the rows that change place are copied."""
        self.mask, self.positions = self.mask[rows], self.positions[rows]
        self.cache.reorder_cache(cast(torch.LongTensor, rows))

    def advance(self, tokens: Tensor) -> None:
        self.mask = functional.pad(self.mask, (0, 1), value=1)
        self.positions = self.positions[:, -1:] + 1
        self._forward(tokens[:, None])

    def _forward(self, tokens: Tensor) -> None:
        self.logits = self.network(
            input_ids=tokens,
            attention_mask=self.mask,
            position_ids=self.positions,
            cache=self.cache,
            use_cache=True,
            logits_to_keep=1,
        ).logits[:, -1]


_CACHE_BYTES = 2**30  # Of keys and values in one batch, off a GPU.
_MOST_ROWS = 256
_TOKENS_A_WORD_AT_MOST = 12  # Ends a text that has a limit in words and never starts another word.


class Sampling(Struct, frozen=True, kw_only=True):
    temperature: float = 0.8  # 0 always takes the likeliest token.
    top_k: int = 50  # 0 for no limit.
    top_p: float = 0.95
    repetition_penalty: float = 1.1
    max_tokens: int | None = None  # By default the model's context, or as many as `max_words` needs.
    min_words: int = 1
    max_words: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        rules = {
            "temperature must be 0 or more": 0 <= self.temperature < np.inf,
            "top-k must be 0 or more": self.top_k >= 0,
            "top-p must be above 0 and at most 1": 0 < self.top_p <= 1,
            "repetition penalty must be above 0": 0 < self.repetition_penalty < np.inf,
            "most tokens must be 1 or more": self.max_tokens is None or self.max_tokens >= 1,
            "most words must be 1 or more, and no fewer than the least": self.max_words is None
            or self.max_words >= max(1, self.min_words),
            "seed must be 0 or more": self.seed >= 0,
        }
        for rule, holds in rules.items():
            if not holds:
                raise CorpusmillError(f"The {rule}.")


@dataclass
class Written:
    number: int  # Of its prompt.
    tokens: list[int] = field(default_factory=list)  # Without the prompt and the stop token.
    text: str = ""
    stopped: bool = False  # The model ended it, and not a limit.


# Given the unfinished texts and a row of logits for each, rules tokens out by setting them to minus infinity in place.
Steer = Callable[[Sequence[Written], Tensor], None]


@torch.no_grad()
def sample_texts(
    model: LanguageModel,
    prompts: Sequence[Prompt],
    sampling: Sampling,
    stop_tokens: Collection[int] | None = None,
    steer: Steer | None = None,
    progress: Progress = silent,
) -> list[Written]:
    """Continue each prompt. Each has random numbers of its own, so the batching does not change what it gets."""
    model.eval()
    stops = list(stop_tokens or [model.tokenizer.eos_token_id])
    rows = waiting = [_Row(number, prompt, model, sampling) for number, prompt in enumerate(prompts)]
    cache_bytes = total_memory(model.device) // 8 if model.device.type == "cuda" else _CACHE_BYTES
    cache_tokens = cache_bytes // (8 * model.config.num_hidden_layers * model.config.hidden_size)
    while waiting:
        # A text that fills the context leaves its batch, and goes on in the next round from its latter half.
        lengths = np.array([min(len(row.window) + row.most_tokens, model.context_tokens) for row in waiting])
        for group in passes(np.maximum(lengths, cache_tokens // _MOST_ROWS), cache_tokens):
            _write(model, [waiting[number] for number in group], sampling, stops, steer)
            progress("Writing", sum(row.ended for row in rows), len(rows))
        waiting = [row for row in waiting if not row.ended]
    return [row.finish() for row in rows]


class _Row:
    def __init__(self, number: int, prompt: Prompt, model: LanguageModel, sampling: Sampling) -> None:
        self.written, self.prompt, self.sampling = Written(number), prompt, sampling
        self.tokenizer, self.context_tokens = model.tokenizer, model.context_tokens
        self.window = list(prompt.tokens[-self.context_tokens :])  # What the model can see.
        self.most_tokens = sampling.max_tokens or (
            _TOKENS_A_WORD_AT_MOST * sampling.max_words
            if sampling.max_words
            else max(min(self.context_tokens, 1024), _TOKENS_A_WORD_AT_MOST * sampling.min_words)
        )
        self.random = np.random.default_rng([sampling.seed, number, len(prompt.tokens)])
        self.ended = False
        self._words, self._counted_at = 0, 0

    def has_words(self, count: int) -> bool:
        """A token seldom begins more than one word, so the text needs decoding only when it may have got there."""
        tokens = self.written.tokens
        if self._words < count <= self._words + len(tokens) - self._counted_at:
            self._words, self._counted_at = len(decode_tokens(self.tokenizer, tokens).split()), len(tokens)
        return self._words >= count

    def add(self, token: int, stops: list[int]) -> bool:
        """Returns whether the text stays in its batch."""
        if token in stops:
            self.ended = self.written.stopped = True
            return False
        self.written.tokens.append(token)
        self.window.append(token)
        self.ended = len(self.written.tokens) == self.most_tokens
        if self.sampling.max_words and self.has_words(self.sampling.max_words + 1):
            self.written.tokens.pop()
            self.ended = True
        if len(self.window) > self.context_tokens:
            self.window = self.window[-(self.context_tokens // 2) :]
            return False
        return not self.ended

    def finish(self) -> Written:
        self.written.text = decode_tokens(self.tokenizer, self.written.tokens)
        return self.written


def _write(model: LanguageModel, rows: list[_Row], sampling: Sampling, stops: list[int], steer: Steer | None) -> None:
    device, tokenizer = model.device, model.tokenizer
    decoder = Decoder(model, [structs.replace(row.prompt, tokens=row.window) for row in rows])
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special} - set(stops)
    banned = torch.tensor([*special, *range(len(tokenizer), decoder.logits.shape[1])], dtype=torch.long, device=device)
    seen = torch.zeros(decoder.logits.shape, dtype=torch.bool)
    for number, row in enumerate(rows):
        seen[number, [*row.prompt.tokens, *row.written.tokens]] = True
    seen[:, stops] = False  # The end token often starts the text too, and penalising it would put off the end.
    seen = seen.to(device)

    while True:
        logits = decoder.logits.float()
        if (penalty := sampling.repetition_penalty) != 1:
            where = seen.nonzero(as_tuple=True)
            repeats = logits[where]
            logits[where] = torch.where(repeats > 0, repeats / penalty, repeats * penalty)
        logits.index_fill_(1, banned, -torch.inf)
        if short := [number for number, row in enumerate(rows) if not row.has_words(sampling.min_words)]:
            logits[torch.tensor(short, device=device)[:, None], stops] = -torch.inf
        if steer:
            steer([row.written for row in rows], logits)
        draws = to_device(np.array([row.random.random() for row in rows], np.float32), device)
        tokens = choose(logits, draws, sampling)
        seen.scatter_(1, tokens[:, None], True)

        going = [number for number, token in enumerate(tokens.tolist()) if rows[number].add(token, stops)]
        if not going:
            return
        if len(going) < len(rows):
            going = _fill_gaps(going)
            kept = torch.tensor(going, device=device)
            rows, tokens, seen = [rows[number] for number in going], tokens[kept], seen[kept]
            decoder.keep(kept)
        decoder.advance(tokens)


def _fill_gaps(numbers: list[int]) -> list[int]:
    """The same rising numbers, with as many as can be at their own index."""
    staying = set(numbers)
    latest = reversed(numbers)
    return [index if index in staying else next(latest) for index in range(len(numbers))]


def choose(logits: Tensor, draws: Tensor, sampling: Sampling) -> Tensor:
    """A token for each row, from a uniform draw: temperature, then top-k, then the nucleus."""
    if sampling.temperature == 0:
        return logits.argmax(-1)
    values, tokens = logits.topk(min(sampling.top_k or logits.shape[1], logits.shape[1]))
    probabilities = ((values - values[:, :1]) / max(sampling.temperature, 1e-6)).softmax(-1)
    cumulative = probabilities.cumsum(-1)
    last = ((cumulative - probabilities < sampling.top_p) & (probabilities > 0)).sum(-1, keepdim=True).clamp(min=1) - 1
    rank = (cumulative <= draws[:, None] * cumulative.gather(1, last)).sum(-1, keepdim=True)
    return tokens.gather(1, rank.minimum(last))[:, 0]
