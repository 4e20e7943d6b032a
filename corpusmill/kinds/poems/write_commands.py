"""The `poem` commands that run a poem model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corpusmill.api.models import release_folder
from corpusmill.api.results import format_score
from corpusmill.cli.options import (
    DeviceOption,
    EncodingOption,
    FormatOption,
    HomeOption,
    LlmOptions,
    SamplingOptions,
    file_or_stdin,
    open_home,
    with_option_groups,
)
from corpusmill.cli.output import keep_scores, model_work, note, print_rows, print_table, reporting_usage
from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from corpusmill.kinds.poems.evaluation import PoemEvaluation
    from corpusmill.kinds.poems.poet import Poet, WriteOptions
    from corpusmill.kinds.poems.prosody.forms import Form

app = typer.Typer()

GenreOption = Annotated[str | None, typer.Option(help="luc bat, 4 chu, 5 chu, 7 chu or 8 chu.")]


@dataclass(frozen=True)
class PoetOptions:
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Or a name on the Hub. By default the newest poem model in the data folder."),
    ] = None
    genre: GenreOption = None
    lines: Annotated[int | None, typer.Option(min=2, help="By default the model chooses, from 4 to 16.")] = None
    constrained: Annotated[
        bool, typer.Option("--constrained/--unconstrained", help="Enforce length, tone and rhyme while writing.")
    ] = True
    near_rhymes: Annotated[
        bool, typer.Option("--near-rhymes", help="Allow traditional near-rhymes, which the paper's rules reject.")
    ] = False
    output_format: Annotated[Literal["text", "jsonl"], typer.Option("--format", help="How to print the result.")] = (
        "text"
    )
    device: DeviceOption = "auto"

    def form(self, otherwise: "Form | None" = None) -> "Form":
        from corpusmill.kinds.poems.prosody.forms import LUC_BAT, require_form, require_lines

        form = require_form(self.genre) if self.genre else otherwise or LUC_BAT
        if self.lines:
            require_lines(form, self.lines)
        return form

    def poet(self, model: str, sampling: SamplingOptions) -> tuple["Poet", "WriteOptions"]:
        from corpusmill.kinds.poems.poet import POEM_SAMPLING, Poet, WriteOptions

        options = WriteOptions(self.constrained, self.near_rhymes, self.lines, sampling.over(POEM_SAMPLING))
        return Poet.load(model, self.device), options

    def show(self, poems: list[str], prompt: str, form: "Form", poet: "Poet") -> None:
        from corpusmill.kinds.poems.prosody.scoring import score_poem, summary

        for message in sorted(poet.notes):
            note(message)
        if self.output_format == "jsonl":
            rows = ({"prompt": prompt, "poem": poem, **score_poem(poem, form.name).fields()} for poem in poems)
            return print_rows(rows, (), "jsonl")
        typer.echo("\n\n---\n\n".join(poems))
        if len(poems) == 1:
            note(summary(score_poem(poems[0], form.name)))


@app.command()
@with_option_groups
def write(
    prompt: Annotated[str, typer.Argument(help="A request in Vietnamese, or just a topic.")],
    *,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=10_000, help="How many poems.")] = 1,
    writing: PoetOptions,
    sampling: SamplingOptions,
    home: HomeOption = None,
) -> None:
    """Write a poem in the genre that the prompt names, or else in lục bát.

    Example: corpusmill poem write "Viết bài thơ 7 chữ về mùa thu" --model models/tho
    """
    from corpusmill.kinds.poems.prompts import asking_for, form_asked_for, one_line

    prompt = one_line(prompt)
    form, model = writing.form(form_asked_for(prompt)), writing.model or _newest_model(home)
    with model_work() as progress:
        from corpusmill.kinds.poems.poet import PoemRequest

        poet, options = writing.poet(model, sampling)
        poems = poet.write([PoemRequest(asking_for(form, prompt), form)] * count, options, progress)
    writing.show(poems, prompt, form, poet)


@app.command()
@with_option_groups
def rewrite(
    text: Annotated[str | None, typer.Argument(help="Vietnamese prose, or a poem in another language.")] = None,
    *,
    file: Annotated[Path | None, typer.Option(metavar="FILE", help="Read the text here; - for standard input.")] = None,
    encoding: EncodingOption = "utf-8",
    translate: Annotated[
        bool | None, typer.Option(help="Have the LLM translate it first; by default, if it is not Vietnamese.")
    ] = None,
    writing: PoetOptions,
    sampling: SamplingOptions,
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Put prose, or a foreign poem, into Vietnamese verse.

    Example: corpusmill poem rewrite --file sonnet.txt --model models/tho --llm qwen3 --llm-url http://localhost:8000/v1
    """
    from corpusmill.kinds.poems.inputs import checked_prose, prose_passages, read_prose
    from corpusmill.kinds.poems.prompts import translate_question
    from corpusmill.kinds.poems.prosody.lines import is_vietnamese, words_in

    if (text is None) == (file is None):
        raise CorpusmillError("Give either a text or --file.")
    if file:
        with file_or_stdin(file) as path:
            text = read_prose(path, encoding)
    prose, form, model = checked_prose(text or ""), writing.form(), writing.model or _newest_model(home)
    translate = not is_vietnamese(words_in(prose)) if translate is None else translate
    llm = llm_options.client(home, needed=False) if translate else None
    if translate and not llm:
        raise CorpusmillError("Text that is not Vietnamese must be translated first. Name an LLM with --llm.")
    with model_work() as progress:
        poet, options = writing.poet(model, sampling)  # Before a call is paid for.
        if llm:
            with reporting_usage(llm):
                [prose] = llm.ask([translate_question(prose)], stage="Translating")
        parts = poet.write([poet.rewriting(part, form) for part in prose_passages(prose)], options, progress)
    writing.show(["\n\n".join(parts)], prose, form, poet)


