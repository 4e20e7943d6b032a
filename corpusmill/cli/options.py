"""Options that several commands take, the kinds' commands included, and how they are read."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, is_dataclass
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from corpusmill.api.corpus import Corpus
from corpusmill.api.models import sampling_from
from corpusmill.cli.output import note
from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.registry import kinds

if TYPE_CHECKING:
    from corpusmill.config.settings import Settings
    from corpusmill.training.llm import Llm, LlmSettings
    from corpusmill.training.sampling import Sampling

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home",
        metavar="DIR",
        help="The data folder. The default is $CORPUSMILL_HOME, or ./corpusmill-data if that is not set.",
    ),
]
DelayOption = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        help="The wait between requests to one host. The default is 1. A longer Crawl-delay still applies.",
    ),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="local|ADDRESS",
        help="Run on Ray. Give `local` to start it here, or the head node's HOST:PORT or `auto` to join a cluster.",
    ),
]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask first. Without a terminal, this is required.")]
ReleaseOption = Annotated[Path, typer.Option("--release", metavar="DIR", help="A release's folder, NAME or NAME@v3.")]
BaseOption = Annotated[
    str | None,
    typer.Option(
        "--base",
        metavar="MODEL",
        help="The model to start from: a name on the Hub, a folder, or `tiny` for a quick trial.",
    ),
]
MaxStepsOption = Annotated[int | None, typer.Option(min=1, help="Train for this many steps, whatever the epochs.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change any setting of the recipe. Repeatable.")
]
DeviceOption = Annotated[str, typer.Option(help="Where the model runs: auto, cpu, mps, cuda or cuda:N.")]
# Scripts pass --home to every command, also to those that read only the folders named to them.
UnusedHomeOption = Annotated[Path | None, typer.Option("--home", hidden=True)]
LimitOption = Annotated[
    int | None, typer.Option(min=1, help="Score a random sample of this many documents. It is the same each time.")
]
SeedOption = Annotated[int | None, typer.Option(min=0, help="The random seed. The default is 0.")]
TemperatureOption = Annotated[
    float | None,
    typer.Option(help="Higher values give more varied text, and 0 takes the likeliest token. The default is 0.8."),
]
TopKOption = Annotated[
    int | None, typer.Option(help="Sample from this many of the likeliest tokens, or 0 for all. The default is 50.")
]
TopPOption = Annotated[
    float | None,
    typer.Option(help="Sample from the likeliest tokens whose probabilities add up to this. The default is 0.95."),
]
PenaltyOption = Annotated[
    float | None, typer.Option(help="The penalty for repeating a token, or 1 for none. The default is 1.1.")
]
MaxTokensOption = Annotated[
    int | None, typer.Option("--max-tokens", "--max-new-tokens", help="Stop after this many new tokens.")
]
MinWordsOption = Annotated[int | None, typer.Option(min=0, help="Write at least this many new words.")]
MaxWordsOption = Annotated[int | None, typer.Option(min=1, help="Write at most this many new words.")]
FormatOption = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print the result.")]
OwnReleaseOption = Annotated[
    Path | None,
    typer.Option(
        "--release", metavar="DIR", help="A release's folder or NAME. The default is the model's own release."
    ),
]
MetricsOption = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="Choose from perplexity, fertility, category_rank_accuracy, image_rank_accuracy, bleu, rouge1, bertscore, "
        "bleurt, lengths and copy_rate. The default is all that can be measured.",
    ),
]
SaveOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Save the scores, the generations and plots here.")
]
IncludePromptOption = Annotated[
    bool, typer.Option("--include-prompt", help="Score the prompt too, which raises any model's scores.")
]
BertScoreOption = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model for BERTScore. The default is multilingual BERT.")
]
BleurtOption = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model for BLEURT. The default is lucadiliello/BLEURT-20.")
]
EncodingOption = Annotated[
    str, typer.Option(metavar="NAME", help="The encoding of text files, such as utf-16 or cp932.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Print the calls and tokens, and send nothing.")]

_llm_option = partial(typer.Option, rich_help_panel="LLM (these override [llm] in corpusmill.toml)")


@dataclass(frozen=True)
class LlmOptions:
    llm_name: Annotated[str | None, _llm_option("--llm", metavar="MODEL", help="The model's name.")] = None
    base_url: Annotated[
        str | None,
        _llm_option(
            "--llm-url",
            "--base-url",
            metavar="URL",
            help="An OpenAI-compatible endpoint. The default is $OPENAI_BASE_URL.",
        ),
    ] = None
    local: Annotated[bool, _llm_option("--llm-local", help="Run the model here, with transformers.")] = False
    api_key_env: Annotated[
        str | None,
        _llm_option("--llm-key-env", metavar="NAME", help="The environment variable that holds the API key."),
    ] = None
    concurrency: Annotated[
        int | None, _llm_option(min=1, max=256, help="How many calls to make at once. The default is 8.")
    ] = None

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


@dataclass(frozen=True)
class SamplingOptions:
    temperature: TemperatureOption = None
    top_k: TopKOption = None
    top_p: TopPOption = None
    seed: SeedOption = None

    def over(self, defaults: "Sampling") -> "Sampling":
        from msgspec import structs

        given = {name: value for name, value in asdict(self).items() if value is not None}
        return sampling_from(**structs.asdict(defaults) | given)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass becomes an option for each field, and the command gets the dataclass."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)}
    members = {name: signature(group).parameters for name, group in groups.items()}
    flat = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (members[name].values() if name in groups else [own[name]])
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members[name]})
        command(**given)

    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def kind_option(help_text: str) -> Any:
    return typer.Option(metavar="|".join(kinds()), help=help_text)


def open_corpus(given: Path | None) -> Corpus:
    """The data folder is not made here: a command that fails, or only reads, leaves none behind."""
    home, here = Home.find(given), Home(Path.cwd())
    if here != home and here.settings_file.is_file() and not here.exists:
        stray = f"{here.settings_file} is not read: settings belong in {home.settings_file}. Move it there."
        if not (given or os.environ.get("CORPUSMILL_HOME") or home.settings_file.exists()):
            raise CorpusmillError(stray)
        note(stray)
    return Corpus(home)


def open_home(given: Path | None) -> tuple[Home, "Settings"]:
    corpus = open_corpus(given)
    return corpus.home, corpus.settings


def confirm(question: str, otherwise: str) -> None:
    """Only a person at a terminal can agree. What a pipe holds was not written as an answer to this."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise CorpusmillError(f"{otherwise} There is no terminal in which to ask you, so add --yes to confirm.")
    typer.confirm(question, abort=True, err=True)


def settings_from(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    """A value is read as JSON where it is JSON (`1e-4`, `true`), and otherwise as text."""
    import json

    settings = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"`{assignment}` is not NAME=VALUE.", param_hint="--set")
        name = name.strip().replace("-", "_")
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings | {name: value for name, value in options.items() if value is not None}


@contextmanager
def file_or_stdin(file: Path) -> Iterator[Path]:
    """`-` is saved first, since the readers open a file twice."""
    if str(file) != "-":
        yield file
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stdin.txt")
        with copy.open("wb") as stream:
            shutil.copyfileobj(sys.stdin.buffer, stream)
        try:
            yield copy
        except CorpusmillError as error:
            raise CorpusmillError(str(error).replace(str(copy), "standard input")) from error
