import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corpusmill.cli import llm_common as llm_options
from corpusmill.cli import model_common as shared
from corpusmill.cli.common import HomeOption, note, open_home, progress_bars
from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from corpusmill.training.llm import Llm
    from corpusmill.training.sampling import Sampling

app = typer.Typer(name="poem", help="Score, write and evaluate Vietnamese poems.", no_args_is_help=True)

GenreOption = Annotated[str | None, typer.Option(help="luc bat, 4 chu, 5 chu, 7 chu or 8 chu.")]
EncodingOption = Annotated[str, typer.Option(help="The file's encoding.")]
ModelOption = Annotated[
    str | None,
    typer.Option(help="A model's folder or its name on the Hub; by default the newest poem model in the data folder."),
]
LinesOption = Annotated[int | None, typer.Option(min=2, help="By default the model chooses, from 4 to 16.")]
CountOption = Annotated[int, typer.Option("--count", "-n", min=1, max=10_000, help="How many poems.")]
ConstrainedOption = Annotated[
    bool, typer.Option("--constrained/--unconstrained", help="Enforce length, tone and rhyme while writing.")
]
NearRhymesOption = Annotated[
    bool, typer.Option("--near-rhymes", help="Allow traditional near-rhymes, which the paper's rules reject.")
]
PoemFormatOption = Annotated[Literal["text", "jsonl"], typer.Option("--format")]


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="A table with `poem` or `text`, a text file, or - for standard input.")],
    rules: Annotated[
        Literal["standard", "paper"], typer.Option(help="`paper` compares with its Table 1.")
    ] = "standard",
    output_format: Annotated[Literal["text", "table", "jsonl", "csv"], typer.Option("--format")] = "text",
    genre: GenreOption = None,
    faults: Annotated[bool, typer.Option("--faults", help="List each poem's faults in JSON Lines too.")] = False,
    encoding: EncodingOption = "utf-8",
    _home: shared.UnusedHomeOption = None,
) -> None:
    """Score poems for length, tone and rhyme, and mark their faults.

    Example: corpusmill poem score poems.jsonl --rules paper --format jsonl
    """
    from corpusmill.cli.poem_output import show_scores
    from corpusmill.transforms.vietnamese.forms import require_form
    from corpusmill.verse.vietnamese.files import read_poems

    genre = genre and require_form(genre).name
    if faults and rules == "paper":
        raise CorpusmillError("Only the standard rules explain faults. Leave out --faults or --rules paper.")
    with _saved(file) as path:
        show_scores(read_poems(path, encoding), file, genre, rules, output_format, faults)


@app.command()
def pairs(
    release: shared.ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The JSON Lines file to write.")],
    paraphrase: Annotated[bool, typer.Option("--paraphrase", help="Add poem-to-poem pairs; needs an LLM.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use no LLM, even if the settings name one.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many poems of each split.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the calls and tokens.")] = False,
    llm_name: llm_options.LlmOption = None,
    llm_url: llm_options.LlmUrlOption = None,
    llm_local: llm_options.LlmLocalOption = False,
    llm_key_env: llm_options.LlmKeyOption = None,
    concurrency: llm_options.ConcurrencyOption = None,
    home: HomeOption = None,
) -> None:
    """Make a prompt for each poem of a release: with an LLM if one is named, and else from its keywords.

    Example: corpusmill poem pairs --release tho --out pairs.jsonl --llm qwen3 --llm-url http://localhost:8000/v1
    """
    from corpusmill.training.release import Release
    from corpusmill.verse.vietnamese.corpus import estimate_pairs, make_pairs

    if offline and (paraphrase or llm_name or llm_url or llm_local):
        raise CorpusmillError("--offline cannot go with --paraphrase or --llm.")
    named = llm_name, llm_url, llm_local, llm_key_env, concurrency
    source, llm = Release(release), None if offline else _llm(home, *named, needed=paraphrase)
    if dry_run:
        estimate = estimate_pairs(source, llm, paraphrase=paraphrase, limit=limit) if llm else None
        typer.echo(f"About {estimate} at most." if estimate else "No calls: the prompts would be made offline.")
        return
    with llm_options.reporting_usage(llm), progress_bars() as bars:
        task = bars.add_task("Asking", total=None)

        def progress(stage: str, done: int, total: int, detail: str = "") -> None:
            bars.update(task, description=stage, completed=done, total=total)

        paired = make_pairs(source, out, llm, paraphrase=paraphrase, limit=limit, progress=progress)
    typer.echo(f"{out}: {', '.join(f'{count:,} {task}' for task, count in paired.counts.items()) or 'no'} pairs.")
    if paired.unanswered:
        note(
            f"{paired.unanswered:,} replies were unusable: those prompts are offline ones, those paraphrases left out."
        )


