"""Networks and tokenizers: from the Hub, from a folder, or new; and LoRA adapters on them."""

import errno
import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BitsAndBytesConfig,
    GPT2Config,
    GPT2LMHeadModel,
    PreTrainedTokenizerFast,
)

from corpusmill.config.cache import cached, digest, reading_cache
from corpusmill.errors import CorpusmillError
from corpusmill.training.devices import require_versions, total_memory, working_dtype

END_OF_TEXT = "<|endoftext|>"
TINY_VOCABULARY = 4096
# Dropout of attention weights would keep a CPU off its fused attention kernel.
TINY_SHAPE = {"n_layer": 2, "n_embd": 128, "n_head": 4, "attn_pdrop": 0.0}

# For a model with only `.bin` weights, transformers would download a second copy, and may ask the Hub's bot to open a
# pull request on the author's repository.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")


class ModelUnavailableError(CorpusmillError):
    may_pass = True  # The Hub may only be down.


@contextmanager
def fetching(name: str | Path, remedy: str = "Give a model's folder, or its name on the Hub.") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT):
            lacking = "memory" if error.errno == errno.ENOMEM else "disk space"
            raise CorpusmillError(
                f"Cannot load the model {name}: {error.strerror}. Free some {lacking}, and run again."
            ) from error
        cause = (
            str(error).strip().partition("\n")[0].rstrip(".")
            if Path(name).is_dir()
            else "it is not a folder, and the Hub did not supply it (the name is wrong or private, or you are offline)"
        )
        raise ModelUnavailableError(f"Cannot load the model {name}: {cause}. {remedy}") from error


def load_pretrained(name: str | Path, **options: Any) -> tuple[Any, Any]:
    """Any causal language model and its tokenizer. `options` go to `from_pretrained`."""
    with fetching(name):
        network = AutoModelForCausalLM.from_pretrained(str(name), **{"dtype": torch.float32, **options})
        tokenizer = AutoTokenizer.from_pretrained(str(name))
    if tokenizer.eos_token_id is None or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise CorpusmillError(
            f"{name} lacks a tokenizer with an end token. Use a causal language model, such as GPT-2."
        )
    fit_embeddings(network, tokenizer)
    _mend_token_ids(network, tokenizer)
    return network, tokenizer


def _mend_token_ids(network: Any, tokenizer: Any) -> None:
    """gpt2-tagalog keeps GPT-2's ids, which its own vocabulary lacks. Saved so, a model would never stop writing."""
    for config in filter(None, (network.config, getattr(network, "generation_config", None))):
        for name in ("bos_token_id", "eos_token_id", "pad_token_id"):
            given, own = getattr(config, name, None), getattr(tokenizer, name)
            ids = [] if given is None else given if isinstance(given, list) else [given]
            known = [number for number in ids if 0 <= number < len(tokenizer)]
            # Texts end with the tokenizer's end token. A chat model may have others too.
            if name == "eos_token_id" and own not in known:
                special = [number for number in known if number in tokenizer.added_tokens_decoder]
                setattr(config, name, [own, *special] if special else own)
            elif known != ids:
                setattr(config, name, known or own)


def pretrained_config(name: str | Path) -> Any:
    with fetching(name):
        return AutoConfig.from_pretrained(str(name))


def empty_network(name: str | Path) -> Any:
    """The model's layers without weights, which tell its size before they are downloaded."""
    config = pretrained_config(name)
    with fetching(name), torch.device("meta"):
        return AutoModelForCausalLM.from_config(config)


def frozen_dtype(name: str | Path, device: torch.device, precision: str = "auto") -> torch.dtype:
    """The type in which to load weights that will not be trained."""
    if device.type != "cuda" or precision == "fp32":
        return torch.float32
    return working_dtype(device, 0, pretrained_config(name).model_type)


def fit_embeddings(network: Any, tokenizer: Any) -> None:
    if len(tokenizer) > network.get_input_embeddings().num_embeddings:
        # Matrix kernels on GPUs are far slower on sizes that are not multiples of 8.
        network.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=8)


def train_tokenizer(texts: Iterable[str], key: object, size: int, special_tokens: Sequence[str] = ()) -> Any:
    """A byte-level BPE of at most `size` tokens. It is cached under `key`, which must identify the texts."""

    def fill(folder: Path) -> None:
        bpe = Tokenizer(models.BPE())
        bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        bpe.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            special_tokens=[END_OF_TEXT, *special_tokens],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        bpe.train_from_iterator(texts, trainer)
        (folder / "tokenizer.json").write_text(bpe.to_str(), "utf-8")

    folder = cached("tokenizers", digest(key, size, special_tokens), fill)
    with reading_cache(folder):
        trained = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
    return PreTrainedTokenizerFast(
        tokenizer_object=trained,
        bos_token=END_OF_TEXT,
        eos_token=END_OF_TEXT,
        pad_token=END_OF_TEXT,
        extra_special_tokens=list(special_tokens),
    )


