"""What is chosen and said on each kind of GPU. torch's answers about the hardware are made up."""

import os
import subprocess
import sys
import threading
from functools import partial
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from packaging.requirements import Requirement
from transformers import AutoConfig, AutoModelForCausalLM, modeling_utils

from corpusmill.errors import CorpusmillError
from corpusmill.training import devices, pretrained, trainer
from corpusmill.training.model import LanguageModel
from corpusmill.training.recipes import adapt
from corpusmill.training.sentencepiece_bpe import train_bpe
from corpusmill.training.settings import TrainSettings
from tests.training import models

GPU = torch.device("cuda", 0)
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def gpu(monkeypatch):
    def install(capability, memory=2**34, built=CUDA_13, available=True):
        answers = {
            "is_available": available,
            "device_count": 1,
            "current_device": 0,
            "set_device": None,
            "get_arch_list": built,
            "get_device_name": "Tesla",
            "get_device_capability": capability,
            "get_device_properties": SimpleNamespace(major=capability[0], total_memory=memory),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return install


@pytest.mark.parametrize(
    ("capability", "model_type", "dtype"),
    [
        ((9, 0), "gemma3_text", torch.bfloat16),
        ((7, 5), "qwen3", torch.float16),
        ((7, 5), "gemma3_text", torch.float32),
        ((6, 1), "qwen3", torch.float32),
    ],
)
def test_each_gpu_gets_its_fastest_safe_type(gpu, capability, model_type, dtype):
    gpu(capability)
    assert devices.working_dtype(GPU, 0, model_type) == dtype


def test_a_gpu_without_kernels_is_refused(gpu):
    for capability, built in (((7, 5), CUDA_13), ((8, 9), CUDA_13), ((13, 0), CUDA_13), ((7, 0), ["sm_70", "sm_90a"])):
        gpu(capability, built=built)
        assert devices.pick_device() == GPU
    gpu((7, 0))
    with pytest.raises(CorpusmillError, match=r"no kernels for the Tesla.* 7\.0.*CUDA 12\.6"):
        devices.pick_device()
    assert devices.pick_device("cpu") == models.CPU


def test_an_old_driver_is_announced(gpu, monkeypatch, caplog):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update it.")

    gpu((8, 0), available=False)
    monkeypatch.setattr(torch.cuda, "init", init)
    assert devices.pick_device() == devices.pick_device() == models.CPU
    [said] = caplog.messages
    assert "too old (found version 12040)" in said and "uses the CPU" in said
    with pytest.raises(CorpusmillError, match="too old"):
        devices.pick_device("cuda")


def test_8_bits_are_only_for_a_base_that_does_not_fit(gpu, tmp_path, monkeypatch):
    network = models.network("llama")
    network.config.save_pretrained(tmp_path)
    monkeypatch.setattr(pretrained, "find_spec", bool)
    for capability, bytes_a_weight, needed in (((7, 5), 4, False), ((7, 5), 2, True), ((7, 0), 2, False)):
        gpu(capability, bytes_a_weight * network.num_parameters())
        assert pretrained.needs_8_bits(str(tmp_path), GPU) == needed


def test_a_frozen_base_is_in_fp32_if_that_precision_is_asked_for(gpu, tmp_path):
    models.model("llama").save(tmp_path)
    gpu((7, 5))
    for precision, dtype in (("auto", torch.float16), ("fp32", torch.float32)):
        network, _ = pretrained.new_adapter(str(tmp_path), GPU, False, 2, 0.0, precision)
        assert network.get_input_embeddings().weight.dtype == dtype


def test_the_default_base_is_trained_in_full_only_where_a_pass_fits_too(gpu, monkeypatch):
    monkeypatch.setattr(adapt, "empty_network", lambda base: SimpleNamespace(num_parameters=lambda: 596_049_920))
    monkeypatch.setattr(adapt, "frozen_dtype", lambda *_: torch.bfloat16)
    for gibibytes, method in ((16, "lora"), (22, "full")):
        gpu((8, 9), gibibytes * 2**30)
        assert adapt._method(adapt.DEFAULT_BASE, "auto", GPU) == method


def test_a_pass_takes_the_memory_that_the_weights_leave(gpu, monkeypatch):
    """Qwen3-1.7B with a frozen base, whose step is 16 poems of up to 512 tokens, and then trained in full."""
    config = AutoConfig.for_model("qwen3", hidden_size=2048, intermediate_size=6144, num_hidden_layers=28)
    config.num_attention_heads, config.num_key_value_heads, config.layer_types = 16, 8, ["full_attention"] * 28
    with torch.device("meta"):
        model = LanguageModel(AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16), None)
    monkeypatch.setattr(LanguageModel, "device", GPU)
    gpu((9, 0), 80 * 2**30)
    assert model.requires_grad_(False).pass_tokens(training=True) >= 16 * 512
    gpu((8, 0), 40 * 2**30)
    assert model.float().requires_grad_(True).pass_tokens(training=True) < model.pass_tokens() / 2


