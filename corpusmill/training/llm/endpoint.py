"""An OpenAI-compatible endpoint. Providers differ in the fields that they take and in the shape of their replies."""

import re
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from corpusmill.errors import CorpusmillError, PassingError
from corpusmill.training.llm.backends import Message, Reply, Request
from corpusmill.training.llm.settings import OPENAI_URL, LlmSettings, origin

_QUOTED_CHARACTERS, _ERROR_CHARACTERS_READ = 300, 100_000
_LIMITS = ("max_tokens", "max_completion_tokens")
_SCHEMA = "response_format"
_TOO_LARGE = "context length|max_new_tokens|max_?output_?tokens"
_OTHER_NAMES = {
    _SCHEMA: "response[_ ]?(?:format|schema)|json[_ ](?:schema|mode)|structured outputs?",
    **{limit: f"{limit}|{_TOO_LARGE}" for limit in _LIMITS},
}
_CUT_OFF = {"length", "model_length", "max_tokens", "content_filter", "error", "abort", "insufficient_system_resource"}
# OpenAI sometimes gives this as a 400, in place of an empty reply.
_SPENT_ON_REASONING = "Could not finish the message because max_tokens"


class _Part(Struct):
    type: str = "text"
    text: str | None = None


class _Message(Struct):
    content: str | list[_Part | str] | None = None
    reasoning_content: Any = None
    reasoning: Any = None

    @property
    def parts(self) -> list[_Part]:
        parts = self.content if isinstance(self.content, list) else [self.content or ""]
        return [_Part(text=part) if isinstance(part, str) else part for part in parts]


