"""A new Qwen3, whose first weights already hold what a small model would spend its first million tokens on."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Qwen3Config, Qwen3ForCausalLM
from transformers.models.qwen3.modeling_qwen3 import Qwen3RMSNorm

from corpusmill.training import loss
from corpusmill.training.dropout import drop, is_eager_on_cpu
from corpusmill.training.model import LanguageModel
from corpusmill.training.pseudo_attention import Context
from corpusmill.training.sentencepiece_bpe import save_sentencepiece

HEAD_WIDTH = 64
# So high that the slower half of a head's rotary pairs barely turns within a context, and can match by content.
_ROPE_THETA = 1e6
_TOKENS_COUNTED = 20_000_000
_MOST_BIGRAM_VOCABULARY = 8192  # The table of counts is square, and a run that needs more is too long to gain.
_DISCOUNT = 0.75
_COPY_LOGIT = 3.0  # What a token gains at first by having followed the present one before.


class NewModel(LanguageModel):
    def __init__(self, network: Any, tokenizer: Any, context: Context | None = None) -> None:
        super().__init__(network, tokenizer, context)
        self._gradient = loss.gradient_by_softmax

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_sentencepiece(self.tokenizer, folder)


def new_qwen3(
    tokenizer: Any,
    tokens: np.ndarray,
    layers: int,
    width: int,
    context_tokens: int,
    dropout: float,
    induction: bool = True,
) -> Any:
    """`tokens` are the training text. `width` is a multiple of `HEAD_WIDTH`."""
    config = Qwen3Config(
        vocab_size=-(-len(tokenizer) // 64) * 64,  # GPUs are much faster on such sizes.
        hidden_size=width,
        intermediate_size=round(width * 8 / 3 / 64) * 64,
        num_hidden_layers=layers,
        num_attention_heads=width // HEAD_WIDTH,
        num_key_value_heads=width // HEAD_WIDTH,
        head_dim=HEAD_WIDTH,
        max_position_embeddings=context_tokens,
        rope_parameters={"rope_type": "default", "rope_theta": _ROPE_THETA},
        tie_word_embeddings=False,
        initializer_range=0.6 * width**-0.5,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    network = Qwen3ForCausalLM(config)
    for name, module in list(network.named_modules()):
        if isinstance(module, Qwen3RMSNorm):
            network.set_submodule(name, _Norm(module.weight.shape, config.rms_norm_eps))
    blocks = network.model.layers
    outputs = [layer for block in blocks for layer in (block.self_attn.o_proj, block.mlp.down_proj)]
    for layer in outputs:
        nn.init.zeros_(layer.weight)
    _fit_bigrams(network, np.asarray(tokens[:_TOKENS_COUNTED], np.int64))
    if layers > 1 and induction:
        _wire_induction(network)
    if dropout:
        # Qwen3 has dropout only on attention weights, which would keep a CPU off its fused kernel.
        for layer in (network.model.embed_tokens, *outputs):
            layer.register_forward_hook(lambda layer, _, states: drop(states, dropout) if layer.training else states)
    return network


class _Norm(nn.RMSNorm):
    """The formula of transformers' own, in fewer passes over memory."""

    def forward(self, states: Tensor) -> Tensor:
        if is_eager_on_cpu(states) and states.dtype == torch.float32:
            return _CpuNorm.apply(states, self.weight, self.eps)
        return functional.rms_norm(states, self.normalized_shape, self.weight.to(states.dtype), self.eps)


