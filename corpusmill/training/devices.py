"""Where, and in what precision, a model runs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from corpusmill.errors import CorpusmillError

_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")
_BF16_PAYS_ON_CPU_FROM_PARAMETERS = 20e6
_COMPILING_PAYS_FROM_OPERATIONS = 2e16  # Several minutes of work for a large GPU; compiling takes one or two.


def pick_device(wanted: str = "auto") -> torch.device:
    under_torchrun = "LOCAL_RANK" in os.environ
    if wanted == "auto":
        # Processes cannot share gradients over MPS.
        mps = torch.backends.mps.is_available() and not under_torchrun
        wanted = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    kind, _, number = wanted.partition(":")
    if wanted == "cpu" or (wanted == "mps" and torch.backends.mps.is_available()):
        return torch.device(wanted)
    number = number or os.environ.get("LOCAL_RANK", "0")
    if kind != "cuda" or not number.isdecimal() or int(number) >= torch.cuda.device_count():
        raise CorpusmillError(
            f"Cannot run on `{f'cuda:{number}' if kind == 'cuda' else wanted}`: torch sees "
            f'{torch.cuda.device_count()} CUDA GPUs. Use `device="cpu"`, and at most one process for each GPU.'
        )
    torch.cuda.set_device(int(number))
    # cuDNN attention plans anew for each shape, and nearly every batch here has a shape of its own.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda", int(number))


def bf16_pays(device: torch.device, parameters: int) -> bool:
    """Emulated bf16 is slower than fp32, so this asks for the real instructions."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    native = bool(features.get("amx_bf16") or features.get("avx512_bf16"))
    return device.type == "cpu" and native and parameters >= _BF16_PAYS_ON_CPU_FROM_PARAMETERS


def compiling_pays(device: torch.device, parameters: int, tokens: float) -> bool:
    return (
        device.type == "cuda"
        and 6 * parameters * tokens >= _COMPILING_PAYS_FROM_OPERATIONS
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and find_spec("triton") is not None
        and any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))
    )


def default_pass_tokens(device: torch.device, training_bytes_a_token: int) -> int:
    """A GPU wants passes as large as fit; a CPU is quickest when a pass stays near its caches."""
    if device.type != "cuda":
        return 1024 if device.type == "cpu" else 4096
    return int(np.clip(total_memory(device) // 3 // training_bytes_a_token, 512, 32768))


def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _CONTAINER_MEMORY.read_text().strip() if _CONTAINER_MEMORY.is_file() else ""
    return min(installed, int(limit)) if limit.isdecimal() else installed


def seed_device(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` visits every kind of device, which is too slow to do on each step."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.get_device_module(device).manual_seed(seed)


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory, the copy does not make the host wait for the GPU's queue."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        signs = ("out of memory", "allocate memory", "bad_alloc")
        if isinstance(error, RuntimeError) and not any(sign in str(error).lower() for sign in signs):
            raise
        raise CorpusmillError(f"Out of memory. {remedy}") from error