@app.command()
def export(
    release: shared.ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the three files go.")],
    pairs_file: Annotated[Path | None, typer.Option("--pairs", help="From `poem pairs`; else made offline.")] = None,
    _home: shared.UnusedHomeOption = None,
) -> None:
    """Write the training pairs as chats, the format that hosted fine-tuning takes. Nothing is uploaded.

    Example: corpusmill poem export --release tho --pairs pairs.jsonl --out hosted
    """
    from corpusmill.training.release import Release
    from corpusmill.verse.vietnamese.corpus import export_pairs

    for split, count in export_pairs(Release(release), out, pairs_file).items():
        typer.echo(f"{out / split}.jsonl: {count:,} pairs")


@app.command()
def write(
    prompt: Annotated[str, typer.Argument(help="A request in Vietnamese, or just a topic.")],
    model: ModelOption = None,
    genre: GenreOption = None,
    lines: LinesOption = None,
    count: CountOption = 1,
    constrained: ConstrainedOption = True,
    near_rhymes: NearRhymesOption = False,
    temperature: shared.TemperatureOption = None,
    top_k: shared.TopKOption = None,
    top_p: shared.TopPOption = None,
    seed: shared.SeedOption = None,
    output_format: PoemFormatOption = "text",
    device: shared.DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Write a poem in the genre that the prompt names, or else in lục bát.

    Example: corpusmill poem write "Viết bài thơ 7 chữ về mùa thu" --model models/tho
    """
    from corpusmill.cli.poem_output import show_poems
    from corpusmill.training.poems.prompts import asking_for, form_asked_for
    from corpusmill.transforms.vietnamese.forms import LUC_BAT, require_form

    form, model = require_form(genre) if genre else form_asked_for(prompt) or LUC_BAT, model or _newest_model(home)
    with shared.model_work() as progress:
        from corpusmill.verse.vietnamese.poet import Commission, Manner, Poet

        manner = Manner(constrained, near_rhymes, lines, _sampling(temperature, top_k, top_p, seed))
        poet = Poet.load(model, device)
        poems = poet.write([Commission(asking_for(form, prompt), form)] * count, manner, progress)
    show_poems(poems, prompt, form.name, output_format, poet.notes)


@app.command()
def rewrite(
    text: Annotated[str | None, typer.Argument(help="Vietnamese prose, or a poem in another language.")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the text from here; - for standard input.")] = None,
    translate: Annotated[
        bool | None, typer.Option(help="Have the LLM translate it first; by default, if it is not Vietnamese.")
    ] = None,
    model: ModelOption = None,
    genre: GenreOption = None,
    lines: LinesOption = None,
    constrained: ConstrainedOption = True,
    near_rhymes: NearRhymesOption = False,
    temperature: shared.TemperatureOption = None,
    seed: shared.SeedOption = None,
    output_format: PoemFormatOption = "text",
    encoding: EncodingOption = "utf-8",
    device: shared.DeviceOption = "auto",
    llm_name: llm_options.LlmOption = None,
    llm_url: llm_options.LlmUrlOption = None,
    llm_local: llm_options.LlmLocalOption = False,
    llm_key_env: llm_options.LlmKeyOption = None,
    home: HomeOption = None,
) -> None:
    """Put prose, or a foreign poem, into Vietnamese verse.

    Example: corpusmill poem rewrite --file sonnet.txt --llm qwen3 --llm-url http://localhost:8000/v1
    """
    from corpusmill.cli.poem_output import show_poems
    from corpusmill.tabular.source import explaining, open_text
    from corpusmill.transforms.vietnamese.forms import LUC_BAT, require_form
    from corpusmill.verse.vietnamese import rewriting

    if (text is None) == (file is None):
        raise CorpusmillError("Give either a text or --file.")
    if file:
        with _saved(file) as path, explaining(path), open_text(path, encoding) as stream:
            text = stream.read(rewriting.MOST_CHARACTERS + 1)
    prose, form, model = text or "", require_form(genre) if genre else LUC_BAT, model or _newest_model(home)
    foreign = rewriting.needs_translation(prose)
    with shared.model_work() as progress:
        if foreign if translate is None else translate:
            if not (llm := _llm(home, llm_name, llm_url, llm_local, llm_key_env, None, needed=False)):
                raise CorpusmillError("Text that is not Vietnamese must be translated first. Name an LLM with --llm.")
            with llm_options.reporting_usage(llm):
                prose = rewriting.translated(prose, llm)
        from corpusmill.verse.vietnamese.poet import Manner, Poet

        manner = Manner(constrained, near_rhymes, lines, _sampling(temperature, None, None, seed))
        poet = Poet.load(model, device)
        parts = poet.write([poet.rewriting(part, form) for part in rewriting.prose_passages(prose)], manner, progress)
    show_poems(["\n\n".join(parts)], prose, form.name, output_format, poet.notes)


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's folder, or its name on the Hub.")],
    prompts: Annotated[
        Path | None, typer.Option(help="Rows with `prompt` and `genre`; by default, made from the test split.")
    ] = None,
    prose: Annotated[Path | None, typer.Option(help="Rows with `input`, for the poem-to-poem test.")] = None,
    release: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, the one it was trained on.")] = None,
    baseline: Annotated[bool, typer.Option("--baseline", help="Add the LLM, zero-shot. --llm implies it.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many prompts in each test.")] = None,
    temperature: shared.TemperatureOption = None,
    seed: shared.SeedOption = None,
    output_format: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    out: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Save every poem here.")] = None,
    device: shared.DeviceOption = "auto",
    llm_name: llm_options.LlmOption = None,
    llm_url: llm_options.LlmUrlOption = None,
    llm_local: llm_options.LlmLocalOption = False,
    llm_key_env: llm_options.LlmKeyOption = None,
    concurrency: llm_options.ConcurrencyOption = None,
    home: HomeOption = None,
) -> None:
    """Print the paper's Table 1, with and without constraints, beside keyword coverage, repetition and copying.

    Example: corpusmill poem evaluate models/tho --prompts prompts.jsonl --prose prose.jsonl
    """
    from corpusmill.cli.evaluate import keep_scores
    from corpusmill.cli.poem_output import show_table

    named = llm_name, llm_url, llm_local, llm_key_env, concurrency
    llm = _llm(home, *named, needed=True) if baseline or any(named[:3]) else None
    with llm_options.reporting_usage(llm), shared.model_work() as progress:
        from corpusmill.verse.vietnamese.table import evaluate_poems

        table = evaluate_poems(
            model,
            prompts=prompts,
            prose=prose,
            release=release,
            baseline=llm,
            limit=limit,
            sampling=_sampling(temperature, None, None, seed),
            device=device,
            out=out,
            progress=progress,
        )
    results = [table.evaluated(model, ("constrained", "unconstrained"))]
    if llm:
        results.append(table.evaluated(llm.settings.require_model(), ("zero-shot",)))
    show_table(table, output_format)
    keep_scores(results, home, None)


def _llm(
    home: Path | None,
    name: str | None,
    url: str | None,
    local: bool,
    key: str | None,
    at_once: int | None,
    needed: bool,
) -> "Llm | None":
    from corpusmill.training.llm import Llm, llm_settings

    chosen = llm_settings(
        open_home(home)[1], model=name, base_url=url, local=local, api_key_env=key, concurrency=at_once
    )
    return Llm(chosen) if needed or chosen.model or url or local else None


def _sampling(temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None) -> "Sampling":
    from msgspec import structs

    from corpusmill.verse.vietnamese.poet import POEM_SAMPLING

    given = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
    return shared.sampling_from(**structs.asdict(POEM_SAMPLING) | {k: v for k, v in given.items() if v is not None})


def _newest_model(home: Path | None) -> str:
    """Airflow's current model if there is one, since a newer one beside it has lost to it."""
    from corpusmill.training.record import RECORD_FILE, ModelRecord

    models = open_home(home)[0].models
    for pattern in (f"*/current/{RECORD_FILE}", f"*/{RECORD_FILE}"):
        for file in sorted(models.glob(pattern), key=lambda file: file.stat().st_mtime, reverse=True):
            if (record := ModelRecord.find(file.parent)) and record.recipe == "vietnamese-poems" and record.outcome:
                return str(file.parent)
    raise CorpusmillError(
        f"There is no poem model in {models}. Give --model, or run `corpusmill train vietnamese-poems`."
    )


@contextmanager
def _saved(file: Path) -> Iterator[Path]:
    """The readers need a file that they can open twice."""
    import shutil
    import tempfile

    if str(file) != "-":
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "stdin").open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        yield Path(folder, "stdin")
