"""The `poem` commands that turn a release into training pairs."""

from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note
from corpusmill.cli.llm_common import LlmOptions, reporting_usage
from corpusmill.cli.model_common import ReleaseOption, release_folder
from corpusmill.cli.option_groups import with_option_groups
from corpusmill.cli.verse_common import DryRunOption, stage_bars
from corpusmill.errors import CorpusmillError

commands = typer.Typer()


@commands.command()
@with_option_groups
def pairs(
    *,
    release: ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The JSON Lines file to write.")],
    paraphrase: Annotated[bool, typer.Option("--paraphrase", help="Add poem-to-poem pairs; needs an LLM.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use no LLM, even if the settings name one.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many poems of each split.")] = None,
    dry_run: DryRunOption = False,
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Make a prompt for each poem of a release: with an LLM if one is named, and else from its keywords.

    Example: corpusmill poem pairs --release tho --out pairs.jsonl --llm qwen3 --llm-url http://localhost:8000/v1
    """
    from corpusmill.kinds.poems.corpus import estimate_pairs, make_pairs
    from corpusmill.training.release import Release

    if offline and (paraphrase or llm_options.name_a_model):
        raise CorpusmillError("--offline cannot go with --paraphrase or --llm.")
    source, llm = (
        Release(release_folder(release, home)),
        None if offline else llm_options.client(home, needed=paraphrase),
    )
    if dry_run:
        estimate = estimate_pairs(source, llm, paraphrase=paraphrase, limit=limit) if llm else None
        typer.echo(f"About {estimate} at most." if estimate else "No calls: the prompts would be made offline.")
        return
    with reporting_usage(llm), stage_bars() as progress:
        paired = make_pairs(source, out, llm, paraphrase=paraphrase, limit=limit, progress=progress)
    typer.echo(f"{out}: {', '.join(f'{count:,} {task}' for task, count in paired.counts.items()) or 'no'} pairs.")
    if paired.unanswered:
        note(
            f"{paired.unanswered:,} replies were unusable: those prompts are offline ones, those paraphrases left out."
        )


@commands.command()
def export(
    release: ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the three files go.")],
    pairs_file: Annotated[
        Path | None, typer.Option("--pairs", metavar="FILE", help="From `poem pairs`; else made offline.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Write the training pairs as chats, the format that hosted fine-tuning takes. Nothing is uploaded.

    Example: corpusmill poem export --release tho --pairs pairs.jsonl --out hosted
    """
    from corpusmill.kinds.poems.corpus import export_pairs
    from corpusmill.training.release import Release

    for split, count in export_pairs(Release(release_folder(release, home)), out, pairs_file).items():
        typer.echo(f"{out / split}.jsonl: {count:,} pairs")
