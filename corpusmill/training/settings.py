"""The settings that every recipe has. A recipe subclasses them to change defaults and to add its own."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from corpusmill.errors import CorpusmillError

TINY = "tiny"

Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seed = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Schedule = Literal["constant", "linear", "plateau"]
S = TypeVar("S", bound=Struct)

# These suit a run to a machine without changing what is learned, so a run may resume with other values.
MACHINE_SETTINGS = frozenset({"device", "precision", "compile", "pass_tokens", "checkpoint_seconds"})


class TrainSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    base: str = TINY  # The model to start from, as a folder or a name on the Hub; "tiny" is a small new one.
    context_tokens: Annotated[int, Meta(ge=8)] = 512  # The most tokens that the model reads at once.
    truncate: bool = False  # If this is true, text beyond the context is dropped, and not trained on in pieces.
    batch_size: Count = 12  # The examples in one step, over all processes together.
    epochs: Count = 3  # How many times training goes through the text.
    max_steps: Count | None = None  # The number of steps, in place of `epochs`.
    # The run ends after this long by the clock, or at `max_steps` if that comes first; `epochs` then does not count.
    minutes: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    learning_rate: Rate = 1e-4  # The optimiser's peak learning rate.
    context_learning_rate: Rate | None = None  # The learning rate of the layers that read a photo and a category.
    # "linear" falls to zero after the warm-up, "plateau" over the last 70% of the steps, and "constant" does not fall.
    schedule: Schedule = "linear"
    warmup: Share = 0.05  # The share of the steps over which the learning rate first rises.
    weight_decay: Share = 0.0  # How strongly each step shrinks the weights, as in AdamW.
    max_gradient_norm: Annotated[float, Meta(gt=0)] = 1.0  # A larger gradient is scaled down to this norm.
    validate_every: Count | None = None  # The steps between validations; by default an epoch, and at least 20.
    validation_examples: Count = 2000  # The size of the seeded validation sample. A short run takes fewer.
    seed: Seed = 0  # It fixes the first weights, the order of the examples, and dropout.

    device: str = "auto"  # Where to train; "auto" takes CUDA, else MPS, else the CPU.
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"  # "auto" takes the fastest that the device has.
    compile: bool | None = None  # Whether to use `torch.compile`. By default, only long runs on a GPU use it.
    pass_tokens: Count | None = None  # The most tokens in one forward pass, which bounds memory.
    # The time between checkpoints; a validation also writes one.
    checkpoint_seconds: Annotated[float, Meta(ge=0)] = 300


def checked_settings(shape: type[S], given: Mapping[str, Any]) -> S:
    fields = shape.__struct_fields__
    if unknown := sorted(given.keys() - set(fields)):
        raise CorpusmillError(f"This recipe has no setting `{unknown[0]}`. It has {', '.join(fields)}.")
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise CorpusmillError(f"A setting is not valid: {error}.") from error


def is_first_process() -> bool:
    """Under torchrun, only this one reports and writes."""
    return os.environ.get("RANK", "0") == "0"
