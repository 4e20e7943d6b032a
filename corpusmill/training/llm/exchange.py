"""What passes between the client and a model."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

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
