"""LoRA adapters on a frozen network, which may be held in 8 bits."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model, prepare_model_for_kbit_training
from transformers import AutoTokenizer, BitsAndBytesConfig

from corpusmill.errors import CorpusmillError
from corpusmill.training.devices import bf16_pays
from corpusmill.training.pretrained import fetching, load_pretrained

_INT8_CAPABILITY = (7, 5)  # Turing, the first with 8-bit tensor cores.


def supports_8_bits(device: torch.device) -> bool:
    return (
        device.type == "cuda"
        and find_spec("bitsandbytes") is not None
        and torch.cuda.get_device_capability(device) >= _INT8_CAPABILITY
    )


def _load_base(name: str, device: torch.device, eight_bits: bool) -> tuple[Any, Any]:
    if eight_bits and not find_spec("bitsandbytes"):
        raise CorpusmillError("8 bits need bitsandbytes. Run `pip install bitsandbytes`, or --set eight_bits=false.")
    options: dict[str, Any] = {}
    if device.type == "cuda" and bf16_pays(device, 0):
        options["dtype"] = torch.bfloat16  # Frozen weights need no more.
    if eight_bits:
        options |= {"quantization_config": BitsAndBytesConfig(load_in_8bit=True), "device_map": {"": device}}
        logging.getLogger("bitsandbytes.autograd").setLevel(logging.ERROR)  # It reports its own casts to 16 bits.
    return load_pretrained(name, **options)


def new_adapter(base: str, device: torch.device, eight_bits: bool, rank: int, dropout: float) -> tuple[Any, Any]:
    """The base with an adapter on every linear layer but the last, and its tokenizer."""
    network, tokenizer = _load_base(base, device, eight_bits)
    if eight_bits:
        # Whoever needs 8 bits has no room for activations either. The older, re-entrant way fails under DDP.
        network = prepare_model_for_kbit_training(network, activation_checkpointing_kwargs={"use_reentrant": False})
    config = LoraConfig(
        task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, lora_dropout=dropout, target_modules="all-linear"
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # GPT-2 stores its weights transposed, and peft adapts.
        return get_peft_model(network, config), tokenizer


def load_adapter(folder: Path, device: torch.device, eight_bits: bool) -> tuple[Any, Any]:
    """Unless it is quantised, the base takes the adapter into its own weights, and so runs at its usual speed."""
    with fetching(folder):
        base, tokenizer = (
            PeftConfig.from_pretrained(str(folder)).base_model_name_or_path,
            AutoTokenizer.from_pretrained(folder),
        )
    network, _ = _load_base(str(base), device, eight_bits)
    with fetching(folder):
        adapted = PeftModel.from_pretrained(network, str(folder), torch_device="cpu")
    return adapted if eight_bits else adapted.merge_and_unload(), tokenizer
