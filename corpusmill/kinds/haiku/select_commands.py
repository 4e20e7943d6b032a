"""The `haiku` commands that select, and that measure selection: against a contest's prizes, and by asking poets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from corpusmill.api.results import format_score
from corpusmill.cli.options import (
    DryRunOption,
    EncodingOption,
    FormatOption,
    HomeOption,
    LlmOptions,
    UnusedHomeOption,
    file_or_stdin,
    open_home,
    with_option_groups,
)
from corpusmill.cli.output import note, print_rows, print_table, reporting_usage
from corpusmill.errors import CorpusmillError
from corpusmill.progress import bars

if TYPE_CHECKING:
    from corpusmill.kinds.haiku.evaluation import Evaluation
    from corpusmill.kinds.haiku.judge import Judge

app = typer.Typer()

FILE_HELP = "A table with `text`, a .txt file with one haiku a line, or - for standard input."
RowsFormatOption = Annotated[
    Literal["table", "jsonl", "csv"], typer.Option("--format", help="How to print the result.")
]
ThemeOption = Annotated[str, typer.Option(help="The theme, such as 車のある暮らし.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The random seed for shuffling.")]


@dataclass(frozen=True)
class JudgeOptions:
    theme: ThemeOption
    seed: SeedOption = 0
    dry_run: DryRunOption = False
    prompts: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A folder of your own prompts. The default is the data folder's prompts/haiku."
        ),
    ] = None

    @contextmanager
    def judge(self, llm_options: LlmOptions, home: Path | None) -> Iterator["Judge"]:
        """A judge that shows its progress, and afterwards what it spent."""
        from corpusmill.kinds.haiku.judge import Judge, load_prompts, open_llm

        llm = open_llm(llm_options.settings(home), dry_run=self.dry_run)
        prompts = load_prompts(open_home(home)[0], self.prompts)
        with reporting_usage(None if self.dry_run else llm), bars() as progress:
            yield Judge(llm, self.theme, prompts, dry_run=self.dry_run, progress=progress)


def _print_estimates(judge: "Judge", output_format: str) -> None:
    columns = ("calls", "cached", "input_tokens", "output_tokens")
    rows: list[dict[str, Any]] = [
        {"stage": stage} | {name: getattr(usage, name) for name in columns} for stage, usage in judge.estimates.items()
    ]
    rows.append({"stage": "total"} | {name: sum(row[name] for row in rows) for name in columns})
    print_rows(rows, ("stage", *columns), "jsonl" if output_format == "json" else output_format)
    note(
        "Nothing was sent. Input tokens are rough, output tokens are the limits, and each malformed reply adds a call."
    )


_TIER_NAMES = ("on theme", "prize or higher", "excellence or higher", "grand prize")


@app.command()
@with_option_groups
def select(
    file: Annotated[Path | None, typer.Argument(help=f"{FILE_HELP} Without it, the warehouse is searched.")] = None,
    *,
    judging: JudgeOptions,
    method: Annotated[
        Literal["simple", "scores", "scenarios", "both", "staged"],
        typer.Option(help="What the model is shown beside the haiku. staged: scenarios in round 1, then scores."),
    ] = "scores",
    top: Annotated[
        int | None, typer.Option(min=1, help="How many haiku to choose. The default is one to four, as in the paper.")
    ] = None,
    keyword: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Search for this word instead of the model's keywords. Repeatable."),
    ] = None,
    per_keyword: Annotated[int, typer.Option(min=1, max=10_000, help="Candidates for each keyword.")] = 200,
    everyone: Annotated[bool, typer.Option("--all", help="List the other candidates after the winners.")] = False,
    output_format: RowsFormatOption = "table",
    encoding: EncodingOption = "utf-8",
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Have a language model choose the best haiku on a theme. An interrupted run resumes from the cache.

    Example: corpusmill haiku select entries.csv --theme 車のある暮らし --top 30 --dry-run
    """
    from corpusmill.config.home import Home
    from corpusmill.kinds.haiku import selection

    if file and keyword:
        raise CorpusmillError("--keyword searches the warehouse. Give either it or a file.")
    with judging.judge(llm_options, home) as judge:
        if file:
            with file_or_stdin(file) as path:
                candidates, repeats = selection.from_file(path, encoding)
            if repeats:
                note(f"{repeats:,} rows of {file} repeat an earlier haiku, which takes part once.")
        else:
            candidates, found = selection.from_warehouse(Home.find(home), judge, keyword or (), per_keyword)
            hits = ", ".join(f"{word} {count:,}" for word, count in found.items())
            note(f"Found: {hits}." if found else "The keywords are not known yet, so this assumes the most haiku.")
        result = selection.select(judge, candidates, method, top, judging.seed)
    sizes = [*(round_.size for round_ in result.rounds), result.rounds[-1].keep if result.rounds else 1]
    calls = sum(round_.calls for round_ in result.rounds)
    note(f"Rounds: {' → '.join(map('{:,}'.format, sizes))}, in {calls:,} selection calls.")
    if top and top > len(candidates):
        note(f"There are only {len(candidates):,} distinct candidates.")
    if judging.dry_run:
        return _print_estimates(judge, output_format)
    rows = result.rows(everyone=everyone)
    print_rows(rows, [name for name in rows[0] if any(row[name] is not None for row in rows)], output_format)