def test_threads_keep_to_a_containers_quota_unless_the_user_chose(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    monkeypatch.setattr(devices, "core_count", lambda: 3)
    devices._keep_to_cpu_quota.__wrapped__()
    monkeypatch.delenv("OMP_NUM_THREADS")
    devices._keep_to_cpu_quota.__wrapped__()
    assert chosen == [3]


@pytest.mark.skipif(sys.platform != "linux", reason="It asks GNU OpenMP.")
def test_waiting_threads_spin_only_briefly():
    library = Path(torch.__file__).parent / "lib/libgomp.so.1"
    script = f"import corpusmill.training, ctypes; ctypes.CDLL({str(library)!r})"
    env = {name: value for name, value in os.environ.items() if "OMP_" not in name} | {"OMP_DISPLAY_ENV": "verbose"}
    said = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True).stderr
    assert "GOMP_SPINCOUNT = '1000'" in said


def test_a_base_in_8_bits_is_not_compiled(monkeypatch):
    monkeypatch.setattr(trainer, "compiling_pays", lambda *_: True)
    data, compiled = models.dataset([9, 9]), []
    for quantised in (True, False):
        model = models.model()
        model.network.is_quantized, model.compile_passes = quantised, partial(compiled.append, quantised)
        with torch._dynamo.config.patch(suppress_errors=False, optimize_ddp=True):
            trainer.Trainer(model, data, data, TrainSettings())
    assert compiled == [False]


def test_an_overflow_in_fp16_names_the_precision():
    model, data = models.model(), models.dataset([9, 9])
    model.network.get_input_embeddings().weight.detach().mul_(1e6)
    assert trainer.Trainer(model, data, data, TrainSettings(precision="fp32")).validate() > 0
    with pytest.raises(CorpusmillError, match='"precision": "fp32"'):
        trainer.Trainer(model, data, data, TrainSettings(precision="fp16")).validate()


def test_a_library_that_saving_needs_is_asked_for_at_the_start(monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", missing)
    with pytest.raises(CorpusmillError, match="needs sentencepiece"):
        train_bpe(["ang bola"], "test", 320)


def test_an_old_library_is_refused_and_the_manual_gives_the_bounds(monkeypatch):
    monkeypatch.setattr(metadata, "version", {"transformers": "5.16.0", "torch": "99.0.0a0+nv"}.get)
    devices.require_versions("torch")
    with pytest.raises(CorpusmillError, match=r'transformers 5\.16\.0\. Run: pip install "transformers\S*>=5'):
        devices.require_versions("torch", "transformers")
    manual = (Path(__file__).parents[2] / "docs/adapt.md").read_text("utf-8")
    for wanted in map(Requirement, metadata.requires("corpusmill")):
        assert wanted.name not in ("torch", "transformers", "peft") or f'"{wanted.name}{wanted.specifier}"' in manual


def test_bin_weights_start_no_conversion(tmp_path, monkeypatch):
    model, conversions = models.model(), []
    model.save(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.network.state_dict(), tmp_path / "pytorch_model.bin")

    def download(repository, name, **_):
        return str(tmp_path / name) if (tmp_path / name).exists() else None

    monkeypatch.setattr(modeling_utils, "cached_file", download)
    monkeypatch.setattr(modeling_utils, "has_file", lambda *_, **__: False)
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(modeling_utils, "auto_conversion", lambda *given, **_: conversions.append(given))
    monkeypatch.setattr(threading.Thread, "start", threading.Thread.run)

    def resolve():
        return modeling_utils._get_resolved_checkpoint_files("lab/model", None, None, None, None, False)[0]

    assert resolve() == [str(tmp_path / "pytorch_model.bin")] and not conversions
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    assert resolve() and conversions
