"""A transformers chat model on this machine. torch is imported only once there is something to write."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from corpusmill.errors import CorpusmillError
from corpusmill.training.llm.exchange import Reply, Request
from corpusmill.training.llm.settings import LlmSettings

if TYPE_CHECKING:
    from corpusmill.training.model import LanguageModel

_MEMORY_REMEDY = "Use a smaller --llm, or a lower --concurrency."


class LocalModel:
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
            raise CorpusmillError('A local LLM needs the `train` extra. Run: pip install ".[train]"')
        from corpusmill.training.devices import explaining_memory, pick_device
        from corpusmill.training.model import LanguageModel

        device = pick_device(self._settings.device)
        with explaining_memory(_MEMORY_REMEDY):
            model = LanguageModel.load(self._name, dtype="auto" if device.type == "cuda" else "float32").place(device)
        if not model.tokenizer.chat_template:
            raise CorpusmillError(f"{self._name} has no chat template. Give --llm an instruction-tuned model.")
        return model

    def _write(self, requests: list[Request]) -> list[Reply]:
        model, first = self._model, requests[0]
        from corpusmill.training.decoder import Prompt
        from corpusmill.training.devices import explaining_memory
        from corpusmill.training.sampling import Sampling, sample_texts

        options = {"add_generation_prompt": True, "return_dict": False, "enable_thinking": False}
        prompts = [Prompt(model.tokenizer.apply_chat_template(list(one.messages), **options)) for one in requests]
        if (longest := max(len(prompt.tokens) for prompt in prompts)) >= model.context_tokens:
            raise CorpusmillError(
                f"A question of {longest:,} tokens is over the {model.context_tokens:,} that {self._name} reads here. "
                "Serve the model behind an endpoint, and give --llm-url."
            )
        ends = model.network.generation_config.eos_token_id
        stops = {model.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        sampling = Sampling(
            temperature=first.temperature, max_tokens=first.max_tokens, seed=first.seed, repetition_penalty=1
        )
        with explaining_memory(_MEMORY_REMEDY):
            written = sample_texts(model, prompts, sampling, stops)
        return [
            Reply(one.text, len(prompt.tokens), len(one.tokens), not one.stopped)
            for prompt, one in zip(prompts, written, strict=True)
        ]