@app.command()
@with_option_groups
def evaluate(
    file: Annotated[Path, typer.Argument(help="A contest's entries, with `text`, `theme` and `prize`.")],
    *,
    judging: JudgeOptions,
    methods: Annotated[
        str, typer.Option(metavar="A,B", help="The methods to compare.")
    ] = "simple,scores,scenarios,both,staged",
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

    from corpusmill.kinds.haiku.evaluation import evaluate_methods, read_contest

    entries, names = read_contest(file, judging.theme, encoding), [name.strip() for name in methods.split(",")]
    with judging.judge(llm_options, home) as judge:
        result = evaluate_methods(judge, entries, names, top, judging.seed, out)
    if judging.dry_run:
        return _print_estimates(judge, output_format)
    if output_format == "json":
        typer.echo(msgspec.json.format(msgspec.json.encode(result)).decode())
    else:
        _print_tables(result)
    note("These are your entries' figures. The paper's contest data is not public, so its figures are not reproduced.")


def _print_tables(result: "Evaluation") -> None:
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


@app.command()
def questionnaire(
    files: Annotated[
        list[Path], typer.Argument(help="One file of haiku for each source. The file's name is the source's name.")
    ],
    theme: ThemeOption,
    out: Annotated[
        Path, typer.Option(metavar="FILE", dir_okay=False, help="The CSV sheet to write. Its key is written beside it.")
    ],
    seed: SeedOption = 0,
    encoding: EncodingOption = "utf-8",
    _home: UnusedHomeOption = None,
) -> None:
    """Write the paper's questionnaire as a blind, shuffled sheet.

    Example: corpusmill haiku questionnaire simple.csv scores.csv human.txt --theme 車のある暮らし --out sheet.csv
    """
    from corpusmill.kinds.haiku.evaluation import write_questionnaire
    from corpusmill.kinds.haiku.selection import from_file

    sources = {file.stem: [candidate.text for candidate in from_file(file, encoding)[0]] for file in files}
    if len(sources) < len(files):
        raise CorpusmillError("Two of the files have the same name, which would merge their results. Rename one.")
    count, key = write_questionnaire(sources, theme, out, seed)
    typer.echo(f"Wrote {count:,} haiku to {out}. Give each poet a copy, and keep {key} from them.")


@app.command()
def tally(
    sheets: Annotated[list[Path], typer.Argument(help="The completed sheets, as CSV or xlsx.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The key that was made with the sheet.")],
    output_format: FormatOption = "table",
    encoding: EncodingOption = "utf-8",
    _home: UnusedHomeOption = None,
) -> None:
    """Add up the poets' answers into the paper's Table 8.

    Example: corpusmill haiku tally aoki.xlsx mori.csv --key sheet.key.jsonl
    """
    import msgspec

    from corpusmill.kinds.haiku.evaluation import MEASURES, tally_questionnaire

    tallies = tally_questionnaire(key, sheets, encoding)
    if output_format == "json":
        return typer.echo(msgspec.json.format(msgspec.json.encode(tallies)).decode())
    rows = [[one.source, one.haiku, *map(format_score, one.shares.values())] for one in tallies]
    print_table(["source", "haiku", *MEASURES], rows, "Table 8: shares of the answers, with 95% intervals")