class _CpuNorm(torch.autograd.Function):
    """A CPU has a fused kernel only for layer norm, whose gradient is ours but for the term of the mean."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, eps: float) -> Tensor:
        scale = (states.norm(dim=-1, keepdim=True).square_() / len(weight) + eps).rsqrt_()
        ctx.save_for_backward(states, weight, scale)
        return (states * scale).mul_(weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (states, weight, scale), gradient = ctx.saved_tensors, gradient.contiguous()
        of_states, of_weight, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, states, weight.shape, torch.zeros_like(scale), scale, weight, None, [True, True, False]
        )
        return of_states.add_((gradient @ weight)[..., None] * scale / len(weight)), of_weight, None


def _layout(width: int) -> tuple[slice, slice]:
    """At the start, dimension 0 of the residual stream is a constant. These are the previous token's, and its own."""
    end = 1 + min(HEAD_WIDTH // 2, width // 4)
    return slice(1, end), slice(end, width)


def _fit_bigrams(network: Any, tokens: np.ndarray) -> None:
    """Make the embedding and the head predict the next token from the last. A step on counts sees the whole text."""
    embedding, head = network.model.embed_tokens.weight.detach(), network.lm_head.weight.detach()
    size, width = embedding.shape
    own, constant = _layout(width)[1], (width / 8) ** 0.5
    length = (width - constant**2) ** 0.5
    prior = torch.from_numpy(np.bincount(tokens, minlength=size) + 0.5).log().float()
    prior -= prior.mean()
    inputs, outputs = torch.randn_like(embedding[:, own]), torch.zeros_like(head[:, own])
    if size <= _MOST_BIGRAM_VOCABULARY:
        pairs, numbers = np.unique(tokens[:-1] * size + tokens[1:], return_counts=True)
        # Smoothed as by Kneser and Ney, or a rare token would learn its few successors by heart.
        cells, counts = torch.from_numpy(pairs), torch.from_numpy(numbers - _DISCOUNT).float()
        totals = torch.from_numpy(np.bincount(pairs // size, numbers, size)).float()
        spared = _DISCOUNT * torch.bincount(cells // size, minlength=size)
        fallback = functional.normalize(torch.bincount(cells % size, minlength=size) + 0.5, p=1, dim=0)
        rates = (inputs, 0.25), (outputs, 3.84 / width)
        optimiser = torch.optim.Adam([{"params": [weights], "lr": rate} for weights, rate in rates], betas=(0.7, 0.9))
        logits = torch.empty(size, size)
        for _ in range(32 if size <= 2048 else 20):
            inputs.copy_(functional.normalize(inputs) * length)
            torch.softmax(torch.addmm(prior, inputs, outputs.T, out=logits), 1, out=logits)
            # Their gradient is the expected counts less the smoothed ones.
            logits.mul_(totals[:, None]).addr_(spared, fallback, alpha=-1).view(-1).index_add_(0, cells, -counts)
            inputs.grad, outputs.grad = logits @ outputs, logits.T @ inputs
            optimiser.step()
    embedding.zero_()
    embedding[:, 0], embedding[:, own] = constant, functional.normalize(inputs) * length
    head.zero_()
    head[:, 0], head[:, own] = prior / constant, outputs


@torch.no_grad()
def _wire_induction(network: Any) -> None:
    """Start an induction circuit (Olsson et al., 2022), by which a model repeats a name that it has just read.

    A head of `first` fetches the previous token, and a head of `later` looks for where that was the present one.
    Training alone finds this late, since neither head is of use without the other.
    """
    blocks, embedding = network.model.layers, network.model.embed_tokens.weight
    first, later = blocks[0].self_attn, blocks[len(blocks) // 2].self_attn
    previous, own = _layout(embedding.shape[1])
    size = previous.stop - previous.start
    same = torch.eye(size)
    # A short code for each token, as a linear map of its embedding. Centred and white, it tells tokens well apart.
    mean = embedding[:, own].mean(0)
    _, spreads, directions = torch.linalg.svd(embedding[:, own] - mean, full_matrices=False)
    code = embedding.new_zeros(size, embedding.shape[1])
    code[:, own] = directions[:size] * len(embedding) ** 0.5 / spreads[:size, None]
    code[:, 0] = -code[:, own] @ mean / embedding[0, 0]
    for projection in (first.q_proj, first.k_proj, later.q_proj, later.k_proj):
        projection.weight[:HEAD_WIDTH] = 0

    half = HEAD_WIDTH // 2  # Rotary positions turn dimension i of a head together with i + half.
    fast = torch.arange(half // 4)
    turn = _ROPE_THETA ** (-fast / half)  # In one position.
    first.q_proj.weight[fast, 0] = 2.0
    first.k_proj.weight[fast, 0], first.k_proj.weight[fast + half, 0] = 2 * turn.cos(), 2 * turn.sin()
    for norm in (first.q_norm, first.k_norm):
        norm.weight[fast] = norm.weight[fast + half] = 2.0
    first.v_proj.weight[:size], first.o_proj.weight[previous, :size] = code, 0.3 * same

    slow = torch.cat([torch.arange(half - size // 2, half), torch.arange(HEAD_WIDTH - size // 2, HEAD_WIDTH)])
    later.q_proj.weight[slow], later.k_proj.weight[slow, previous] = 2 * code, 2 * same
    for norm in (later.q_norm, later.k_norm):
        norm.weight[slow] = 1.1
    # The token that it finds goes to the same dimensions, more strongly, and from there to that token's logit.
    later.v_proj.weight[:size], later.o_proj.weight[previous, :size] = code, same
    network.lm_head.weight[:, previous] = functional.normalize(embedding @ code.T) * _COPY_LOGIT / size**0.5
