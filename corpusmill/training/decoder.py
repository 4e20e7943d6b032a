"""A network with its cache of keys and values, fed a token at a time."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache, DynamicLayer

from corpusmill.training.devices import to_device
from corpusmill.training.model import LanguageModel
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
    """`logits` are those of each row's next token."""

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
