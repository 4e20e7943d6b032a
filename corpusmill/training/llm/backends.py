"""What the client sends and gets back, and the backend for a model on this machine."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from corpusmill.errors import CorpusmillError, missing_extra
from corpusmill.training.llm.settings import LlmSettings

if TYPE_CHECKING:
    from corpusmill.training.model import LanguageModel

Message = dict[str, str]  # `role` and `content`.


class Schema(Struct, frozen=True):
    """The JSON that a reply is held to, where the server can do that. Elsewhere the question is asked without it."""

    definition: dict[str, Any]
    note: str = ""  # Tells the model of the schema, if the question itself asks for another form.


def json_object(**properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with just these properties, in this order, as OpenAI's strict mode requires."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


class Request(Struct, omit_defaults=True):
    messages: Sequence[Message]
    max_tokens: int
    temperature: float
    seed: int
    schema: Schema | None = None


class Reply(Struct):
    text: str
    input_tokens: int | None = None  # None from a server that does not count.
    output_tokens: int | None = None
    cut_short: bool = False
    reasoned: bool = False  # The server kept the model's reasoning apart from the text.


class Backend(Protocol):
    @property
    def identity(self) -> object:
        """All else that a reply depends on. It keys the cache, and holds no secret."""

    def run(self, requests: Sequence[Request], on_reply: Callable[[int, Reply], None]) -> None:
        """Hand over each reply with its request's number as it arrives, from any thread."""


_MEMORY_REMEDY = "Use a smaller language model, or a lower `concurrency=`."


class LocalModel:
    """A transformers chat model on this machine. torch is imported only once there is something to write."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings, self._name = settings, settings.require_model()
        self.identity: object = self._name
        if (folder := Path(self._name).expanduser()).is_dir():
            self._name = str(folder.resolve())
            self.identity = self._name, sorted((file.name, file.stat().st_mtime_ns) for file in folder.iterdir())

    def run(self, requests: Sequence[Request], on_reply: Callable[[int, Reply], None]) -> None:
        alike = defaultdict(list)
        for number, request in enumerate(requests):
            alike[request.max_tokens, request.temperature, request.seed].append(number)
        size = self._settings.concurrency
        for numbers in alike.values():
            for batch in (numbers[start : start + size] for start in range(0, len(numbers), size)):
                for number, reply in zip(batch, self._write([requests[number] for number in batch]), strict=True):
                    on_reply(number, reply)

    @cached_property
    def _model(self) -> "LanguageModel":
        if not all(map(find_spec, ("torch", "transformers"))):
            raise missing_extra("train", "A local LLM")
        from corpusmill.training.devices import explaining_memory, pick_device
        from corpusmill.training.model import LanguageModel
        from corpusmill.training.pretrained import frozen_dtype

        device = pick_device(self._settings.device)
        with explaining_memory(_MEMORY_REMEDY):
            model = LanguageModel.load(self._name, dtype=frozen_dtype(self._name, device)).place(device)
        if not model.tokenizer.chat_template:
            raise CorpusmillError(f"{self._name} has no chat template. Use an instruction-tuned model.")
        return model

    def _write(self, requests: list[Request]) -> list[Reply]:
        model, first = self._model, requests[0]
        from corpusmill.training.devices import explaining_memory
        from corpusmill.training.sampling import Prompt, Sampling, sample_texts

        options = {"add_generation_prompt": True, "return_dict": False, "enable_thinking": False}
        prompts = [Prompt(model.tokenizer.apply_chat_template(list(one.messages), **options)) for one in requests]
        if (longest := max(len(prompt.tokens) for prompt in prompts)) >= model.context_tokens:
            raise CorpusmillError(
                f"A question of {longest:,} tokens is over the {model.context_tokens:,} that {self._name} reads here. "
                "Serve the model behind an endpoint, and give `base_url=`."
            )
        ends = model.network.generation_config.eos_token_id
        stops = {model.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        most = min(first.max_tokens, model.context_tokens)
        sampling = Sampling(temperature=first.temperature, max_tokens=most, seed=first.seed, repetition_penalty=1)
        with explaining_memory(_MEMORY_REMEDY):
            written = sample_texts(model, prompts, sampling, stops)
        return [
            Reply(one.text, len(prompt.tokens), len(one.tokens), not one.stopped)
            for prompt, one in zip(prompts, written, strict=True)
        ]
