"""A causal language model from transformers, with its tokenizer and any context layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation

from corpusmill.training import loss
from corpusmill.training.context import Context
from corpusmill.training.data import Dataset, passes, scored_tokens
from corpusmill.training.devices import default_pass_tokens
from corpusmill.training.packing import PACKED_ATTENTION, Batch, make_batch
from corpusmill.training.pretrained import fetching, load_pretrained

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
        for module in list(network.modules()):
            if isinstance(getattr(module, "act", None), NewGELUActivation):
                module.act = nn.GELU(approximate="tanh")  # The same formula, in one kernel instead of eight.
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
        return self if getattr(self.network, "is_quantized", False) else self.to(device)

    def compile_passes(self) -> None:
        if self.packed:
            self._hidden_states = torch.compile(self._packed_hidden_states, dynamic=True)
            self._gradient = torch.compile(loss.fusable_gradient, dynamic=True)

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def pass_tokens(self) -> int:
        activations = 80 * self.config.hidden_size * self.config.num_hidden_layers
        return default_pass_tokens(self.device, activations + (0 if self.packed else 16 * self.config.vocab_size))

    @property
    def image_encoder(self) -> str | None:
        return self.context.config.image_encoder if self.context else None

    @property
    def reads_category(self) -> bool:
        return bool(self.context and self.context.config.category)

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
        for group in passes(pieces["length"] - 1, pass_tokens or self.pass_tokens):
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
