"""Options and output that the `haiku` commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corpusmill.cli.common import note, open_home
from corpusmill.cli.llm_common import LlmOptions, reporting_usage
from corpusmill.cli.verse_common import DryRunOption, print_rows, stage_bars

if TYPE_CHECKING:
    from corpusmill.kinds.haiku.judge import Judge

ThemeOption = Annotated[str, typer.Option(help="The theme, such as 車のある暮らし.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Decides the shuffling.")]


@dataclass(frozen=True)
class Judging:
    theme: ThemeOption
    seed: SeedOption = 0
    dry_run: DryRunOption = False
    prompts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your own prompts; else prompts/haiku in the data folder.")
    ] = None

    @contextmanager
    def judge(self, llm_options: LlmOptions, home: Path | None) -> Iterator["Judge"]:
        """A judge that shows its progress, and afterwards what it spent."""
        from corpusmill.kinds.haiku.judge import Judge, open_llm
        from corpusmill.kinds.haiku.prompts import load_prompts

        llm = open_llm(llm_options.settings(home), dry_run=self.dry_run)
        prompts = load_prompts(open_home(home)[0], self.prompts)
        with reporting_usage(None if self.dry_run else llm), stage_bars() as progress:
            yield Judge(llm, self.theme, prompts, dry_run=self.dry_run, progress=progress)


def print_estimates(judge: "Judge", output_format: str) -> None:
    columns = ("calls", "cached", "input_tokens", "output_tokens")
    rows: list[dict[str, Any]] = [
        {"stage": stage} | {name: getattr(usage, name) for name in columns} for stage, usage in judge.estimates.items()
    ]
    rows.append({"stage": "total"} | {name: sum(row[name] for row in rows) for name in columns})
    print_rows(rows, ("stage", *columns), "jsonl" if output_format == "json" else output_format)
    note(
        "Nothing was sent. Input tokens are rough, output tokens are the limits, and each malformed reply adds a call."
    )
