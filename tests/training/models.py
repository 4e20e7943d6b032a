"""Small random models, and token data without a release."""

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from corpusmill.config.model_record import ContextConfig
from corpusmill.training.data import EXAMPLE, Dataset
from corpusmill.training.model import LanguageModel
from corpusmill.training.photo_features import Photos
from corpusmill.training.pretrained import train_tokenizer
from corpusmill.training.pseudo_attention import Context

CPU = torch.device("cpu")
_LLAMA = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 48}
ARCHITECTURES = {
    "gpt2": {"n_positions": 48, "resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0},
    "llama": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "bloom": {},
}


def tokenizer():
    return train_tokenizer(["ang bola ng mga bata sa laro"] * 9, "test", 280)


def network(kind="gpt2", **changes):
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
    tokens = {"vocab_size": len(tokenizer()), "bos_token_id": 0, "eos_token_id": 0}
    return AutoModelForCausalLM.from_config(
        AutoConfig.for_model(kind, **shape | tokens | ARCHITECTURES[kind] | changes)
    )


def model(kind="gpt2", context=None, **changes):
    layers = network(kind, **changes)
    if context is not None:
        shape = {"layers": 2, "width": 32, "heads": 4, "category": True, "image_encoder": "pixels", "image_features": 6}
        context = Context(ContextConfig(**shape | context))
    return LanguageModel(layers, tokenizer(), context)


def dataset(lengths, unscored=1):
    """Every example ends in token 0, the end token. The second has no photo, and the sixth no category."""
    random = np.random.default_rng(0)
    starts = np.cumsum([0, *lengths])
    tokens = random.integers(1, 256, starts[-1]).astype(np.int32)
    tokens[starts[1:] - 1] = 0
    rows = np.arange(len(lengths))
    examples = np.array([(starts[row], lengths[row], unscored, 1, row) for row in rows], EXAMPLE)
    photos = Photos(random.random((len(rows), 6)).astype(np.float16), np.where(rows == 1, -1, rows))
    return Dataset(tokens, examples, "test", rows % 6, photos)


def tokens_of(data, number):
    start, length = data.examples[["start", "length"]][number]
    return torch.tensor(data.tokens[start : start + length], dtype=torch.long)
