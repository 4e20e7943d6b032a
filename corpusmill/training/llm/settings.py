"""The `[llm]` section, and which key may go where."""

import os
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct, structs

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError

OPENAI_URL = "https://api.openai.com/v1"
_HOW_TO_NAME_ONE = (
    "Set `model` under [llm] in corpusmill.toml, or give a command `llm=`. Add `base_url=` for an OpenAI-compatible "
    "endpoint, or `local=True` for a transformers model on this machine."
)


class LlmSettings(Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    model: str | None = None  # The model's name at the endpoint.
    base_url: str | None = None  # The endpoint, usually ending in /v1. The default is $OPENAI_BASE_URL.
    local: bool = False  # Run the model on this machine. `model` is then a folder or a name on the Hub.
    api_key_env: str | None = None  # The variable that holds this endpoint's key.
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 8  # How many calls run at once, or a local model's batch size.
    retries: Annotated[int, Meta(ge=0)] = 5  # How often a call is repeated after a lost connection, a 429 or a 5xx.
    attempts: Annotated[int, Meta(ge=1)] = 3  # How often a question is asked, until its reply has the right form.
    timeout: Annotated[float, Meta(gt=0)] = 300  # Seconds for one call.
    extra: dict[str, Any] = {}  # Fields to add to each request, such as `reasoning_effort`. They override ours.
    omit: tuple[str, ...] = ()  # Fields never to send, of `temperature`, `seed`, `max_tokens` and `response_format`.
    device: str = "auto"  # Where a local model runs.

    def require_model(self) -> str:
        if not self.model:
            raise CorpusmillError(f"This needs a language model. {_HOW_TO_NAME_ONE}")
        return self.model

    def endpoint(self) -> str:
        url = self.base_url or os.environ.get("OPENAI_BASE_URL")
        if not url:
            raise CorpusmillError(f"The LLM has no endpoint. {_HOW_TO_NAME_ONE}")
        if not origin(url):
            raise CorpusmillError(
                "The LLM's URL must look like http://localhost:8000/v1, with no password or query in it. "
                "Put a key in a variable, and name that with `api_key_env=`."
            )
        return url.rstrip("/")

    def api_key(self) -> str | None:
        """$OPENAI_API_KEY goes only where it was meant for: to $OPENAI_BASE_URL if that is set, and else to OpenAI."""
        if self.api_key_env:
            key = os.environ.get(self.api_key_env, "").strip()
            if not key:
                # Not quoted, since the usual mistake is to give the key in place of its variable's name.
                raise CorpusmillError("The variable that `api_key_env=` names is not set. Set it.")
        elif origin(self.endpoint()) == origin(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL):
            key = os.environ.get("OPENAI_API_KEY", "").strip()
        else:
            return None
        if not (key.isascii() and key.isprintable()):
            raise CorpusmillError("The API key holds a line break or a character outside ASCII. Copy it again.")
        return key or None


def origin(url: str) -> tuple[str, str, int] | None:
    """None for anything but a plain web address."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    plain = parts.scheme in ("http", "https") and "@" not in parts.netloc and not parts.query and url.isprintable()
    return (parts.scheme, parts.hostname, port) if plain and parts.hostname else None


def llm_settings(
    settings: Settings,
    *,
    model: str | None = None,
    base_url: str | None = None,
    local: bool = False,
    api_key_env: str | None = None,
    concurrency: int | None = None,
) -> LlmSettings:
    """`[llm]` with a command's options laid over it. The file's key does not follow to another host."""
    own = settings.section("llm", LlmSettings)
    if local and base_url:
        raise CorpusmillError("Give either `base_url=` or `local=True`, and not both.")
    moved = base_url and own.base_url and origin(base_url) != origin(own.base_url)
    return structs.replace(
        own,
        model=model or own.model,
        base_url=base_url or own.base_url,
        local=local or (own.local and not base_url),
        api_key_env=api_key_env or (None if moved else own.api_key_env),
        concurrency=concurrency or own.concurrency,
    )
