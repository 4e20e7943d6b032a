"""The `haiku` commands that measure selection: against a contest's prizes, and by asking poets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.cli.common import HomeOption, note
from corpusmill.cli.evaluate import FormatOption, format_score
from corpusmill.cli.llm_common import LlmOptions
from corpusmill.cli.model_common import UnusedHomeOption
from corpusmill.cli.option_groups import with_option_groups
from corpusmill.cli.verse_common import EncodingOption
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku import options as shared

if TYPE_CHECKING:
    from corpusmill.kinds.haiku.contest import Evaluation

commands = typer.Typer()

_TIER_NAMES = ("on theme", "prize or higher", "excellence or higher", "grand prize")


@commands.command()
@with_option_groups
def evaluate(
    file: Annotated[Path, typer.Argument(help="A contest's entries, with `text`, `theme` and `prize`.")],
    *,
    judging: shared.Judging,
    methods: Annotated[str, typer.Option(metavar="A,B", help="To compare.")] = "simple,scores,scenarios,both,staged",
    top: Annotated[int, typer.Option(min=1, help="How many each method selects.")] = 30,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Save each method's haiku here, as CSV.")
    ] = None,
    output_format: FormatOption = "table",
    encoding: EncodingOption = "utf-8",
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Select with each method, and print the paper's Tables 4 and 5 for your contest.

    Example: corpusmill haiku evaluate contest.csv --theme 車のある暮らし --dry-run
    """
    import msgspec

    from corpusmill.kinds.haiku import contest

    entries, names = contest.read_contest(file, judging.theme, encoding), [name.strip() for name in methods.split(",")]
    with judging.judge(llm_options, home) as judge:
        result = contest.evaluate(judge, entries, names, top, judging.seed, out)
    if judging.dry_run:
        return shared.print_estimates(judge, output_format)
    if output_format == "json":
        typer.echo(msgspec.json.format(msgspec.json.encode(result)).decode())
    else:
        _print_tables(result)
    note("These are your entries' figures. The paper's contest data is not public, so its figures are not reproduced.")


def _print_tables(result: "Evaluation") -> None:
    from corpusmill.cli.tables import print_table

    sizes = [f"{name} ({size:,})" for name, size in zip(_TIER_NAMES, result.tier_sizes.values(), strict=True)]
    titles = {
        "precision": "the share of the selected that are in each tier",
        "recall": "the share of each tier selected",
    }
    for measure, meaning in titles.items():
        rows = [
            [name, one.selected, *("" if share is None else f"{share:.1%}" for share in getattr(one, measure).values())]
            for name, one in (result.methods | result.chance).items()
        ]
        print_table(["method", "selected", *sizes], rows, f"Table 4, {measure}: {meaning}")
    means = [
        [method, side, one.haiku, *(f"{mean:.2f}" for mean in (one.meaning, one.empathy, one.feeling))]
        for method, sides in result.mean_scores.items()
        for side, one in sides.items()
    ]
    if means:
        print_table(
            ["method", "", "scored", "meaning", "empathy", "feeling"], means, "Table 5: mean scores, 1 best to 4"
        )


@commands.command()
def questionnaire(
    files: Annotated[list[Path], typer.Argument(help="A file of haiku for each source. Its name names the source.")],
    theme: shared.ThemeOption,
    out: Annotated[
        Path, typer.Option(metavar="FILE", dir_okay=False, help="The sheet, as CSV. Its key goes beside it.")
    ],
    seed: shared.SeedOption = 0,
    encoding: EncodingOption = "utf-8",
    _home: UnusedHomeOption = None,
) -> None:
    """Write the paper's questionnaire as a blind, shuffled sheet.

    Example: corpusmill haiku questionnaire simple.csv scores.csv human.txt --theme 車のある暮らし --out sheet.csv
    """
    from corpusmill.kinds.haiku.questionnaire import write_sheet
    from corpusmill.kinds.haiku.selection import from_file

    sources = {file.stem: [candidate.text for candidate in from_file(file, encoding)[0]] for file in files}
    if len(sources) < len(files):
        raise CorpusmillError("Two of the files have the same name, which would merge their results. Rename one.")
    count, key = write_sheet(sources, theme, out, seed)
    typer.echo(f"Wrote {count:,} haiku to {out}. Give each poet a copy, and keep {key} from them.")


@commands.command()
def tally(
    sheets: Annotated[list[Path], typer.Argument(help="Filled in, as CSV or xlsx.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The key that was made with the sheet.")],
    output_format: FormatOption = "table",
    encoding: EncodingOption = "utf-8",
    _home: UnusedHomeOption = None,
) -> None:
    """Add up the poets' answers into the paper's Table 8.

    Example: corpusmill haiku tally aoki.xlsx mori.csv --key sheet.key.jsonl
    """
    import msgspec

    from corpusmill.cli.tables import print_table
    from corpusmill.kinds.haiku import questionnaire

    tallies = questionnaire.tally(key, sheets, encoding)
    if output_format == "json":
        return typer.echo(msgspec.json.format(msgspec.json.encode(tallies)).decode())
    rows = [[one.source, one.haiku, *map(format_score, one.shares.values())] for one in tallies]
    print_table(
        ["source", "haiku", *questionnaire.MEASURES], rows, "Table 8: shares of the answers, with 95% intervals"
    )
