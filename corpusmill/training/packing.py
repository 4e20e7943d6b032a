"""Several examples as one row of tokens, so that no matrix product is spent on padding.

Attention alone needs the examples apart. It gathers them into rows, where the fused causal kernel needs no mask:
padding comes last, so no real token sees it, and nothing reads its output.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from corpusmill.training.data import Dataset
from corpusmill.training.devices import to_device

PACKED_ATTENTION = "corpusmill_packed"


class Batch(NamedTuple):
    tokens: Tensor
    positions: Tensor
    grid: Tensor  # (example, position): where in `tokens` each cell of the padded layout is.
    cells: Tensor  # For each token, its cell in the flattened grid.
    scored: Tensor  # The tokens whose prediction bears loss.
    targets: Tensor  # What follows each of them.
    categories: Tensor
    photos: Tensor | None


def make_batch(data: Dataset, pieces: np.ndarray, device: torch.device) -> Batch:
    lengths = pieces["length"] - 1
    starts = lengths.cumsum() - lengths
    owner = np.repeat(np.arange(len(pieces)), lengths)
    positions = np.arange(len(owner)) - starts[owner]
    source = pieces["start"][owner] + positions
    scored = np.flatnonzero(positions + 1 >= pieces["unscored"][owner])
    # Padding cells point at tokens all round the batch: their zero gradients, added to one token, would contend.
    grid = (starts[:, None] + np.arange(lengths.max())) % len(owner)
    cells = owner * lengths.max() + positions
    arrays = (data.tokens[source], positions, grid, cells, scored, data.tokens[source[scored] + 1], pieces["category"])
    photos = to_device(data.photos.lookup(pieces["photo"]), device) if data.photos else None
    return Batch._make([*(to_device(array.astype(np.int64), device) for array in arrays), photos])


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    packing: tuple[Tensor, Tensor, Tensor | None] | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """`packing` is a batch's grid and cells, and the output of `Context`. Without it, this is stock attention."""
    if packing is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    grid, cells, context = packing
    query, key, value = (
        states[0].transpose(0, 1).index_select(0, grid.flatten()).unflatten(0, grid.shape).transpose(1, 2)
        for states in (query, key, value)
    )
    slots = 0
    if context is not None:
        # The context goes first, with idle queries to match, so that the causal pattern shows it to every token.
        context_keys, context_values = context[module.layer_idx].to(key.dtype)  # type: ignore[index]
        slots = context_keys.shape[2]
        query = functional.pad(query, (0, 0, slots, 0))
        key, value = torch.cat([context_keys, key], dim=2), torch.cat([context_values, value], dim=2)
    output, _ = sdpa_attention_forward(module, query, key, value, None, **options)
    return output[:, slots:].flatten(0, 1).index_select(0, cells)[None], None


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
AttentionMaskInterface.register(PACKED_ATTENTION, sdpa_mask)