class _Choice(Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Details(Struct):
    reasoning_tokens: int | None = None


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None

    @property
    def unlisted(self) -> int:
        """Gemini counts reasoning in the total alone."""
        listed = (self.prompt_tokens or 0) + (self.completion_tokens or 0)
        return max((self.total_tokens or 0) - listed, 0) if self.prompt_tokens else 0


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Counts | None = None


class _Refusal(Exception):
    def __init__(self, status: int, body: str) -> None:
        self.status, self.body = status, body


class Endpoint:
    """An OpenAI-compatible endpoint, through the official SDK, which does the retrying."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings, self._model, self._url = settings, settings.require_model(), settings.endpoint()
        self._is_openai = origin(self._url) == origin(OPENAI_URL)
        self.identity = self._url, self._model, settings.extra, settings.omit
        self._limits = _LIMITS[::-1] if self._is_openai else _LIMITS
        self._refused: frozenset[str] = frozenset()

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
        """A field of ours that the server refuses is renamed or left out, here and in all later requests."""
        refused = self._refused
        while True:
            fields, messages = self._fields(request, refused), request.messages
            if _SCHEMA in fields and request.schema and request.schema.note:
                messages = _with_note(messages, request.schema.note)
            try:
                completion = self._post(completions, messages, fields)
            except _Refusal as refusal:
                if _SPENT_ON_REASONING in refusal.body:
                    return Reply("", cut_short=True, reasoned=True)
                if not (blamed := self._blamed(refusal, fields)):
                    fault = PassingError if _is_busy(refusal.status) else CorpusmillError
                    raise fault(self._explain(refusal.status, refusal.body)) from None
                refused |= blamed
            else:
                self._refused |= refused
                return self._reply(completion, request)

    def _fields(self, request: Request, refused: Collection[str]) -> dict[str, Any]:
        extra, omit = dict(self._settings.extra), self._settings.omit
        fields: dict[str, Any] = {"temperature": request.temperature, "seed": request.seed}
        if request.schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema.definition}
            fields[_SCHEMA] = {"type": "json_schema", "json_schema": schema}
        fields = {name: value for name, value in fields.items() if name not in (*omit, *refused)}
        given = {name: extra.pop(name) for name in self._limits if name in extra}
        if given or self._limits[0] not in omit:
            names = [name for name in (*given, *self._limits) if name not in refused]
            fields |= dict.fromkeys(names[:1], next(iter(given.values()), request.max_tokens))
        return fields | extra

    def _blamed(self, refusal: _Refusal, fields: Collection[str]) -> set[str]:
        """The user's own fields are never dropped: one may forbid the host to store the text, or cap the cost."""
        ours = {name for name in fields if name not in self._settings.extra or name in _LIMITS}
        named = _named_fields(refusal.body, ours)
        if refusal.status in (400, 422):
            return named or ours & {_SCHEMA}  # Servers have many ways to say that they cannot follow a schema.
        return named & {_SCHEMA} if refusal.status in (404, 500, 501) else set()

    def _reply(self, completion: _Completion, request: Request) -> Reply:
        choice, counts = completion.choices[0], completion.usage or _Counts()
        message, written = choice.message, (counts.completion_tokens or 0) + counts.unlisted
        ending = (choice.finish_reason or ("length" if written >= request.max_tokens else "stop")).lower()
        return Reply(
            self._without_key("".join(part.text or "" for part in message.parts if part.type == "text")),
            counts.prompt_tokens,
            written or None,
            cut_short=ending in _CUT_OFF,
            reasoned=bool(
                message.reasoning_content
                or message.reasoning
                or any(part.type in ("thinking", "reasoning") for part in message.parts)
                or (counts.completion_tokens_details or _Details()).reasoning_tokens
                or counts.unlisted
            ),
        )

    def _post(self, completions: Any, messages: Sequence[Message], fields: dict[str, Any]) -> _Completion:
        import openai

        # The SDK's errors are not chained: they hold the request, and so the key.
        try:
            response = completions.create(model=self._model, messages=messages, extra_body=fields)
            return msgspec.json.decode(response.content, type=_Completion)
        except openai.APIStatusError as error:
            raise _Refusal(error.status_code, error.response.text) from None
        except openai.APITimeoutError:
            raise PassingError(
                f"{self._url} did not answer within {self._settings.timeout:g} s. Raise `timeout` under [llm]."
            ) from None
        except openai.APIConnectionError:
            raise PassingError(f"Cannot reach {self._url}. Check the URL, and that the server is up.") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise CorpusmillError(
                f"{self._url} did not answer with a chat completion. Check the URL, which usually ends in /v1."
            ) from None

    def _explain(self, status: int, body: str) -> str:
        if status in (401, 403):
            # What a server says here often quotes part of the key.
            problem = "refused the key" if self._key else "wants a key"
            return f"{self._url} {problem} ({status}). Put one in a variable, and name that with `api_key_env=`."
        if status < 400:
            remedy = "Redirects are not followed: give the final URL."
        elif status == 404:
            remedy = f"Check the model's name, `{self._model}`, and the URL, which usually ends in /v1."
        elif _is_busy(status):
            remedy = "Run it again later, or with a lower `concurrency=`. The replies so far are cached."
        elif named := _named_fields(body, self._settings.extra):
            remedy = f"Change or remove `{min(named)}` in `extra` under [llm]."
        else:
            remedy = "Check that the model is a chat model, and that its context is long enough."
        said = "".join(filter(str.isprintable, " ".join(self._without_key(body).split())))[:_QUOTED_CHARACTERS]
        return f"{self._url} answered {status}{f' ({said})' if said else ''}. {remedy}"

    def _without_key(self, text: str) -> str:
        """Local servers are often given a word such as `test` or `EMPTY` for a key, which is no secret."""
        return (
            text.replace(self._key, "[key]") if self._key and not self._key.isalpha() and len(self._key) > 5 else text
        )


def _named_fields(error: str, fields: Collection[str]) -> set[str]:
    """Those that the error complains of. A field followed by its value is only part of a copy of the request."""
    text = re.sub(r"""\\+n?|type\\*["']: ?\\*["']json_schema""", " ", error[:_ERROR_CHARACTERS_READ])
    names = {field: _OTHER_NAMES.get(field, re.escape(field)) for field in fields}
    return {field for field in fields if re.search(rf"""(?i)\b(?:{names[field]})\b(?! ?["']: ?[\d{{])""", text)}


def _with_note(messages: Sequence[Message], note: str) -> list[Message]:
    """In the system message, since many chat templates allow only one."""
    if messages and messages[0]["role"] == "system":
        return [{**messages[0], "content": f"{messages[0]['content']}\n{note}"}, *messages[1:]]
    return [{"role": "system", "content": note}, *messages]


def _is_busy(status: int) -> bool:
    return status == 429 or status >= 500
