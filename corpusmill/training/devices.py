"""Where, and in what precision, a model runs; and whether this host's drivers and libraries can run it."""

import logging
import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from importlib.util import find_spec

import numpy as np
import torch
from packaging.requirements import Requirement
from packaging.version import Version

from corpusmill.errors import CorpusmillError
from corpusmill.parallel import core_count, memory_limit

logger = logging.getLogger(__name__)

_BF16_PAYS_ON_CPU_FROM_PARAMETERS = 20e6
_COMPILING_PAYS_FROM_OPERATIONS = 2e16  # Several minutes of work for a large GPU; compiling takes one or two.
_FP16_PAYS_FROM_CAPABILITY = (7, 0)  # Volta, the first with tensor cores.
# Their activations exceed the range of fp16, which no scaling of the loss can help.
_OVERFLOW_IN_FP16 = ("gemma2", "gemma3", "glm4", "plamo2")


def require_versions(*packages: str) -> None:
    """`pip install --no-deps` leaves older libraries in place, and with some of them results are silently wrong."""
    for wanted in map(Requirement, metadata.requires("corpusmill") or ()):
        if wanted.name not in packages:
            continue
        remedy = f'Run: pip install "{wanted.name}{wanted.specifier}"'
        try:
            installed = metadata.version(wanted.name)
        except metadata.PackageNotFoundError:
            raise CorpusmillError(f"This needs {wanted.name}, which is not installed. {remedy}") from None
        # NVIDIA's containers number their torch as an alpha of the release.
        if Version(installed).base_version not in wanted.specifier:
            raise CorpusmillError(f"corpusmill does not work with {wanted.name} {installed}. {remedy}")


# On import, because the modules that follow this one cannot even be imported with a much older transformers.
require_versions("torch", "transformers")


def pick_device(wanted: str = "auto") -> torch.device:
    _keep_to_cpu_quota()
    under_torchrun = "LOCAL_RANK" in os.environ
    if (wanted == "auto" or wanted.startswith("cuda")) and (fault := _driver_fault()):
        if wanted != "auto":
            raise CorpusmillError(f'{fault} To work without the GPU, use `device="cpu"`.')
        _warn_once(f"{fault} This run uses the CPU, which is much slower.")
        wanted = "cpu"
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
    _require_kernels(int(number))
    torch.cuda.set_device(int(number))
    # cuDNN attention plans anew for each shape, and nearly every batch here has a shape of its own.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda", int(number))


@cache
def _keep_to_cpu_quota() -> None:
    """torch starts a thread for each core of the host, however few of them a container may use."""
    if "OMP_NUM_THREADS" not in os.environ and (cores := core_count()) < torch.get_num_threads():
        torch.set_num_threads(cores)


def _driver_fault() -> str | None:
    """Why torch cannot use a GPU that is there. It counts GPUs through NVML, which works with any driver."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "CUDA initialization")
        if torch.cuda.is_available() or not torch.cuda.device_count():
            return None
    try:
        torch.cuda.init()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        return (
            f"torch {torch.__version__} cannot use this machine's GPU: {cause}. "
            "Update the NVIDIA driver, or install a build of torch for an older CUDA from pytorch.org."
        )
    return None


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)


def _require_kernels(number: int) -> None:
    """Otherwise the first operation fails, after the downloads and the tokenising."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))  # ROCm has none of these.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*(compute|CUDA) capability")
        capability = torch.cuda.get_device_capability(number)
    # A kernel runs within its major version. The driver compiles `compute_` code for any later GPU.
    if built and not any(
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in built
    ):
        too_old = all(capability < (int(major), int(minor)) for _, major, minor in built)
        raise CorpusmillError(
            f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(number)}, whose compute "
            f"capability is {capability[0]}.{capability[1]}. Install a build of torch for "
            f'{"CUDA 12.6" if too_old else "the newest CUDA"} from pytorch.org, or use `device="cpu"`.'
        )


def working_dtype(device: torch.device, parameters: int, model_type: str = "") -> torch.dtype:
    """The fastest safe type for matrix products. Training in fp16 needs a scaled loss."""
    if _bf16_pays(device, parameters):
        return torch.bfloat16
    fast = device.type == "cuda" and torch.cuda.get_device_capability(device) >= _FP16_PAYS_FROM_CAPABILITY
    return torch.float16 if fast and not model_type.startswith(_OVERFLOW_IN_FP16) else torch.float32


def _bf16_pays(device: torch.device, parameters: int) -> bool:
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


def default_pass_tokens(device: torch.device, training_bytes_a_token: int, held_bytes: int) -> int:
    """A GPU wants passes as large as fit beside the `held_bytes`. A CPU is quickest when one stays near its caches."""
    if device.type != "cuda":
        return 1024 if device.type == "cpu" else 4096
    return int(np.clip((total_memory(device) - held_bytes) // 2 // training_bytes_a_token, 512, 32768))


def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return memory_limit()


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
