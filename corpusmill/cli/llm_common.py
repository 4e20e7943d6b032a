"""The options that name a large language model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.cli.common import note, open_home

if TYPE_CHECKING:
    from corpusmill.training.llm import Llm, LlmSettings

_option = partial(typer.Option, rich_help_panel="Language model (else [llm] in corpusmill.toml)")


@dataclass(frozen=True)
class LlmOptions:
    llm_name: Annotated[str | None, _option("--llm", metavar="MODEL", help="The model's name.")] = None
    base_url: Annotated[
        str | None,
        _option("--llm-url", "--base-url", metavar="URL", help="An OpenAI-compatible endpoint; else $OPENAI_BASE_URL."),
    ] = None
    local: Annotated[bool, _option("--llm-local", help="Run the model here, with transformers.")] = False
    api_key_env: Annotated[
        str | None, _option("--llm-key-env", metavar="NAME", help="The variable that holds the key.")
    ] = None
    concurrency: Annotated[int | None, _option(min=1, max=256, help="Calls at once; 8 by default.")] = None

    @property
    def name_a_model(self) -> bool:
        return bool(self.llm_name or self.base_url or self.local)

    def settings(self, home: Path | None) -> "LlmSettings":
        from corpusmill.training.llm import llm_settings

        given = asdict(self)
        return llm_settings(open_home(home)[1], model=given.pop("llm_name"), **given)

    def client(self, home: Path | None, *, needed: bool) -> "Llm | None":
        """None if it is not `needed`, and neither the options nor the settings name a model."""
        from corpusmill.training.llm import Llm

        settings = self.settings(home)
        return Llm(settings) if needed or self.name_a_model or settings.model else None


@contextmanager
def reporting_usage(llm: "Llm | None") -> Iterator[None]:
    """Say what was spent, even if the work then fails."""
    try:
        yield
    finally:
        if llm and (llm.usage.calls or llm.usage.cached):
            note(f"{llm.settings.model}: {llm.usage}.")