def new_gpt2(tokenizer: Any, context_tokens: int, **shape: Any) -> Any:
    """A GPT-2 with random weights: 12 layers, 768 wide, unless `shape` says otherwise."""
    config = GPT2Config(
        vocab_size=-(-len(tokenizer) // 8) * 8,
        n_positions=context_tokens,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        **shape,
    )
    return GPT2LMHeadModel(config)


def encode_texts(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Text that spells out a special token stays text."""
    if not texts:
        return []
    options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
    return tokenizer(list(texts), verbose=False, **options)["input_ids"]


def decode_tokens(tokenizer: Any, tokens: Sequence[int]) -> str:
    return tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def start_token(tokenizer: Any) -> int:
    return tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id


_INT8_CAPABILITY = (7, 5)  # Turing, the first with 8-bit tensor cores.
_MEMORY_SHARE_OF_WEIGHTS = 0.6  # The rest is for a pass, and for CUDA itself.


def supports_8_bits(device: torch.device) -> bool:
    return (
        device.type == "cuda"
        and find_spec("bitsandbytes") is not None
        and torch.cuda.get_device_capability(device) >= _INT8_CAPABILITY
    )


def fits_in_memory(size: float, device: torch.device) -> bool:
    """Whether `size` bytes of weights and optimiser state leave room to train."""
    return size <= _MEMORY_SHARE_OF_WEIGHTS * total_memory(device)


def needs_8_bits(base: str, device: torch.device) -> bool:
    """8 bits are slower than 16 and cannot be compiled, so they are only for a base that does not fit otherwise."""
    if not supports_8_bits(device):
        return False
    return not fits_in_memory(empty_network(base).num_parameters() * frozen_dtype(base, device).itemsize, device)


def _load_base(name: str, device: torch.device, eight_bits: bool, precision: str = "auto") -> tuple[Any, Any]:
    if eight_bits and not find_spec("bitsandbytes"):
        raise CorpusmillError("8 bits need bitsandbytes. Install it, or make the setting `eight_bits` false.")
    options: dict[str, Any] = {"dtype": frozen_dtype(name, device, precision)}
    if eight_bits:
        options |= {"quantization_config": BitsAndBytesConfig(load_in_8bit=True), "device_map": {"": device}}
        logging.getLogger("bitsandbytes.autograd").setLevel(logging.ERROR)  # It reports its own casts to 16 bits.
    return load_pretrained(name, **options)


def new_adapter(
    base: str, device: torch.device, eight_bits: bool, rank: int, dropout: float, precision: str
) -> tuple[Any, Any]:
    """The frozen base with a LoRA adapter, and its tokenizer."""
    require_versions("peft")
    from peft import prepare_model_for_kbit_training  # Slow to import.

    network, tokenizer = _load_base(base, device, eight_bits, precision)
    if eight_bits:
        # Whoever needs 8 bits has no room for activations either. The older, re-entrant way fails under DDP.
        network = prepare_model_for_kbit_training(network, activation_checkpointing_kwargs={"use_reentrant": False})
    return with_lora(network, rank, dropout), tokenizer


def with_lora(network: Any, rank: int, dropout: float) -> Any:
    """Freeze the network, and put an adapter on every linear layer but the last."""
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(
        task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, lora_dropout=dropout, target_modules="all-linear"
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # GPT-2 stores its weights transposed, and peft adapts.
        return get_peft_model(network, config)


def load_adapter(folder: Path, device: torch.device, eight_bits: bool) -> tuple[Any, Any]:
    """Unless it is quantised, the base takes the adapter into its own weights, and so runs at its usual speed."""
    require_versions("peft")
    from peft import PeftConfig, PeftModel

    with fetching(folder):
        base, tokenizer = (
            PeftConfig.from_pretrained(str(folder)).base_model_name_or_path,
            AutoTokenizer.from_pretrained(folder),
        )
    network, _ = _load_base(str(base), device, eight_bits)
    with fetching(folder):
        adapted = PeftModel.from_pretrained(network, str(folder), torch_device="cpu")
    return adapted if eight_bits else adapted.merge_and_unload(), tokenizer
