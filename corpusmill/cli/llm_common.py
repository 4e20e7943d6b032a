"""The options that name a large language model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.cli.common import note

if TYPE_CHECKING:
    from corpusmill.training.llm import Llm

_PANEL = "Language model (else [llm] in corpusmill.toml)"

LlmOption = Annotated[
    str | None, typer.Option("--llm", metavar="MODEL", help="The model's name.", rich_help_panel=_PANEL)
]
LlmUrlOption = Annotated[
    str | None,
    typer.Option(
        "--llm-url",
        "--base-url",
        metavar="URL",
        help="An OpenAI-compatible endpoint; else $OPENAI_BASE_URL.",
        rich_help_panel=_PANEL,
    ),
]
LlmLocalOption = Annotated[
    bool, typer.Option("--llm-local", help="Run the model here, with transformers.", rich_help_panel=_PANEL)
]
LlmKeyOption = Annotated[
    str | None,
    typer.Option("--llm-key-env", metavar="NAME", help="The variable that holds the key.", rich_help_panel=_PANEL),
]
ConcurrencyOption = Annotated[
    int | None, typer.Option(min=1, max=256, help="Calls at once; 8 by default.", rich_help_panel=_PANEL)
]


@contextmanager
def reporting_usage(llm: "Llm | None") -> Iterator[None]:
    """Say what was spent, even if the work then fails."""
    try:
        yield
    finally:
        if llm and (llm.usage.calls or llm.usage.cached):
            note(f"{llm.settings.model}: {llm.usage}.")
