"""A causal language model from transformers, and the packed batches that it reads."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import NewGELUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from corpusmill.training import loss
from corpusmill.training.data import Dataset, passes, scored_tokens
from corpusmill.training.devices import default_pass_tokens, to_device
from corpusmill.training.dropout import Dropout, causal_attention, is_eager_on_cpu
from corpusmill.training.pretrained import fetching, load_pretrained
from corpusmill.training.pseudo_attention import Context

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


# Several examples are one row of tokens, so that no matrix product is spent on padding. Attention alone needs them
# apart. It gathers them into rows, where the fused causal kernel needs no mask: padding comes last, so no real token
# sees it, and nothing reads its output.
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
    if (share := options.get("dropout")) and is_eager_on_cpu(query) and key.shape == query.shape:
        output = causal_attention(query, key, value, options["scaling"], share).transpose(1, 2)
    else:
        output, _ = sdpa_attention_forward(module, query, key, value, None, **options)
    return output[:, slots:].flatten(0, 1).index_select(0, cells)[None], None


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
AttentionMaskInterface.register(PACKED_ATTENTION, sdpa_mask)


# In these, tokens meet only in plain causal attention, and the logits are a bare matrix product. Any other
# architecture is given padded rows and computes its own logits, which is slower and always right.
_PACKABLE = {"gpt2", "llama", "qwen2", "qwen3"}
_MOST_CONTEXT_TOKENS = 4096


class LanguageModel(nn.Module):
    """`network` may be wrapped by peft, and may be quantised. Only parameters that need gradients are trained."""

    def __init__(self, network: Any, tokenizer: Any, context: Context | None = None) -> None:
        super().__init__()
        self.network, self.tokenizer, self.context = network, tokenizer, context
        self.config = network.config.get_text_config()
        self.context_tokens: int = min(
            getattr(self.config, "max_position_embeddings", _MOST_CONTEXT_TOKENS), _MOST_CONTEXT_TOKENS
        )
        self.packed = (
            self.config.model_type in _PACKABLE
            and not getattr(self.config, "use_sliding_window", False)
            and type(network.get_output_embeddings()) is nn.Linear
        )
        if self.packed:
            network.set_attn_implementation(PACKED_ATTENTION)
        for name, module in list(network.named_modules()):
            if isinstance(module, NewGELUActivation):  # The same formula, in one kernel instead of eight.
                network.set_submodule(name, nn.GELU(approximate="tanh"))
            elif type(module) is nn.Dropout:
                network.set_submodule(name, Dropout(module.p).train(module.training))
        self._hidden_states: Callable[[Batch], Tensor] = self._packed_hidden_states
        self._gradient: loss.Gradient = loss.gradient_in_place

    @classmethod
    def load(cls, name: str | Path, **options: Any) -> "LanguageModel":
        network, tokenizer = load_pretrained(name, **options)
        with fetching(name):
            return cls(network, tokenizer, Context.find(Path(name)))

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.context:
            self.context.save(folder)

    def place(self, device: torch.device) -> "LanguageModel":
        """A quantised network stays on the device that it was loaded onto."""
        return self if self.is_quantised else self.to(device)

    def compile_passes(self) -> None:
        if self.packed:
            self._hidden_states = torch.compile(self._packed_hidden_states, dynamic=True)
            self._gradient = torch.compile(loss.fusable_gradient, dynamic=True)

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def is_quantised(self) -> bool:
        return getattr(self.network, "is_quantized", False)

    def held_bytes(self, training: bool) -> int:
        """The weights and, in training, the gradients and the optimiser's two averages."""
        return sum(weight.nbytes * (4 if training and weight.requires_grad else 1) for weight in self.parameters())

    def pass_tokens(self, training: bool = False) -> int:
        activations = 80 * self.config.hidden_size * self.config.num_hidden_layers
        logits = 0 if self.packed else 16 * self.config.vocab_size
        return default_pass_tokens(self.device, activations + logits, self.held_bytes(training))

    @property
    def image_encoder(self) -> str | None:
        return self.context.config.image_encoder if self.context else None

    @property
    def reads_category(self) -> bool:
        return bool(self.context and self.context.config.category)

    @property
    def classes(self) -> tuple[str, ...]:
        """The categories that it reads, in the order of their numbers."""
        return self.context.config.classes if self.context and self.reads_category else ()

    def forward(self, batch: Batch) -> Tensor:
        """The loss in nats, summed over the batch's scored tokens."""
        if not self.packed:
            return self._padded_losses(batch).sum()
        return loss.SummedLoss.apply(self._hidden_states(batch), self._head, batch.targets, self._gradient)

    @torch.no_grad()
    def score(
        self,
        data: Dataset,
        pieces: np.ndarray,
        pass_tokens: int | None = None,
        on_pass: Callable[[int], None] | None = None,
    ) -> np.ndarray:
        """The summed loss of each piece, in nats."""
        self.eval()
        totals, done = np.empty(len(pieces)), 0
        for group in passes(pieces["length"] - 1, pass_tokens or self.pass_tokens()):
            batch = make_batch(data, pieces[group], self.device)
            if self.packed:
                losses = loss.token_losses(self._packed_hidden_states(batch), self._head, batch.targets)
            else:
                losses = self._padded_losses(batch)
            counts = scored_tokens(pieces[group])
            totals[group] = np.add.reduceat(losses.cpu().double().numpy(), counts.cumsum() - counts)
            done += len(group)
            if on_pass:
                on_pass(done)
        return totals

    @property
    def _head(self) -> Tensor:
        return self.network.get_output_embeddings().weight

    def _packed_hidden_states(self, batch: Batch) -> Tensor:
        core = self.network.get_base_model() if hasattr(self.network, "get_base_model") else self.network
        context = self.context(batch.photos, batch.categories) if self.context else None
        output = core.base_model(
            input_ids=batch.tokens[None],
            position_ids=batch.positions[None],
            # transformers takes any 4-D mask as given. With none, it would build one over the whole row.
            attention_mask=batch.tokens.new_ones((1, 1, 1, 1), dtype=torch.bool),
            packing=(batch.grid, batch.cells, context),
            use_cache=False,
        )
        return output.last_hidden_state[0].index_select(0, batch.scored)

    def _padded_losses(self, batch: Batch) -> Tensor:
        rows = batch.tokens[batch.grid]
        logits = self.network(input_ids=rows, attention_mask=torch.ones_like(rows), use_cache=False).logits
        scored = logits.flatten(0, 1).index_select(0, batch.cells[batch.scored])
        return functional.cross_entropy(scored.float(), batch.targets, reduction="none")