@app.command()
@with_option_groups
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's folder, or its name on the Hub.")],
    *,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows with `prompt` and `genre`; by default, the test split's.")
    ] = None,
    prose: Annotated[Path | None, typer.Option(metavar="FILE", help="Rows with `input`, for poem-to-poem.")] = None,
    encoding: EncodingOption = "utf-8",
    release: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, the one it was trained on.")] = None,
    baseline: Annotated[bool, typer.Option("--baseline", help="Add the LLM, zero-shot. --llm implies it.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many prompts in each test.")] = None,
    output_format: FormatOption = "table",
    out: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Save every poem here.")] = None,
    device: DeviceOption = "auto",
    sampling: SamplingOptions,
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Print the paper's Table 1, with and without constraints, beside keyword coverage, repetition and copying.

    Example: corpusmill poem evaluate models/tho --prompts prompts.jsonl --prose prose.jsonl
    """
    from corpusmill.kinds.poems.inputs import read_cases

    cases = read_cases(prompts, prose, encoding)
    llm = llm_options.client(home, needed=True) if baseline or llm_options.name_a_model else None
    with reporting_usage(llm), model_work() as progress:
        from corpusmill.kinds.poems.evaluation import evaluate_poems
        from corpusmill.kinds.poems.poet import POEM_SAMPLING

        table = evaluate_poems(
            model,
            cases,
            release=release and release_folder(release, home),
            baseline=llm,
            limit=limit,
            sampling=sampling.over(POEM_SAMPLING),
            device=device,
            out=out,
            progress=progress,
        )
    results = [table.evaluated(model, ("constrained", "unconstrained"))]
    if llm:
        results.append(table.evaluated(llm.settings.require_model(), ("zero-shot",)))
    _show_table(table, output_format)
    keep_scores(results, home, None)


def _show_table(table: "PoemEvaluation", output_format: str) -> None:
    import json

    from corpusmill.kinds.poems.evaluation import MEASURES, METHODS

    if output_format == "json":
        typer.echo(json.dumps(table.evaluated("", METHODS).flat(), indent=2))
    else:
        rows = [
            [method, test, count, format_score(means["paper_score"])]
            + [f"{means[name].value:.3f}" if name in means else "" for name in MEASURES[1:]]
            for method, test, count, means in table.cells()
        ]
        columns = ["method", "test", "poems", *(name.replace("_", " ") for name in MEASURES)]
        print_table(columns, rows, "Means, with the 95% interval of the paper's score. None measures poetic merit.")
    for message in table.notes:
        note(message)


def _newest_model(home: Path | None) -> str:
    """Airflow's current model if there is one, since a newer one beside it has lost to it."""
    from corpusmill.config.model_record import RECORD_FILE, ModelRecord

    models = open_home(home)[0].models
    for pattern in (f"*/current/{RECORD_FILE}", f"*/{RECORD_FILE}"):
        for file in sorted(models.glob(pattern), key=lambda file: file.stat().st_mtime, reverse=True):
            if (record := ModelRecord.find(file.parent)) and record.recipe == "vietnamese-poems" and record.outcome:
                return str(file.parent)
    raise CorpusmillError(
        f"There is no poem model in {models}. Give --model, or run `corpusmill train vietnamese-poems`."
    )
