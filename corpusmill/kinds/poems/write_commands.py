"""The `poem` commands that run a poem model."""

from collections.abc import Sequence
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

GenreOption = Annotated[
    str | None,
    typer.Option(
        help="luc bat, song that luc bat, 4 chu, 5 chu, 7 chu, 8 chu, or a Đường luật form: "
        "that ngon or ngu ngon, followed by bat cu or tu tuyet."
    ),
]
_CANDIDATES = "Write this many for each poem, and keep the best by keywords, likelihood and variety."


@dataclass(frozen=True)
class PoetOptions:
    model: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="A model's folder, or its name on the Hub. The default is the newest poem model in the data folder.",
        ),
    ] = None
    genre: GenreOption = None
    lines: Annotated[
        int | None,
        typer.Option(min=2, help="The number of lines. Without this, the prompt decides, or the model writes 4 to 16."),
    ] = None
    candidates: Annotated[
        int | None, typer.Option(min=1, max=64, help=f"{_CANDIDATES} By default 4, and fewer for more than 4 poems.")
    ] = None
    constrained: Annotated[
        bool, typer.Option("--constrained/--unconstrained", help="Enforce the form and the keywords while writing.")
    ] = True
    near_rhymes: Annotated[
        bool, typer.Option("--near-rhymes", help="Allow traditional near-rhymes, which the paper's rules reject.")
    ] = False
    output_format: Annotated[Literal["text", "jsonl"], typer.Option("--format", help="How to print the result.")] = (
        "text"
    )
    device: DeviceOption = "auto"

    def form(self, prompt: str = "") -> "Form":
        from corpusmill.kinds.poems.prompts import form_asked_for, lines_asked_for
        from corpusmill.kinds.poems.prosody.forms import LUC_BAT, require_form, require_lines

        lines = self.lines or lines_asked_for(prompt)
        form = form_asked_for(prompt, require_form(self.genre, lines) if self.genre else None, lines) or LUC_BAT
        if lines is not None:
            require_lines(form, lines)
        return form

    def poet(self, model: str, sampling: SamplingOptions) -> tuple["Poet", "WriteOptions"]:
        from corpusmill.kinds.poems.poet import POEM_SAMPLING, Poet, WriteOptions

        options = WriteOptions(
            self.constrained, self.near_rhymes, self.lines, sampling.over(POEM_SAMPLING), self.candidates
        )
        return Poet.load(model, self.device), options

    def show(self, poems: list[str], prompt: str, form: "Form", keywords: Sequence[str], poet: "Poet") -> None:
        from corpusmill.kinds.poems.candidates import missing_keywords
        from corpusmill.kinds.poems.prosody.scoring import score_poem, summary

        for message in sorted(poet.notes):
            note(message)
        if self.output_format == "jsonl":
            rows = (
                {"prompt": prompt, "poem": poem, **score_poem(poem, form.name).fields()}
                | {"keywords": keywords, "missing_keywords": missing_keywords(poem, keywords)}
                for poem in poems
            )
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
    """Write a poem with the genre, length and keywords that the prompt names. The usual genre is lục bát.

    Example: corpusmill poem write "Viết bài thơ 7 chữ về mùa thu" --model models/tho
    """
    from corpusmill.kinds.poems.prompts import asking_for, one_line

    prompt = one_line(prompt)
    form, model = writing.form(prompt), writing.model or _newest_model(home)
    with model_work() as progress:
        from corpusmill.kinds.poems.poet import PoemRequest

        poet, options = writing.poet(model, sampling)
        request = PoemRequest(asking_for(form, prompt), form)
        poems = poet.write([request] * count, options, progress)
    writing.show(poems, prompt, form, request.keywords, poet)


@app.command()
@with_option_groups
def rewrite(
    text: Annotated[str | None, typer.Argument(help="Vietnamese prose, or a poem in another language.")] = None,
    *,
    file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read the text from this file, or from standard input with -.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    translate: Annotated[
        bool | None, typer.Option(help="Have the LLM translate it first; by default, if it is not Vietnamese.")
    ] = None,
    writing: PoetOptions,
    sampling: SamplingOptions,
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Rewrite prose, or a foreign poem, as Vietnamese verse.

    Example: corpusmill poem rewrite --file sonnet.txt --model models/tho --llm qwen3 --llm-url http://localhost:8000/v1
    """
    from corpusmill.kinds.poems.inputs import checked_prose, prose_passages, read_prose
    from corpusmill.kinds.poems.prosody.lines import is_vietnamese, words_in
    from corpusmill.kinds.poems.questions import translate_question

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
        requests = poet.rewritings(prose_passages(prose), form)
        parts = poet.write(requests, options, progress)
    keywords = list(dict.fromkeys(keyword for request in requests for keyword in request.keywords))
    writing.show(["\n\n".join(parts)], prose, form, keywords, poet)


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
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Also score the LLM, without examples. --llm turns this on.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many prompts in each test.")] = None,
    candidates: Annotated[int, typer.Option(min=1, max=64, help=f"{_CANDIDATES} The paper wrote one.")] = 1,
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
            candidates=candidates,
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
