"""What answers the client's requests: an endpoint, or a model on this machine."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
from msgspec import Struct

from corpusmill.errors import CorpusmillError, PassingError
from corpusmill.training.llm.settings import OPENAI_URL, LlmSettings, origin

Message = dict[str, str]  # `role` and `content`.


class Request(Struct):
    messages: Sequence[Message]
    max_tokens: int
    temperature: float
    seed: int


class Reply(Struct):
    text: str
    input_tokens: int | None = None  # None from a server that does not count.
    output_tokens: int | None = None
    cut_short: bool = False


class Backend(Protocol):
    @property
    def identity(self) -> object:
        """All else that a reply depends on. It keys the cache, and holds no secret."""

    def run(self, requests: Sequence[Request], on_reply: Callable[[int, Reply], None]) -> None:
        """Hand over each reply with its request's number as it arrives, from any thread."""


_QUOTED_CHARACTERS = 300


class _Message(Struct):
    content: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    choices: list[_Choice]
    usage: _Counts | None = None


class Endpoint:
    """An OpenAI-compatible endpoint, through the official SDK, which does the retrying."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings, self._model, self._url = settings, settings.require_model(), settings.endpoint()
        self._is_openai = origin(self._url) == origin(OPENAI_URL)
        self.identity = self._url, self._model, settings.extra, settings.omit

    def run(self, requests: Sequence[Request], on_reply: Callable[[int, Reply], None]) -> None:
        """After a failure nothing more is sent, and the replies under way, being paid for, are still handed over."""
        completions, stopping = self._client.chat.completions.with_raw_response, threading.Event()

        def call(number: int) -> None:
            try:
                if not stopping.is_set():
                    on_reply(number, self._send(completions, requests[number]))
            except BaseException:
                stopping.set()
                raise

        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            try:
                for future in as_completed([pool.submit(call, number) for number in range(len(requests))]):
                    future.result()
            finally:
                stopping.set()

    @cached_property
    def _key(self) -> str | None:
        return self._settings.api_key()

    @cached_property
    def _client(self) -> Any:
        import openai  # A second of start-up, which a run from the cache is spared.

        account = () if self._is_openai else ("OpenAI-Organization", "OpenAI-Project")
        return openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",  # Without one, the SDK would take $OPENAI_API_KEY.
            max_retries=self._settings.retries,
            timeout=self._settings.timeout,
            default_headers=dict.fromkeys(account, openai.omit),  # type: ignore[arg-type]
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def _send(self, completions: Any, request: Request) -> Reply:
        import openai

        fields = {
            "max_completion_tokens" if self._is_openai else "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        body = {name: value for name, value in fields.items() if name not in self._settings.omit} | self._settings.extra
        # The SDK's errors are not chained: they hold the request, and so the key.
        try:
            response = completions.create(model=self._model, messages=request.messages, extra_body=body)
            completion = msgspec.json.decode(response.content, type=_Completion)
            choice, counts = completion.choices[0], completion.usage or _Counts()
        except openai.APIStatusError as error:
            fault = PassingError if _is_busy(error.status_code) else CorpusmillError
            raise fault(self._explain(error.status_code, error.response.text)) from None
        except openai.APITimeoutError:
            raise PassingError(
                f"{self._url} did not answer within {self._settings.timeout:g} s. Raise `timeout` under [llm]."
            ) from None
        except openai.APIConnectionError:
            raise PassingError(f"Cannot reach {self._url}. Check the address, and that the server is up.") from None
        except (msgspec.DecodeError, UnicodeError, IndexError, RecursionError):
            raise CorpusmillError(
                f"{self._url} did not answer with a chat completion. Check the address, which usually ends in /v1."
            ) from None
        text = self._without_key(choice.message.content or "")
        return Reply(text, counts.prompt_tokens, counts.completion_tokens, choice.finish_reason == "length")

    def _explain(self, status: int, body: str) -> str:
        if status in (401, 403):
            # What a server says here often quotes part of the key.
            problem = "refused the key" if self._key else "wants a key"
            return f"{self._url} {problem} ({status}). Put one in a variable, and name that with `api_key_env=`."
        if status < 400:
            remedy = "Redirects are not followed: give the final address."
        elif status == 404:
            remedy = f"Check the model's name, `{self._model}`, and the address, which usually ends in /v1."
        elif _is_busy(status):
            remedy = "Run it again later, or with a lower `concurrency=`. The replies so far are cached."
        else:
            remedy = "If the model refuses a field, list it in `omit` under [llm]."
        said = "".join(filter(str.isprintable, " ".join(self._without_key(body).split())))[:_QUOTED_CHARACTERS]
        return f"{self._url} answered {status}{f' ({said})' if said else ''}. {remedy}"

    def _without_key(self, text: str) -> str:
        """Local servers are often given a word such as `test` or `EMPTY` for a key, which is no secret."""
        return (
            text.replace(self._key, "[key]") if self._key and not self._key.isalpha() and len(self._key) > 5 else text
        )


if TYPE_CHECKING:
    from corpusmill.training.model import LanguageModel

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
            raise CorpusmillError('A local LLM needs the `train` extra. Run: pip install ".[train]"')
        from corpusmill.training.devices import explaining_memory, pick_device
        from corpusmill.training.model import LanguageModel

        device = pick_device(self._settings.device)
        with explaining_memory(_MEMORY_REMEDY):
            model = LanguageModel.load(self._name, dtype="auto" if device.type == "cuda" else "float32").place(device)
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
        sampling = Sampling(
            temperature=first.temperature, max_tokens=first.max_tokens, seed=first.seed, repetition_penalty=1
        )
        with explaining_memory(_MEMORY_REMEDY):
            written = sample_texts(model, prompts, sampling, stops)
        return [
            Reply(one.text, len(prompt.tokens), len(one.tokens), not one.stopped)
            for prompt, one in zip(prompts, written, strict=True)
        ]


def _is_busy(status: int) -> bool:
    return status == 429 or status >= 500
